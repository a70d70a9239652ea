#!/usr/bin/env bash
# Runs tenon-bench as a user would. It checks what is printed, never how fast anything is.
#   bench.sh BUILD_DIR
set -uo pipefail
bench=$1/tenon-bench
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
passed=0 failed=0

# expect STATUS REGEX ARGUMENT...: the exit status, and a line of the output.
expect() {
    "$bench" --time 0.001 "${@:3}" >"$work/out" 2>&1
    if [[ $? == "$1" ]] && grep -qE -- "$2" "$work/out"; then
        passed=$((passed + 1))
    else
        failed=$((failed + 1))
        echo "tenon-bench ${*:3}: wanted status $1 and /$2/, got:" && cat "$work/out"
    fi
}

expect 0 '^exp/f32/64x64 +1 .* GB/s +[0-9]+% memory' exp f32 64x64
expect 0 'GFLOP/s +[0-9]+% (FMA|memory)' matmul f64 64x32 32x64T
expect 0 '^sum/bf16/8x8/axis0/backward' sum bf16 8x8 --axis 0 --backward
expect 0 '^add/i32/256x2,2 ' add i32 Nx2 2 --sweep 16:256 --no-roofline
expect 0 $'^add/16\ttenon\t2\t[0-9]+$' --filter '^add/16$' --threads 1,2 --format tsv
cp "$work/out" "$work/saved.tsv"
sed 's/$/\r/' "$work/saved.tsv" >"$work/windows.tsv"
expect 0 '"isa": "portable"' --filter '^add/16$' --isa portable --format json
cp "$work/out" "$work/saved.json"
for saved in saved.tsv windows.tsv saved.json; do
    expect 0 'geometric mean of 1 speedups' --filter '^add/16$' --compare "$work/$saved"
done
expect 0 '^linear +backward' --filter tiny_mlp --profile --trace "$work/trace.json"
expect 0 '^train/mlp .* [0-9.]+x +[0-9.]+%$' --filter train/mlp --cores 32 --profile
expect 0 '"predicted_speedup": ?[0-9]' exp f32 1m --cores 4 --format json
expect 0 '^train/gnn' --format tsv
expect 0 '^train/cnn' --filter 'cnn|transformer' --format tsv
expect 0 '^zeta/f64/9x3/backward' all f64 9x3 --backward --format tsv
expect 2 'memory limit' all f32 256x256 --filter '^diag/'
expect 0 '^add/c128/3' add all 3 --format tsv
expect 0 '^  sum_axis0/1024x1024' --list
expect 0 '^usage: ' --help

head -c 40 "$work/saved.json" >"$work/cut.json"
echo 'name,ns' >"$work/other.csv"
expect 2 'cut.json is no JSON' --compare "$work/cut.json"
expect 2 'line 1: not a row' --compare "$work/other.csv"
expect 2 'No such file' --compare "$work/none"
expect 2 "no op 'expo'" expo f32 4
expect 2 "'float' is no dtype" exp float 4
expect 2 'exp: operands cannot be i32' exp i32 4
expect 2 'inner sizes differ' matmul f32 2x3
expect 2 'a shape looks like' exp f32 4x
expect 2 'more shapes than operands' exp f32 4 4
expect 2 'passes the limit' exp f32 9999mx9999m
expect 2 'no gradient' less f32 4 --backward
expect 2 'matches nothing' --filter nothing
for bad in 'exp f32' '--threads 1,' '--threads -1' '--isa mmx' '--format xml' '--time 0' '--axis' \
    '--sweep 8:4 exp f32 N' 'exp f32 N' '--filter (' '--frobnicate' '--cores 0' \
    '--cores 2.5' '--cores 2 --format tsv'; do
    read -ra words <<<"$bad"
    expect 2 '^usage: ' "${words[@]}"
done

echo "tenon-bench: $passed passed, $failed failed"
((failed == 0))
