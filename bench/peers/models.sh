#!/usr/bin/env bash
# Times Tenon and its peers on published models, and writes BUILD_DIR/peers/models.{tsv,md}.
#   models.sh BUILD_DIR MODELS_DIR [REGEX]
# THREADS ("1 2") sets how much is run. The first run installs the peers and converts the models.
set -euo pipefail
build=$1 models=$2 only=${3:-.}
python=$(bench/peers/install.sh models)/models/bin/python
out=$build/peers
mkdir -p "$out"

unset OPENBLAS_CORETYPE OPENBLAS_L2_SIZE # they would slow any current OpenBLAS
for threads in ${THREADS:-1 2}; do
    echo "bench-peers: models, $threads thread(s)" >&2
    "$build/tenon-models" --models "$models" --threads "$threads" --only "$only"
    "$python" -B -m bench.peers.models "$models" --threads "$threads" --only "$only"
done >"$out/models.tsv"

"$python" -B bench/peers/speedups.py "$out/models.tsv" --group 'quantized=_q[48]/' \
    --group 'floating point=^(?!.*_q[48]/)' | tee "$out/models.md"
echo "bench-peers: wrote $out/models.md" >&2
