#!/bin/sh
# Follows the README in a minimal Debian that has only make added: unpacks the tarball there, and
# runs `make setup run` and `make setup test`. The release and its source are this system's own.
set -eu
tarball=$1

die() {
    echo "debian test: $1" >&2
    exit 1
}

[ "$(id -u)" -eq 0 ] || die "debootstrap and chroot need root"
release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
# shellcheck disable=SC2016 # a field of apt's
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' "Codename: $release" | head -n 1)
[ -n "$mirror" ] || die "apt has no list of Debian's packages; run apt-get update on Debian"

root=$(mktemp -d)
trap 'rm -rf --one-file-system "$root"' EXIT
trap 'exit 1' HUP INT TERM
chmod 755 "$root"
debootstrap --variant=minbase --include=make "$release" "$root" "$mirror" >/dev/null

# It reaches the mirror as this system does.
cp /etc/hosts "$root/etc"
apt-config dump Acquire::Check-Valid-Until Acquire::Check-Date Acquire::http::Proxy \
    >"$root/etc/apt/apt.conf.d/99host"
mkdir "$root/tenon"
tar -xzf "$tarball" --strip-components=1 -C "$root/tenon"

# /proc is mounted in a namespace that ends with the command.
unshare --fork --pid --kill-child --root="$root" --wd=/tenon --mount-proc \
    env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin CK_TIMEOUT_MULTIPLIER=10 \
    sh -c 'make setup run && make setup test'
echo "debian test: passed"
