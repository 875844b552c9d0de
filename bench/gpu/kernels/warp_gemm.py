"""A matrix product in Warp, summed in float32."""

import warp as wp

TM, TN, TK = 128, 256, 64


@wp.kernel
def gemm(a: wp.array2d[wp.float16], b: wp.array2d[wp.float16], c: wp.array2d[wp.float16]):
    i, j = wp.tid()
    total = wp.tile_zeros((TM, TN), dtype=wp.float32)
    for k in range((a.shape[1] + TK - 1) // TK):
        left = wp.tile_load(a, (TM, TK), (i * TM, k * TK))
        right = wp.tile_load(b, (TK, TN), (k * TK, j * TN))
        wp.tile_matmul(left, right, total)
    wp.tile_store(c, wp.tile_astype(total, wp.float16), (i * TM, j * TN))
