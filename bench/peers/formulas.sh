#!/usr/bin/env bash
# Times whole programs in fused scopes and in JAX, and writes BUILD_DIR/peers/formulas.{tsv,md}.
#   formulas.sh BUILD_DIR [REGEX]
# THREADS ("1 2") sets how much is run. The first run installs JAX.
set -euo pipefail
build=$1 only=${2:-.}
python=$(bench/peers/install.sh jax)/jax/bin/python
table=$build/peers/formulas
mkdir -p "$build/peers"

for threads in ${THREADS:-1 2}; do
    echo "bench-peers: formulas, $threads thread(s)" >&2
    "$build/tenon-formulas" --threads "$threads" --only "$only"
    "$python" -B bench/peers/formulas.py --threads "$threads" --only "$only"
done >"$table.tsv"

"$python" -B bench/peers/speedups.py "$table.tsv" --group 'programs=^programs/' \
    --group 'formulas=^formulas/' | tee "$table.md"
echo "bench-peers: wrote $table.md" >&2
