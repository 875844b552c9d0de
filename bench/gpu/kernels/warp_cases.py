"""Ordinary Warp programs. Each case gives a function that launches, and the array that it fills."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import warp as wp

Case = tuple[Callable[[], object], Any]
Vectors = wp.array(dtype=wp.vec3)
Matrices = wp.array(dtype=wp.mat33)
Rows = wp.array2d(dtype=float)
Cube = wp.array3d(dtype=float)


def scaled(count: int) -> int:
    """A CPU only tries the cases out."""
    return count if wp.get_device().is_cuda else max(count >> 10, 4)


def random(*shape: int, seed: int = 0) -> Any:
    """A million numbers, repeated if need be."""
    return np.resize(np.random.default_rng(seed).standard_normal(1_000_003, np.float32), shape)


def threads(kernel: Any, dim: Any, *inputs: Any, **options: Any) -> Case:
    return partial(wp.launch, kernel, dim, inputs, **options), inputs[-1]


def blocks(kernel: Any, dim: Any, lanes: int, *inputs: Any, **options: Any) -> Case:
    launch = partial(wp.launch_tiled, kernel, dim=dim, inputs=inputs, block_dim=lanes, **options)
    return launch, inputs[-1]


@wp.kernel(module="unique", enable_backward=False)
def gravity(p: Vectors, a: Vectors):
    i = wp.tid()
    s = wp.vec3()
    for j in range(p.shape[0]):
        d = p[j] - p[i]
        r = 1.0 / wp.sqrt(wp.dot(d, d) + 0.01)
        s += d * (r * r * r)
    a[i] = s


def n_body() -> Case:
    n = scaled(65536)
    return threads(gravity, n, wp.array(random(n, 3), wp.vec3), wp.zeros(n, wp.vec3))


@wp.kernel(module="unique", enable_backward=False)
def recompose(F: Matrices, R: Matrices):
    i = wp.tid()
    U, s, V = wp.mat33(), wp.vec3(), wp.mat33()
    wp.svd3(F[i], U, s, V)
    R[i] = U * wp.diag(s) * wp.transpose(V)


def svd3() -> Case:
    n = scaled(1 << 22)
    return threads(recompose, n, wp.array(random(n, 3, 3), wp.mat33), wp.zeros(n, wp.mat33))


@wp.kernel(module="unique", enable_backward=False)
def laplace(u: Cube, v: Cube):
    i, j, k = wp.tid()
    across = u[i, j + 1, k + 1] + u[i + 2, j + 1, k + 1] + u[i + 1, j, k + 1]
    around = across + u[i + 1, j + 2, k + 1] + u[i + 1, j + 1, k] + u[i + 1, j + 1, k + 2]
    v[i + 1, j + 1, k + 1] = around - 6.0 * u[i + 1, j + 1, k + 1]


def stencil() -> Case:
    n = scaled(384)
    return threads(laplace, (n - 2,) * 3, wp.array(random(n, n, n), float), wp.zeros((n, n, n)))


@wp.kernel(module="unique")
def pull(x: Vectors, ends: wp.array2d(dtype=int), f: Vectors):
    e = wp.tid()
    a, b = ends[e, 0], ends[e, 1]
    d = x[a] - x[b]
    force = wp.normalize(d) * (wp.length(d) - 1.0)
    wp.atomic_sub(f, a, force)
    wp.atomic_add(f, b, force)


def springs(backward: bool) -> Case:
    n = scaled(1 << 22)
    first = np.arange(4 * n) // 4
    second = (first + np.random.default_rng(0).integers(1, 64, 4 * n)) % n
    ends = wp.array(np.stack([first, second], 1), int)
    x, f = wp.array(random(n, 3), wp.vec3, requires_grad=backward), wp.zeros(n, wp.vec3)
    if not backward:
        return threads(pull, 4 * n, x, ends, f)
    f.grad = wp.array(random(n, 3, seed=1), wp.vec3)
    return threads(pull, 4 * n, x, ends, f, adj_inputs=[None] * 3, adjoint=True)[0], x.grad


def gemm(dtype: Any, tile: int, depth: int, backward: bool = False) -> Case:
    @wp.kernel(module="unique", enable_backward=backward)
    def multiply(
        A: wp.array2d(dtype=dtype), B: wp.array2d(dtype=dtype), C: wp.array2d(dtype=dtype)
    ):
        i, j = wp.tid()
        total = wp.tile_zeros(shape=(tile, tile), dtype=dtype)
        for k in range(A.shape[1] // depth):
            a = wp.tile_load(A, shape=(tile, depth), offset=(i * tile, k * depth))
            b = wp.tile_load(B, shape=(depth, tile), offset=(k * depth, j * tile))
            wp.tile_matmul(a, b, total)
        wp.tile_store(C, total, offset=(i * tile, j * tile))

    n = max(scaled(2048), 128)
    arrays = [wp.array(random(n, n, seed=i), dtype, requires_grad=backward) for i in range(3)]
    launch = partial(blocks, multiply, (n // tile, n // tile), 128, *arrays)
    if not backward:
        return launch()
    arrays[2].grad.fill_(1.0)
    return launch(adj_inputs=[None] * 3, adjoint=True)[0], arrays[0].grad


def cholesky(order: int, lanes: int) -> Case:
    @wp.kernel(module="unique", enable_backward=False)
    def solve(A: Cube, b: Rows, x: Rows):
        i = wp.tid()
        L = wp.tile_cholesky(wp.tile_load(A[i], shape=(order, order)))
        wp.tile_store(x[i], wp.tile_cholesky_solve(L, wp.tile_load(b[i], shape=order)))

    n = scaled(8192)
    root = random(251, order, order)
    squares = root @ root.transpose(0, 2, 1) + order * np.eye(order, dtype=np.float32)
    A = wp.array(np.resize(squares, (n, order, order)), float)
    return blocks(solve, n, lanes, A, wp.array(random(n, order), float), wp.zeros((n, order)))


@wp.kernel(module="unique", enable_backward=False)
def transform(x: wp.array2d(dtype=wp.vec2), y: wp.array2d(dtype=wp.vec2)):
    i = wp.tid()
    t = wp.tile_load(x, shape=(1, 1024), offset=(i, 0))
    wp.tile_fft(t)
    wp.tile_store(y, t, offset=(i, 0))


def fft() -> Case:
    n = scaled(16384)
    x = wp.array(random(n, 1024, 2), wp.vec2)
    return blocks(transform, n, 128, x, wp.zeros_like(x))


@wp.kernel(module="unique", enable_backward=False)
def sort_rows(x: Rows, y: Rows):
    i = wp.tid()
    keys = wp.tile_load(x[i], shape=1024, storage="shared")
    places = wp.tile_arange(1024, dtype=int, storage="shared")
    wp.tile_sort(keys, places)
    wp.tile_store(y[i], keys)


@wp.kernel(module="unique", enable_backward=False)
def scan_rows(x: Rows, y: Rows):
    i = wp.tid()
    wp.tile_store(y[i], wp.tile_scan_inclusive(wp.tile_load(x[i], shape=1024)))


def by_rows(kernel: Any, rows: int) -> Case:
    x = wp.array(random(scaled(rows), 1024), float)
    return blocks(kernel, len(x), 256, x, wp.zeros_like(x))


@wp.kernel(module="unique", enable_backward=False)
def energy(v: Vectors, total: wp.array(dtype=float)):
    i = wp.tid()
    wp.tile_atomic_add(total, wp.tile_sum(wp.tile(wp.length_sq(v[i]))))


def block_sum() -> Case:
    n = scaled(1 << 24)
    return threads(energy, n, wp.array(random(n, 3), wp.vec3), wp.zeros(1))


# Each with how far the two sides may differ, relative to the norm of the output.
CASES: dict[str, tuple[Callable[[], Case], float]] = {
    "nbody": (n_body, 1e-4),
    "svd3": (svd3, 1e-2),  # Warp's rotations are approximate
    "stencil": (stencil, 1e-6),
    "springs": (partial(springs, False), 1e-5),
    "springs_backward": (partial(springs, True), 1e-4),
    "gemm_f16": (partial(gemm, wp.float16, 64, 64), 1e-2),
    "gemm_f32": (partial(gemm, wp.float32, 64, 32), 1e-5),
    "gemm_f64": (partial(gemm, wp.float64, 64, 16), 1e-12),
    "gemm_f32_backward": (partial(gemm, wp.float32, 32, 32, True), 1e-5),
    "cholesky_27": (partial(cholesky, 27, 32), 1e-6),
    "cholesky_64": (partial(cholesky, 64, 128), 1e-6),
    "fft_1024": (fft, 1e-5),
    "sort_1024": (partial(by_rows, sort_rows, 8192), 0),
    "block_sum": (block_sum, 1e-4),
    "scan_1024": (partial(by_rows, scan_rows, 32768), 1e-5),
}
