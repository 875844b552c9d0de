"""Builds kernel files for each back end, and makes awkward arrays to call them with."""

import os
import subprocess
from pathlib import Path

import devices
import emulated
import numpy as np
import tilec

ROOT = Path(__file__).resolve().parents[2]
KERNELS = Path(__file__).parent / "kernels"
TILEC = os.environ.get("TILEC", str(ROOT / "build/bin/tilec"))
BACKENDS = os.environ.get("TILEC_TEST_BACKENDS", "cpu,twin,twin80,aarch64").split(",")
BACKEND_OPTIONS = {
    "cpu": ["--target", "cpu"],
    "aarch64": ["--target", "cpu"],
    "twin": ["--target", "cuda"],
    "twin80": ["--target", "cuda", "--arch", "80"],
    "cuda": ["--target", "cuda"],
    "cuda80": ["--target", "cuda", "--arch", "80"],
}
LAYOUTS = ["compact", "padded", "unaligned", "strided", "transposed", "reversed"]


def run_tilec(*arguments, cwd=None):
    return subprocess.run([TILEC, *map(str, arguments)], capture_output=True, text=True, cwd=cwd)


def build(backend, folder, source, *options):
    """A library whose entry points take a grid and NumPy arrays, whatever the back end."""
    done = run_tilec(
        KERNELS / source, "-o", folder, "--strict", *BACKEND_OPTIONS[backend], *options
    )
    assert done.returncode == 0, done.stderr
    if backend == "cpu":
        return tilec.load(folder)
    if backend == "aarch64":
        return emulated.on_aarch64(folder)
    return devices.on_twin(folder) if backend.startswith("twin") else devices.on_gpu(folder)


def laid_out(values, layout="compact"):
    """A copy of `values` with these strides, in the middle of a poisoned buffer."""
    values = np.asarray(values)
    shape = list(values.shape[::-1] if layout == "transposed" else values.shape)
    last = shape[-1]
    shape[-1] = {"padded": (last + 31) // 16 * 16, "strided": 2 * last}.get(layout, last)
    size = int(np.prod(shape)) * values.itemsize
    buffer = np.full(size + 1024, 1 if values.dtype == np.bool_ else 0xFF, np.uint8)
    start = 256 + -buffer.ctypes.data % 256 + (values.itemsize if layout == "unaligned" else 0)
    array = buffer[start : start + size].view(values.dtype).reshape(shape)
    array = array[..., ::2] if layout == "strided" else array[..., :last]
    array = {"transposed": array.T, "reversed": array[::-1]}.get(layout, array)
    array[...] = values
    return array


def poisoned(shape, dtype, layout="compact"):
    """An output whose bytes are all ones: NaN in any float."""
    ones = np.full(int(np.prod(shape)) * np.dtype(dtype).itemsize, 0xFF, np.uint8)
    return laid_out((ones & 1 if dtype == np.bool_ else ones).view(dtype).reshape(shape), layout)


def assert_no_stray_writes(array):
    """Everything around an array from `laid_out` or `poisoned` is still poison."""
    values, buffer = array.copy(), array.base
    array[...] = poisoned(array.shape, array.dtype)
    assert (buffer == buffer[0]).all() and buffer[0] in (1, 0xFF)
    array[...] = values


def softmax(x):
    weights = np.exp(x - x.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def cdiv(a, b):
    return -(-a // b)
