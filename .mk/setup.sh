#!/bin/sh
# Installs what the given groups of packages lack. Without apt, it only names what is missing.
set -eu

# One package a line: its group, its Debian name, and how to find it on any other system.
#   command:NAME   a program on the PATH
#   library:NAME   a pkg-config module
#   header:PATH    a header that the compiler finds
#   data:PATH      a directory; its absence is no failure, as the data may be kept anywhere
#   debian:only    nothing; other systems go without it
packages() {
    cat <<'TABLE'
build  build-essential        command:cc
build  pkg-config             command:pkg-config
blas   libopenblas-dev        library:openblas
build  libsleef-dev           library:sleef
build  zlib1g-dev             library:zlib
build  dataset-fashion-mnist  data:/usr/share/datasets/fashion-mnist
build  libyajl-dev            library:yajl
build  libzip-dev             library:libzip
build  libpcre2-dev           library:libpcre2-8
build  libutf8proc-dev        library:libutf8proc
build  curl                   command:curl
build  ca-certificates        debian:only
build  check                  library:check
build  libmpfr-dev            library:mpfr
test   libopenblas0-serial    debian:only
test   cmake                  command:cmake
test   libopenmpi-dev         library:ompi-c
test   openmpi-bin            command:mpirun
test   python3-pip            command:pip3
lint   clang                  command:clang
lint   libclang-rt-dev        command:clang
lint   clang-format           command:clang-format
lint   clang-tidy             command:clang-tidy
lint   shellcheck             command:shellcheck
lint   flake8                 command:flake8
lint   mypy                   command:mypy
release  clang                  command:clang
release  libclang-rt-dev        command:clang
release  python3                command:python3
release  git                    command:git
release  debootstrap            command:debootstrap
release  gcc-aarch64-linux-gnu  command:aarch64-linux-gnu-gcc
release  libc6-dev-arm64-cross  command:aarch64-linux-gnu-gcc
release  qemu-user              command:qemu-aarch64
release  libsimde-dev           header:simde/x86/avx512.h
TABLE
}

say() { printf 'setup: %s\n' "$*"; }

die() {
    say "$@" >&2
    exit 1
}

has() { command -v "$1" >/dev/null 2>&1; }

# Prints "package probe" for each row of the given groups.
rows_of() {
    packages | awk -v groups=" $* " 'index(groups, " " $1 " ") { print $2, $3 }'
}

# A package that was removed but not purged is still listed, with another status.
missing_debian_packages() {
    rows_of "$@" | while read -r package _; do
        dpkg-query --show --showformat '${db:Status-Status}\n' "$package" 2>/dev/null |
            grep -qx installed || printf ' %s' "$package"
    done
}

apt_get() {
    ${sudo:+"$sudo"} env DEBIAN_FRONTEND=noninteractive \
        apt-get -qq -o DPkg::Lock::Timeout=120 "$@" </dev/null
}

install_with_apt() {
    missing=$(missing_debian_packages "$@")
    [ -n "$missing" ] || return 0
    by_hand="as root, run: apt-get update && apt-get install --no-install-recommends$missing"
    sudo=
    if [ "$(id -u)" -ne 0 ]; then
        has sudo || die "packages are missing, and there is no sudo; $by_hand"
        sudo=sudo
    fi
    say "installing$missing"
    # One unreachable source fails the update, though the others may hold all that is needed.
    apt_get update || say "apt-get update failed; trying the package lists at hand" >&2
    # shellcheck disable=SC2086 # one word for each package
    apt_get install --yes --no-install-recommends $missing ||
        die "the installation failed; $by_hand"
}

is_present() {
    case $1 in
    command:*) has "${1#*:}" ;;
    library:*) pkg-config --exists "${1#*:}" 2>/dev/null ;;
    header:*) echo "#include <${1#*:}>" | cc -E - >/dev/null 2>&1 ;;
    data:*) [ -d "${1#*:}" ] ;;
    debian:only) true ;;
    esac
}

check_without_apt() {
    complete=true
    while read -r package probe; do
        is_present "$probe" && continue
        say "missing ${probe%%:*} ${probe#*:} (Debian calls it $package)" >&2
        case $probe in
        data:*) say "download it yourself, and pass its directory with --data" >&2 ;;
        *) complete=false ;;
        esac
    done <<ROWS
$(rows_of "$@")
ROWS
    $complete || die "there is no apt here: install the above with this system's package manager"
}

known_groups=$(packages | awk '!seen[$1]++ { printf " %s", $1 }')
[ $# -gt 0 ] || die "usage: $0 GROUP...; the groups are:$known_groups"
for group; do
    [ -n "$(rows_of "$group")" ] || die "unknown group '$group'; the groups are:$known_groups"
done

if has apt-get && has dpkg-query; then
    install_with_apt "$@"
else
    check_without_apt "$@"
fi
