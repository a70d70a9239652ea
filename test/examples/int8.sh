#!/bin/sh
# The 8-bit network, on weights that fashion_mnist saves.
# shellcheck source=test/examples/support/common.sh
. "$(dirname "$0")/support/common.sh"

weights=$work/mlp.safetensors

# scores_in_f32 PERCENTAGE, which is rounded to a tenth
scores_in_f32() {
    awk -v share="$1" '$1 == "f32" { near = ($3 - share) ^ 2 < 0.06 ^ 2 } END { exit !near }' \
        "$work/out"
}

within_a_point() {
    awk '$2 == "accuracy" { share[$1] = $3 + 0 }
         END { exit !(share["f32"] > 80 && (share["f32"] - share["int8"]) ^ 2 < 1) }' "$work/out"
}

make_data
capture "$programs/fashion_mnist" --epochs 30 --data "$data" --save "$weights"
run --weights "$weights" --data "$data"
check "keeps what it learned from the tiny set" ended_with 'int8  accuracy 100\.00%  [0-9]+ images/s'
finish_if_brief

run --weights "$work/none.npz" --data "$data"
check "names a missing file" complained 1 "none.npz"
drop_last "$weights" 1
run --weights "$weights" --data "$data"
check "names a damaged file" complained 1 "$weights"
refuses_arguments "'--weights' is required"

capture "$programs/fashion_mnist" --epochs 1 --save "$weights"
trained=$(sed -n 's/^test accuracy //p' "$work/out")
run --weights "$weights"
check "shows the speed in f32" printed '^f32   accuracy [0-9.]+%  [0-9]+ images/s$'
check "loads the trained network" scores_in_f32 "$trained"
check "stays within a point of f32" within_a_point
finish
