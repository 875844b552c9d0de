"""Times one call of a kernel that does next to nothing, by each way from Python.

    python bench/bindings.py

The peer is an operator that is registered by hand with TORCH_LIBRARY, and calls the same entry
point. Each time is the least of 200 batches of 500 calls, with the ways taking turns.
"""

import importlib
import os
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import tilec
import torch
import tvm_ffi
import warp as wp
from torch.utils import cpp_extension

KERNEL = """
import cuda.tile as ct

# tilec: axpy = axpy(x=float32[:], y=float32[:], out=float32[:], a=float32)
@ct.kernel
def axpy(x, y, out, a):
    ct.store(out, ct.bid(0), a * ct.load(x, ct.bid(0), 16) + ct.load(y, ct.bid(0), 16))
"""
BY_HAND = """
#include <ATen/core/Tensor.h>
#include <torch/library.h>
#include "timed.h"

static tilec_tensor described(const at::Tensor& x) {
  TORCH_CHECK(x.scalar_type() == at::kFloat && x.is_cpu());
  return {x.data_ptr(), {TILEC_CPU, 0}, int32_t(x.dim()), {TILEC_FLOAT, 32, 1},
          const_cast<int64_t*>(x.sizes().data()), const_cast<int64_t*>(x.strides().data()), 0};
}
static void axpy(at::IntArrayRef grid, const at::Tensor& x, const at::Tensor& y, at::Tensor& out,
                 double a) {
  const tilec_tensor all[] = {described(x), described(y), described(out)};
  TORCH_CHECK(timed_axpy_cpu(tilec_grid1(grid[0]), all, all + 1, all + 2, a) == TILEC_OK);
}
TORCH_LIBRARY(by_hand, library) {
  library.def("axpy(SymInt[] grid, Tensor x, Tensor y, Tensor(a!) out, float a) -> ()");
}
TORCH_LIBRARY_IMPL(by_hand, CPU, library) { library.impl("axpy", axpy); }
"""


def build(folder: Path) -> None:
    (folder / "timed.py").write_text(KERNEL)
    (folder / "by_hand.cpp").write_text(BY_HAND)
    peer = ["c++", "-std=c++20", "-O2", "-fPIC", "-shared", "-Iout", "by_hand.cpp", "libtimed.a"]
    peer += [f"-I{path}" for path in cpp_extension.include_paths()]
    peer += [f"-L{cpp_extension.library_paths()[0]}", "-ltorch_cpu", "-lc10", "-o", "by_hand.so"]
    options = ["-o", "out", "--target=cpu", "--bind=torch,tvm-ffi"]
    for command in (
        [os.environ.get("TILEC", "tilec"), "timed.py", *options],
        ["cmake", "-Sout", "-B.", f"-DPython_EXECUTABLE={sys.executable}"],
        ["cmake", "--build", "."],
        peer,
    ):
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        build(folder)
        sys.path.append(name)
        bound = importlib.import_module("timed_torch").ops.axpy
        torch.ops.load_library(folder / "by_hand.so")
        exported = tvm_ffi.load_module(str(folder / "libtimed_tvm_ffi.so")).axpy
        loaded = tilec.load(folder / "out").axpy
    tensors = [torch.ones(16) for _ in range(3)]
    ways = {
        "an operator registered by hand": (torch.ops.by_hand.axpy, tensors),
        "--bind torch": (bound, tensors),
        "--bind tvm-ffi": (exported, tensors),
        "tilec.load": (loaded, tensors),
        "tilec.load, NumPy arrays": (loaded, [tensor.numpy() for tensor in tensors]),
        "tilec.load, Warp arrays": (loaded, [wp.ones(16, device="cpu") for _ in tensors]),
    }
    timers = {
        way: timeit.Timer("f((1,), x, y, out, 2.0)", globals=dict(f=f, x=x, y=y, out=out))
        for way, (f, (x, y, out)) in ways.items()
    }
    rounds = [[timer.timeit(500) for timer in timers.values()] for _ in range(200)]
    for (way, (_, arrays)), times in zip(ways.items(), zip(*rounds, strict=True), strict=True):
        assert torch.from_dlpack(arrays[2]).tolist() == [3] * 16
        print(f"{min(times) / 500 * 1e6:6.2f} us  {way}")


if __name__ == "__main__":
    main()
