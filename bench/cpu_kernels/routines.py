"""Batches of small factorisations and transforms, one for each block."""

import warp as wp


def make_cholesky(order):
    @wp.kernel
    def cholesky(a: wp.array3d[float], out: wp.array3d[float]):
        i = wp.tid()
        wp.tile_store(out[i], wp.tile_cholesky(wp.tile_load(a[i], (order, order))))

    return cholesky


def make_fft(length):
    @wp.kernel
    def fft(x: wp.array2d[wp.vec2], out: wp.array2d[wp.vec2]):
        i = wp.tid()
        row = wp.tile_load(x[i], length)
        wp.tile_fft(row)
        wp.tile_store(out[i], row)

    return fft
