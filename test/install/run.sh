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
cp test/install/program.c "$work"
export PKG_CONFIG_PATH=$prefix/lib/pkgconfig${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}
read -ra cflags <<<"$(pkg-config --cflags tenon) -Wall -Wextra -Wpedantic -Werror"
read -ra shared <<<"$(pkg-config --libs tenon) -Wl,-rpath,$prefix/lib"
read -ra static <<<"$(pkg-config --static --libs tenon | sed 's/-ltenon/-l:libtenon.a/')"

$CC -std=c11 "${cflags[@]}" "$work/program.c" "${shared[@]}" -o "$work/shared"
$CC -std=c11 "${cflags[@]}" "$work/program.c" "${static[@]}" -o "$work/static"
$CXX -std=c++11 "${cflags[@]}" -x c++ "$work/program.c" "${shared[@]}" -o "$work/c++"
for program in shared static c++; do
    [[ $("$work/$program") == $'[[2. 4.]\n [6. 8.]]' ]] || die "the $program program is wrong"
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
done

[[ $(readelf -d "$prefix/lib/libtenon.so") == *'[libtenon.so.0]'* ]] || die "there is no soname"
declared=$($CC -E -P "$prefix/include/tenon.h" | grep -o '\btn_[a-z0-9_]*(' | tr -d '(' | sort -u)
for symbols in "nm -D $prefix/lib/libtenon.so" "nm -g $prefix/lib/libtenon.a"; do
    diff <(echo "$declared") <($symbols --defined-only | awk 'NF == 3 { print $3 }' | sort) ||
        die "the headers (<) and the exported symbols (>) differ"
done

"$prefix/bin/tenon-bench" --list >/dev/null || die "tenon-bench does not run"
$MAKE uninstall PREFIX="$prefix" >/dev/null
[[ -z $(find "$prefix" ! -type d) ]] || die "uninstall leaves files behind"
echo "install test: passed"
