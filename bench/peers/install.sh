#!/usr/bin/env bash
# Installs environments of peers that are not there yet, and prints the folder that holds them.
#   install.sh torch|tf|jax|wide|models...
# They come from conda-forge with micromamba, and go under PEERS (~/.cache/tenon-peers).
# `wide` adds ONNX Runtime and JAX from PyPI to `torch`, so that one process can time them all.
# `models` adds ONNX Runtime, OpenVINO, transformers and llama.cpp.
set -euo pipefail
peers=${PEERS:-$HOME/.cache/tenon-peers}

from_conda() {
    if ! command -v micromamba >/dev/null; then
        echo "installing the peers takes micromamba, which is not on the PATH"
        exit 1
    fi
    micromamba create -y -q -p "$peers/$1" -c conda-forge python=3.12 scipy "${@:2}"
}

install_peer() {
    [[ -e $peers/$1/installed ]] && return
    echo "installing the peer $1 under $peers"
    case $1 in
    torch) from_conda torch pytorch-cpu ;;
    tf) from_conda tf tensorflow-cpu ;;
    jax) from_conda jax jax 'jaxlib=*=cpu*' ;; # its NumPy runs on OpenBLAS
    wide)
        install_peer torch
        "$peers/torch/bin/python" -m venv --system-site-packages "$peers/wide"
        "$peers/wide/bin/python" -m pip install -q onnx onnxruntime jax
        ;;
    models) # llama.cpp is compiled for this machine, since conda-forge's build has no AVX2 code
        install_peer torch
        "$peers/torch/bin/python" -m venv --system-site-packages "$peers/models"
        CMAKE_ARGS='-DGGML_NATIVE=ON -DLLAVA_BUILD=OFF' "$peers/models/bin/python" -m pip install -q \
            onnxruntime onnx onnxscript openvino transformers gguf llama-cpp-python
        "$peers/models/bin/python" -m pip uninstall -q -y openvino-telemetry
        ;;
    *) echo "no such peer: $1" && exit 2 ;;
    esac
    touch "$peers/$1/installed"
}

for peer; do install_peer "$peer" >&2; done
echo "$peers"
