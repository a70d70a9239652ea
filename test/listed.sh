#!/usr/bin/env bash
# Every public function that returns a tensor has its line in tenon-bench, the fuzzers and the docs.
#   listed.sh BUILD_DIR
set -uo pipefail
root=$(dirname "$0")/..

# These give a handle on what exists already, and compute nothing.
handles='keep persist optimizer_parameter optimizer_state bundle_get bundle_map'
views='reshape transpose permute broadcast_to slice strided_slice flip squeeze expand_dims
    stop_gradient unfold move_axis wrap from_dlpack from_dlpack_unversioned indices_of values_of'
# These take the time of a callback, of an allocation or a copy, or of the op that they stand for.
untimed='custom jvp apply_unary num int empty empty_like zeros ones full from_data from_quantized
    sparse indexed_slices count_non_zero_sparse tensor_dot_n tensor_dot_dynamic
    tensor_dot_dynamic_n'

functions=$(grep -hoP '^tn_tensor \*tn_\K\w+(?=\()' "$root"/include/tenon/*.h | sort)
status=0

# require PLACE NAMES...: the names cover the functions.
require() {
    local missing
    missing=$(comm -23 <(echo "$functions") <(tr -s ' ' '\n' <<<"${*:2}" | sort -u))
    [[ $functions && ! $missing ]] && return
    echo "$1 lacks: ${missing//$'\n'/ }"
    status=1
}

require 'bench/catalog*.c' "$("$1/tenon-bench" --list)" "$handles" "$views" "$untimed"
require test/fuzz "$(grep -rhoP --include='*.c' '(\bMAKE\(|\bROW\(|\btn_)\K\w+' "$root/test/fuzz")"
require docs/ops.md "$(grep -oP '\btn_\K\w+' "$root/docs/ops.md")" "$handles"
exit $status
