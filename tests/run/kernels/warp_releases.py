"""What Warp's releases disagree on."""

import warp as wp


@wp.kernel
def divide(a: wp.array[int], b: wp.array[int], out: wp.array2d[int]):
    i = wp.tid()
    out[0, i] = a[i] // b[i]
    out[1, i] = wp.floordiv(-7, 2)
    out[2, i] = a[i] / b[i] + i // 2 + (a.shape[0] + 3) // 4 + -8 // 2


@wp.kernel
def every_third(out: wp.array[int]):
    wp.tile_store(out, wp.tile_arange(0, 10, 3, dtype=int))
    wp.tile_store(out, wp.tile_arange(0, 6, 3, dtype=int))


@wp.kernel
def lengths(v: wp.array[wp.vec3h], out: wp.array[wp.float16]):
    out[0] = wp.length(v[0])
    v[0] = wp.normalize(v[0])


@wp.kernel
def product(a: wp.array2d[float], c: wp.array2d[float], beta: float):
    factor, total = wp.tile_load(a, shape=(4, 4)), wp.tile_load(c, shape=(4, 4))
    wp.tile_matmul(factor, factor, total, beta=beta)
    wp.tile_matmul(factor, factor, total, beta=1.0)
    wp.tile_store(c, total)
