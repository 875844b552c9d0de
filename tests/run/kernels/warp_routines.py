"""Factorisations, solves, transforms and sorts, at sizes that take each path of their routines."""

import warp as wp


def make_factor(n, dtype, fill_mode="lower"):
    @wp.kernel
    def factor(a: wp.array2d(dtype=dtype), b: wp.array(dtype=dtype), out: wp.array2d(dtype=dtype)):
        triangle = wp.tile_cholesky(wp.tile_load(a, (n, n)), fill_mode=fill_mode)
        wp.tile_store(out, triangle)
        x = wp.tile_cholesky_solve(triangle, wp.tile_load(b, n), fill_mode=fill_mode)
        wp.tile_store(out[a.shape[0]], x)

    return factor


def make_solve(n, columns):
    @wp.kernel
    def solve(a: wp.array2d[float], b: wp.array2d[float], out: wp.array3d[float]):
        square, right = wp.tile_load(a, (n, n)), wp.tile_load(b, (n, columns))
        wp.tile_store(out[0], wp.tile_lower_solve(square, right))
        wp.tile_store(out[1], wp.tile_upper_solve(square, right))

    return solve


def make_fourier(rows, length, dtype):
    @wp.kernel
    def fourier(x: wp.array2d(dtype=dtype)):
        t = wp.tile_load(x, (rows, length))
        wp.tile_fft(t)
        wp.tile_store(x, t)

    return fourier


def make_sort(count, dtype):
    @wp.kernel
    def sort(keys: wp.array(dtype=dtype), places: wp.array[int]):
        k, v = wp.tile_load(keys, count), wp.tile_arange(count, dtype=int)
        wp.tile_sort(k, v)
        wp.tile_store(keys, k)
        wp.tile_store(places, v)

    return sort


factor27 = make_factor(27, wp.float32)
factor70 = make_factor(70, wp.float32, "upper")
factor33 = make_factor(33, wp.float64)
solve41 = make_solve(41, 23)
fourier1024 = make_fourier(1, 1024, wp.vec2)
fourier128 = make_fourier(3, 128, wp.vec2d)
fourier714 = make_fourier(2, 714, wp.vec2)
sort1000 = make_sort(1000, wp.float32)
sort100 = make_sort(100, wp.int64)
sort5 = make_sort(5, wp.int8)


# tilec: padded = padded().options(backward=True)
@wp.kernel
def padded(a: wp.array2d[wp.float64], b: wp.array[wp.float64], x: wp.array[wp.float64]):
    triangle = wp.tile_cholesky(wp.tile_load(a, (6, 6)))
    wp.tile_store(x, wp.tile_lower_solve(triangle, wp.tile_load(b, 6)))
