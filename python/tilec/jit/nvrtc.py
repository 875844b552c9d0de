"""Compiles a kernel with NVRTC, and loads it with the driver."""

import ctypes
import functools
from pathlib import Path

from tilec.build import BuildError
from tilec.jit.halves import SYMBOL


@functools.cache
def _library(root: Path) -> ctypes.CDLL:
    ctypes.CDLL(str(root / "lib64/libnvrtc-builtins.so"))  # which NVRTC opens by its name alone
    return ctypes.CDLL(str(root / "lib64/libnvrtc.so"))


def version(root: Path) -> str:
    return (root / "lib64/libnvrtc.so").resolve().name


def _result(nvrtc: ctypes.CDLL, program: ctypes.c_void_p, what: str) -> bytes:
    size = ctypes.c_size_t()
    nvrtc[f"nvrtcGet{what}Size"](program, ctypes.byref(size))
    buffer = ctypes.create_string_buffer(size.value)
    nvrtc[f"nvrtcGet{what}"](program, buffer)
    return buffer.raw


def compile_kernel(root: Path, source: str, options: list[str]) -> bytes:
    nvrtc, program = _library(root), ctypes.c_void_p()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"kernel.cu", 0, None, None)
    try:
        words = (ctypes.c_char_p * len(options))(*(option.encode() for option in options))
        if nvrtc.nvrtcCompileProgram(program, len(options), words) != 0:
            raise BuildError(f"NVRTC failed:\n{_result(nvrtc, program, 'ProgramLog').decode()}")
        return _result(nvrtc, program, "CUBIN")
    finally:
        nvrtc.nvrtcDestroyProgram(ctypes.byref(program))


def load_kernel(cubin: bytes) -> int | None:
    """A handle that is good on every device."""
    driver, library, kernel = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
    status = driver.cuLibraryLoadData(ctypes.byref(library), cubin, None, None, 0, None, None, 0)
    status = status or driver.cuLibraryGetKernel(ctypes.byref(kernel), library, SYMBOL.encode())
    if status != 0:
        raise BuildError(f"loading a kernel failed with CUDA error {status}")
    return kernel.value
