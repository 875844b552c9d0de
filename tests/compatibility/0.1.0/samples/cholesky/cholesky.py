"""Solves many small systems A x = b, a system a block. A is symmetric positive definite."""

import warp as wp

N = 24


# tilec: solve = solve().options(tiled=True)
@wp.kernel
def solve(A: wp.array3d(dtype=float), b: wp.array2d(dtype=float), x: wp.array2d(dtype=float)):
    system = wp.tid()
    factor = wp.tile_cholesky(wp.tile_load(A[system], shape=(N, N)))
    wp.tile_store(x[system], wp.tile_cholesky_solve(factor, wp.tile_load(b[system], shape=N)))
