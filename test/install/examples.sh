#!/usr/bin/env bash
# Builds a copy of the examples against the Tenon that pkg-config finds, and runs each one briefly.
#   examples.sh NEW_FOLDER
set -euo pipefail
scripts=$PWD/test/examples
cp -r examples "$1"
cd "$1"

LIBRARY_DIR=$(pkg-config --variable=libdir tenon)
export LIBRARY_DIR
read -ra cflags <<<"$(pkg-config --cflags tenon-io zlib) -Wall -Wextra -Werror"
read -ra libs <<<"$(pkg-config --libs tenon-io zlib) -lm -Wl,-rpath,$LIBRARY_DIR"
read -ra text_cflags <<<"$(pkg-config --cflags yajl libpcre2-8 libutf8proc)"
read -ra text <<<"$(pkg-config --libs yajl libpcre2-8 libutf8proc)"
read -ra mpi <<<"$MPI_FLAGS"

$CC "${cflags[@]}" -c support/*.c
mkdir models
(cd models && $CC "${cflags[@]}" "${text_cflags[@]}" -c ../support/models/*.c)
for source in *.c; do
    if grep -q '"support/models/' "$source"; then
        $CC "${cflags[@]}" "$source" ./*.o models/*.o "${libs[@]}" "${text[@]}" -o "${source%.c}"
    elif ! grep -q '<mpi.h>' "$source"; then
        $CC "${cflags[@]}" "$source" ./*.o "${libs[@]}" -o "${source%.c}"
    elif ((${#mpi[@]})); then
        $CC "${cflags[@]}" "$source" ./*.o "${libs[@]}" "${mpi[@]}" -o "${source%.c}"
    fi
done
for source in *.c *.py; do "$scripts/${source%.*}.sh" . --brief; done
