#!/bin/sh
# Unpacks the libraries that the suites need, built for another architecture, into a folder. They
# come from apt's sources, but apt's own lists and the installed packages are left as they are.
set -eu
[ $# -eq 2 ] || { echo "usage: $0 DEBIAN_ARCHITECTURE FOLDER" >&2; exit 1; }
architecture=$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

foreign_apt() {
    apt-get -qq -o APT::Architecture="$architecture" -o APT::Architectures="$architecture" \
        -o Dir::State="$work" -o Dir::State::status="$work/status" -o Dir::Cache="$work" \
        -o APT::Sandbox::User="$(id -un)" "$@" </dev/null
}

mkdir -p "$2" "$work/lists/partial" "$work/archives/partial"
touch "$work/status"
# One unreachable source fails the update, though the others may hold all that is needed.
foreign_apt update || echo "apt-get update failed; trying the package lists at hand" >&2
foreign_apt install --yes --download-only --no-install-recommends \
    libopenblas-pthread-dev libsleef-dev libyajl-dev libzip-dev check libmpfr-dev
# The cross compiler has a C library of its own, and the headers of two do not mix.
rm -f "$work"/archives/libc6*.deb "$work"/archives/linux-libc-dev*.deb
for package in "$work"/archives/*.deb; do dpkg-deb --extract "$package" "$2"; done

# An absolute link would lead out of the folder.
find "$2" -type l -lname '/*' | while read -r link; do
    ln -sfnr "$2$(readlink "$link")" "$link"
done
