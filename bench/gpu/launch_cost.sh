#!/usr/bin/env bash
# Builds and runs launch_cost.cu on a Hopper card.
set -euo pipefail
here=$(dirname "$0")
out=$(mktemp -d)
trap 'rm -r "$out"' EXIT
"${TILEC:-tilec}" "$here"/kernels/{streaming,products}.py -o "$out" --name timed --target cuda \
  --sig 'touch = touch(float32[:])' \
  --sig 'product = matmul(*[float16[:, :]] * 3, TM=64, TN=64, TK=64)'
nvcc -O2 -std=c++17 -gencode arch=compute_90a,code=sm_90a -I"$out" -o "$out/launch_cost" \
  "$here/launch_cost.cu" "$out/timed_cuda.cu" "$out/tilec_runtime/check.cpp"
"$out/launch_cost"
