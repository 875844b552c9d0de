"""Compiles the CUDA of an output folder into a shared library for this machine's GPUs."""

import ctypes
import functools
import os
import shlex
import shutil
from pathlib import Path
from typing import Any

from tilec import build

_MAJOR, _MINOR = 75, 76  # the driver's attributes for a device's compute capability


@functools.cache
def architectures() -> list[str]:
    driver = ctypes.CDLL("libcuda.so.1")
    count, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    if driver.cuInit(0) != 0 or driver.cuDeviceGetCount(ctypes.byref(count)) != 0:
        raise build.BuildError("there is no CUDA device to build for")
    found = set()
    for device in range(count.value):
        driver.cuDeviceGetAttribute(ctypes.byref(major), _MAJOR, device)
        driver.cuDeviceGetAttribute(ctypes.byref(minor), _MINOR, device)
        found.add(f"{major.value}{minor.value}".replace("90", "90a"))
    return sorted(found)


def build_cuda_library(folder: Path, manifest: dict[str, Any]) -> Path:
    """CUDACXX names the compiler. TILEC_NVCCFLAGS replaces the choice of architectures."""
    program = os.environ.get("CUDACXX") or "nvcc"
    nvcc = shutil.which(program)
    if nvcc is None:
        raise build.BuildError(
            f"cannot find the CUDA compiler {program!r}; install one, or set CUDACXX"
        )
    flags = shlex.split(os.environ.get("TILEC_NVCCFLAGS", "")) or [
        f"-gencode=arch=compute_{name},code=sm_{name}" for name in architectures()
    ]
    name = manifest["name"]
    headers = sorted(folder.glob("tilec_runtime/cuda/*.hpp"))
    return build.cached_library(
        name,
        [nvcc, "-std=c++17", "-shared", "-Xcompiler=-fPIC", *flags],
        [*sorted(folder.glob(f"{name}_cuda.*cu")), folder / f"{name}.h", *headers],
        [f"-Xlinker={build.build_runtime(folder)}"],
    )
