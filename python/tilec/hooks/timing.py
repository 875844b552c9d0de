"""Times one launch, for autotuners."""

import ctypes
import functools
import time
from collections.abc import Callable

from tilec.hooks import builds

_FLUSH_BYTES = ctypes.c_size_t(256 << 20)
_FLUSH_REPEATS = 4


def _driver(function: str, *arguments: object) -> None:
    status = ctypes.CDLL("libcuda.so.1")[function](*arguments)
    if status != 0:
        raise RuntimeError(f"{function} failed with CUDA error {status}")


@functools.cache
def _resources() -> tuple[ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p]:
    buffer, start, end = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
    _driver("cuMemAlloc_v2", ctypes.byref(buffer), _FLUSH_BYTES)
    _driver("cuEventCreate", ctypes.byref(start), 0)
    _driver("cuEventCreate", ctypes.byref(end), 0)
    return buffer, start, end


def microseconds(launch: Callable[[], None], stream: int, flush_l2: bool = True) -> float:
    if builds.target() == "cpu":
        began = time.perf_counter()
        launch()
        return (time.perf_counter() - began) * 1e6
    buffer, start, end = _resources()
    handle = ctypes.c_void_p(stream)
    # Empties the L2 cache, and keeps the device busy while the host enqueues the launch.
    for _ in range(_FLUSH_REPEATS if flush_l2 else 0):
        _driver("cuMemsetD8Async", buffer, 0, _FLUSH_BYTES, handle)
    _driver("cuEventRecord", start, handle)
    launch()
    _driver("cuEventRecord", end, handle)
    _driver("cuEventSynchronize", end)
    milliseconds = ctypes.c_float()
    _driver("cuEventElapsedTime", ctypes.byref(milliseconds), start, end)
    return milliseconds.value * 1e3
