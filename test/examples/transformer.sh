#!/bin/sh
# The transformer: it learns a short text, however that was saved, and says why it refuses a file.
# shellcheck source=test/examples/support/common.sh
. "$(dirname "$0")/support/common.sh"

text=$work/text.txt

# verse LINE_END: 20 lines of 10 characters, all different, of one to four bytes.
verse() { for _ in $(seq 20); do printf 'añejo!€,😀%b' "$1"; done; }

losses() { awk '/^step/ { print $4 }' "$work/out"; }
loss_halved() { losses | awk 'NR == 1 { first = $1 } END { exit !($1 < first / 2) }'; }
result() { sed 's/[0-9.]* ms a step//' "$work/out"; }
same_as_plain() { printed . && result | cmp -s - "$work/plain"; }

# refuses CAUSE
refuses() {
    run --text "$text" --steps 1
    check "$1" complained 1 "$text: $1"
}

verse '\n' >"$text"
capture env LC_ALL=C "$programs/$example" --text "$text" --steps 60 --sample 60
check "counts characters" printed '^text: 200 characters, 10 different$'
check "the loss falls" loss_halved
check "writes what it learnt" printed 'añejo!€,😀'
finish_if_brief

run --text "$text" --steps 1 --sample 20
result >"$work/plain"
{ printf '\357\273\277' && verse '\r\n'; } >"$text"
run --text "$text" --steps 1 --sample 20
check "a byte order mark and CRLF change nothing" same_as_plain
verse '\r' >"$text"
run --text "$text" --steps 1 --sample 20
check "nor does CR" same_as_plain

zeros 65 | tr '\0' a >"$text"
run --text "$text" --steps 1 --sample 5
check "the least text" ended_with aaaaa
truncate -s 64 "$text"
refuses "too short: it has 64 characters, and needs at least 65"
: >"$text"
refuses "empty"
truncate -s $((64 * 1024 * 1024 + 1)) "$text"
refuses "larger than the limit of 64 MiB"
printf 'one\r\ncaf\351 au lait\r\n' >"$text"
refuses "line 2 is not UTF-8 text (byte 0xE9)"
printf 'cut \342\202' >"$text"
refuses "line 1 is not UTF-8 text (byte 0xE2)"
printf 'a\000b\000' >"$text"
refuses "line 1 is not UTF-8 text (byte 0x00)"
LC_ALL=C awk 'BEGIN { for (c = 16384; c <= 36384; c++)
    printf "%c%c%c", 224 + int(c / 4096), 128 + int(c / 64) % 64, 128 + c % 64 }' >"$text"
refuses "more than 20000 different characters"
rm "$text"
refuses "No such file or directory"
mkdir "$text"
refuses "Is a directory"

refuses_arguments "--text"
refuses_arguments "--steps" --text "$text" --steps 0
finish
