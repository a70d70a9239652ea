#!/usr/bin/env bash
# Times Tenon and its peers on the reference workloads, in interleaved rounds, and writes
# BUILD_DIR/peers/{rows.tsv,table.md,chart.svg}.
#   side-by-side.sh BUILD_DIR [REGEX]
# ROUNDS (3) and THREADS ("1 2") set how much is run. The first run installs the peers: about 5 GB.
set -euo pipefail
here=$(dirname "$(readlink -f "$0")")
build=$1 only=${2:-.}
peers=$("$here/install.sh" torch tf jax)
out=$build/peers
mkdir -p "$out"

torch=$peers/torch steps=$out/libtorch_steps
[[ $steps -nt $here/libtorch_steps.cpp ]] ||
    "${CXX:-g++}" -O2 -std=c++20 "$here/libtorch_steps.cpp" -o "$steps" -I"$torch/include" \
        -I"$torch/include/torch/csrc/api/include" -L"$torch/lib" -Wl,-rpath,"$torch/lib" \
        -Wl,--allow-shlib-undefined -ltorch -ltorch_cpu -lc10

unset OPENBLAS_CORETYPE OPENBLAS_L2_SIZE # they would slow any current OpenBLAS
for ((round = 1; round <= ${ROUNDS:-3}; round++)); do
    for threads in ${THREADS:-1 2}; do
        echo "bench-peers: round $round, $threads thread(s)" >&2
        "$peers/jax/bin/python" "$here/take_turns.py" "$build" "$peers" "$threads" "$only"
    done
done >"$out/rows.tsv"

"$peers/jax/bin/python" "$here/report.py" "$out/rows.tsv" "$out/chart.svg" | tee "$out/table.md"
echo "bench-peers: wrote $out/table.md and $out/chart.svg" >&2
