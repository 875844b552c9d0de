"""Times batches of tile FFTs and Cholesky factorisations on one CPU thread, beside SciPy.

    python bench/cpu_routines.py [WORD ...]

runs the rows whose names hold one of the words, or all, by the method of cpu.py. A batch has 2^20
elements. SciPy allocates its results, and is told not to check its input.
"""

import functools
import importlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

import cpu
import numpy as np
from cpu import Pair, normal

ELEMENTS = 1 << 20


def entry(call: str) -> Any:
    return cpu.library("bench/cpu_kernels/routines.py", "--sig", f"timed = {call}").timed


def fft(length: int) -> Pair:
    x, out = (normal(ELEMENTS // length, length, 2) for _ in range(2))
    ours = functools.partial(entry(f"make_fft({length})"), len(x), x, out)
    peer = functools.partial(importlib.import_module("scipy.fft").fft, x.view(np.complex64)[..., 0])
    return cpu.checked(ours, peer, out.view(np.complex64))


def cholesky(order: int) -> Pair:
    """SciPy loops over a batch in Python, so LAPACK's own function is the harder peer."""
    root, out = (normal(ELEMENTS // order**2, order, order) for _ in range(2))
    a = root @ root.transpose(0, 2, 1) + order * np.eye(order, dtype=np.float32)
    ours = functools.partial(entry(f"make_cholesky({order})"), len(a), a, out)
    factor = importlib.import_module("scipy.linalg.lapack").spotrf
    cpu.checked(ours, lambda: [factor(matrix.T, True)[0] for matrix in a], out)
    return ours, lambda: [factor(matrix.T, True) for matrix in a]


def cases() -> Iterator[tuple[str, str, Callable[[], Pair]]]:
    for length in [64, 256, 1000, 1024, 4096]:
        yield f"FFT of {length}", "SciPy", functools.partial(fft, length)
    for order in [27, 32, 64, 128]:
        yield f"Cholesky of {order} x {order}", "SciPy", functools.partial(cholesky, order)


if __name__ == "__main__":
    cpu.main(cases, sys.argv[1:])
