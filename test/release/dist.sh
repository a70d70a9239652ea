#!/usr/bin/env bash
# Installs from the tarball, and from a clone by a file:// URL. Against each install, and with its
# sources gone, the training example is built in a folder of its own and run for one epoch.
set -euo pipefail
tarball=$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

die() {
    echo "dist test: $1" >&2
    exit 1
}

# $1: the folder under $work whose source/ holds the sources. They are built inside it.
install_and_train() {
    local home=$work/$1 flags
    $MAKE -C "$home/source" install BUILD="${BUILD#/}" PREFIX="$home/prefix" >/dev/null
    cp -r "$home/source/examples" "$home/example"
    rm -rf "$home/source"
    read -ra flags <<<"$(PKG_CONFIG_PATH=$home/prefix/lib/pkgconfig \
        pkg-config --cflags --libs tenon-io zlib)"
    cd "$home/example"
    $CC -std=gnu11 -O2 fashion_mnist.c support/*.c "${flags[@]}" -lm \
        -Wl,-rpath,"$home/prefix/lib" -o train
    ./train --epochs 1 >output
    grep -q '^test accuracy 8[0-9]\.' output || die "from the $1, it learns little: $(cat output)"
    echo "dist test: from the $1, $(grep '^test accuracy' output)"
    cd "$OLDPWD"
}

$MAKE dist BUILD="$work/again" >/dev/null
cmp "$tarball" "$work/again/${tarball##*/}" || die "two tarballs of one commit differ"
mkdir -p "$work/tarball/source"
tar -xzf "$tarball" --strip-components=1 -C "$work/tarball/source"
git -c advice.detachedHead=false clone --quiet "file://$PWD" "$work/clone/source"

install_and_train tarball
install_and_train clone
