"""The kernels that written.sig and recorded.sig name. Running this file recorded the second."""

from dataclasses import dataclass
from typing import Any

import cuda.tile as ct
import numpy as np
import warp as wp

STEP = 1


@dataclass(frozen=True)
class Affine:
    slope: float
    offset: float


@ct.kernel
def bump(x, out, TILE: ct.Constant[int]):
    ct.store(out, ct.bid(0), ct.load(x, ct.bid(0), TILE) + STEP)


@ct.kernel
def add_all(arrays, out):
    total = ct.zeros((4,), out.dtype)
    for i in range(len(arrays)):
        total = total + ct.load(arrays[i], 0, 4)
    ct.store(out, 0, total)


def make_map(affine, function):
    @ct.kernel
    def mapped(x, out):
        ct.store(out, 0, function(ct.load(x, 0, 4)) * affine.slope + affine.offset)

    return mapped


@wp.kernel
def scale(x: wp.array(dtype=Any), factor: Any, out: wp.array(dtype=Any)):
    out[wp.tid()] = x[wp.tid()] * factor


def make_sum(dtype, width):
    @wp.kernel
    def row_sums(x: wp.array2d(dtype=dtype), out: wp.array(dtype=dtype)):
        row = wp.tid()
        wp.tile_store(out, wp.tile_sum(wp.tile_load(x[row], shape=width)), offset=row)

    return row_sums


def main():
    x = np.arange(4, dtype=np.float32)
    ct.launch(0, (1,), bump, (x, x.copy(), 4))
    ct.launch(0, (2,), bump, (x.astype(np.int32), x.astype(np.int32), 2))
    ct.launch(0, (1,), make_map(Affine(2.0, 0.5), lambda t: t * t), (x, x.copy()))
    values, out = wp.array(x, dtype=wp.float64), wp.zeros(4, dtype=wp.float64)
    wp.launch(scale, 4, [values, wp.float64(3), out])
    rows = values.reshape((2, 2))
    wp.launch_tiled(make_sum(wp.float64, 2), dim=[2], inputs=[rows, out], block_dim=32)


if __name__ == "__main__":
    main()
