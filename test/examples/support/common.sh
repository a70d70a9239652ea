# shellcheck shell=sh
# What the examples' scripts share. test/examples/NAME.sh runs the example NAME as a user would, and
# ends with the line "NAME: N passed, N failed". With --brief it stops after one cheap, real run.
set -eu

example=$(basename "$0" .sh)
if [ ! -d "${1:-}" ] || [ "${2:---brief}" != --brief ]; then
    echo "usage: $0 FOLDER_OF_BUILT_EXAMPLES [--brief]" >&2
    exit 2
fi
programs=$1
brief=${2:-}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM
data=$work/data
passed=0
failed=0

# Running and counting.

# capture COMMAND...: leaves the exit status in $status, and the output in $work/out and $work/err.
capture() {
    status=0
    "$@" >"$work/out" 2>"$work/err" || status=$?
}

# run ARGUMENT...: captures the example.
run() { capture "$programs/$example" "$@"; }

# check NAME COMMAND...: counts a test of the last run, which passes if the command succeeds.
check() {
    name=$1
    shift
    if "$@"; then
        passed=$((passed + 1))
    else
        failed=$((failed + 1))
        echo "FAILED: $example: $name (exit status $status)"
        cat "$work/out" "$work/err"
    fi
}

finish() {
    echo "$example: $passed passed, $failed failed"
    [ "$failed" -eq 0 ]
}

finish_if_brief() {
    [ -n "$brief" ] || return 0
    finish
    exit
}

# skip REASON
skip() {
    echo "$example: skipped, as $1: run \`make setup-test\`"
    exit
}

# Tests of the last run.

# printed REGEX
printed() { [ "$status" -eq 0 ] && [ ! -s "$work/err" ] && grep -Eq -- "$1" "$work/out"; }

# ended_with REGEX
ended_with() { printed . && tail -n 1 "$work/out" | grep -Eqx -- "$1"; }

# complained STATUS TEXT
complained() { [ "$status" -eq "$1" ] && [ ! -s "$work/out" ] && grep -Fq -- "$2" "$work/err"; }

# failed_with TEXT: whatever it printed before.
failed_with() { [ "$status" -eq 1 ] && grep -Fq -- "$1" "$work/err"; }

showed_usage() { complained 2 "$1" && complained 2 "usage: $example"; }

# refuses_arguments MESSAGE ARGUMENT...
refuses_arguments() {
    message=$1
    shift
    run "$@"
    check "$message" showed_usage "$message"
}

# A tiny data set in the form of Fashion-MNIST.

# numbers N...: writes each as 32 bits, big-endian.
numbers() {
    for number; do
        for bits in 24 16 8 0; do
            printf '%b' "\\0$(printf '%o' $((number >> bits & 255)))"
        done
    done
}

zeros() { head -c "$1" /dev/zero; }

# drop_last FILE BYTES
drop_last() {
    head -c $(($(wc -c <"$1") - $2)) "$1" >"$work/shorter"
    mv "$work/shorter" "$1"
}

# Fills $data with plain files. Each split has three images, of classes 0, 1 and 2, which are black
# but for a white band at the top, in the middle and at the bottom.
make_data() {
    rm -rf "$data"
    mkdir "$data"
    {
        numbers 2051 3 28 28
        for above in 0 280 560; do
            zeros $above && zeros 224 | LC_ALL=C tr '\0' '\377' && zeros $((560 - above))
        done
    } | tee "$data/train-images-idx3-ubyte" >"$data/t10k-images-idx3-ubyte"
    { numbers 2049 3 && printf '\000\001\002'; } |
        tee "$data/train-labels-idx1-ubyte" >"$data/t10k-labels-idx1-ubyte"
}
