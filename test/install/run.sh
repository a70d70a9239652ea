#!/usr/bin/env bash
# Installs into a temporary folder, and uses that copy as a program outside the checkout would.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
prefix=$work/prefix

die() {
    echo "install test: $1" >&2
    exit 1
}

$MAKE install PREFIX="$prefix" DESTDIR="$work/staging" >/dev/null
mv "$work/staging$prefix" "$prefix"
cp test/install/{program.c,files.c,CMakeLists.txt} "$work"
export PKG_CONFIG_PATH=$prefix/lib/pkgconfig${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}

# $1: the pkg-config module, $2: the program
build_three_ways() {
    local cflags shared static
    read -ra cflags <<<"$(pkg-config --cflags "$1") -Wall -Wextra -Wpedantic -Werror"
    read -ra shared <<<"$(pkg-config --libs "$1") -Wl,-rpath,$prefix/lib"
    read -ra static <<<"$(pkg-config --static --libs "$1" | sed -E 's/-l(tenon\w*)/-l:lib\1.a/g')"
    mkdir -p "$work"/{shared,static,c++}
    $CC -std=c11 "${cflags[@]}" "$work/$2.c" "${shared[@]}" -o "$work/shared/$2"
    $CC -std=c11 "${cflags[@]}" "$work/$2.c" "${static[@]}" -o "$work/static/$2"
    $CXX -std=c++11 "${cflags[@]}" -x c++ "$work/$2.c" "${shared[@]}" -o "$work/c++/$2"
}

build_three_ways tenon program
build_three_ways tenon-io files
cmake -S "$work" -B "$work/cmake" -DCMAKE_PREFIX_PATH="$prefix" \
    -DWANTED="$(pkg-config --modversion tenon)" >/dev/null
MAKEFLAGS='' cmake --build "$work/cmake" >/dev/null
for way in shared static c++ cmake; do
    [[ $("$work/$way/program") == $'[[2. 4.]\n [6. 8.]]' ]] || die "the $way program is wrong"
    [[ $("$work/$way/files" "$work"/x.{npy,npz,safetensors}) == $'[1 2 3]\n[1 2 3]\n[1 2 3]' ]] ||
        die "the $way program reads its files back wrong"
done

for compiler in "$CC -x c" "$CXX -x c++"; do
    for macro in TN_SHAPE TN_AXES; do
        compiles() {
            echo "void f(void) { (void)$macro($1); }" |
                $compiler -include "$prefix/include/tenon.h" -fsyntax-only - 2>/dev/null
        }
        compiles "$(seq -s, 12)" || die "$macro refuses 12 arguments under $compiler"
        ! compiles "$(seq -s, 13)" || die "$macro takes 13 arguments under $compiler"
    done
    for order in -DTENON_FIRST -UTENON_FIRST; do
        $compiler $order -I"$prefix/include" -Wall -Wpedantic -Werror -fsyntax-only \
            test/install/dlpack.c || die "tenon.h clashes with dlpack.h under $compiler $order"
    done
done

test/install/examples.sh "$work/examples" || die "an example fails"

# The functions that the header on stdin declares.
declared() { $CC -E -P -I"$prefix/include" - | grep -o '\btn_[a-z0-9_]*(' | tr -d '(' | sort -u; }

# $1: the library, $2: the functions that it should export
check_library() {
    [[ $(readelf -d "$prefix/lib/$1.so") == *"soname: [$1.so.0]"* ]] || die "$1 has no soname"
    for symbols in "nm -D $prefix/lib/$1.so" "nm -g $prefix/lib/$1.a"; do
        diff <(echo "$2") <($symbols --defined-only | awk 'NF == 3 { print $3 }' | sort) ||
            die "the headers (<) and the symbols that $1 exports (>) differ"
    done
}

io_functions=$(grep -v '^#include' "$prefix/include/tenon/io.h" | declared)
check_library libtenon_io "$io_functions"
check_library libtenon "$(comm -23 <(declared <"$prefix/include/tenon.h") <(echo "$io_functions"))"
[[ $(readelf -d "$prefix/lib/libtenon.so") != *@(libzip|libyajl)* ]] ||
    die "the core needs a library of libtenon_io's"

"$prefix/bin/tenon-bench" --list >/dev/null || die "tenon-bench does not run"
$MAKE uninstall PREFIX="$prefix" >/dev/null
[[ -z $(find "$prefix" ! -type d) ]] || die "uninstall leaves files behind"
echo "install test: passed"
