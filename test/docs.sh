#!/usr/bin/env bash
# Builds and runs the C blocks of the manual. test/docs/PAGE.c.in includes block N of PAGE.md as
# "N.c", gives it a setting, and exits with 0 if it did what the page says.
#   docs.sh BUILD_DIR COMPILER [FLAG...]
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
build=$(cd "$1" && pwd)
compiler=("${@:2}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

fail() {
    echo "docs: $1" >&2
    exit 1
}

# Leaves the program in $work/PAGE, and moves there.
build_page() {
    local page=$root/docs/$1.md setting=$root/test/docs/$1.c.in block
    [[ $1 != README ]] || page=$root/README.md
    mkdir "$work/$1" && cd "$work/$1"
    awk '/^```/ { out = "" }
         out { print > out }
         /^```c$/ { out = ++n ".c"; printf "#line %d \"%s\"\n", NR + 1, FILENAME > out }' "$page"
    for block in *.c; do
        grep -qF "#include \"$block\"" "$setting" || fail "$setting lacks $block of $page"
    done
    "${compiler[@]}" -std=c11 -Wall -Wextra -Werror -I. -I"$root/include" -x c "$setting" \
        -L"$build" -ltenon_io -ltenon -lm -Wl,-rpath,"$build" -o program
}

for setting in "$root"/test/docs/*.c.in; do
    name=$(basename "$setting" .c.in)
    build_page "$name"
    ./program >output || fail "the blocks of $name.md failed: $(cat output)"
done

cd "$work/training"
grep -q 'accuracy 0\.9[5-9]' output || fail "the training guide does not learn: $(cat output)"
mv run.safetensors whole.safetensors
mv weights.safetensors trained.safetensors
./program 200 >/dev/null
TN_THREADS=1 ./program 600 >resumed
! grep -q 'step 100:' resumed || fail "the training guide does not resume"
cmp run.safetensors whole.safetensors || fail "the training guide resumes to another result"
rm run.safetensors
mv trained.safetensors initial.safetensors
[[ $(./program 0) == "$(tail -1 output)" ]] || fail "the training guide does not import its weights"
echo "docs: the C blocks work"
