"""Kernels whose every thread or block adds to the same few elements."""

import cuda.tile as ct
import warp as wp

Floats = wp.array(dtype=float)
Integers = wp.array(dtype=int)


@wp.func
def add_square(total: Floats, x: float):
    wp.atomic_add(total, 1, x * x)


@wp.kernel
def moments(x: wp.array2d(dtype=float), slot: int, total: Floats, count: Integers):
    i = wp.tid()
    for j in range(x.shape[1]):
        wp.atomic_add(total, 0, x[i, j])
        add_square(total, x[i, j])
        if x[i, j] > 100.0:
            wp.atomic_sub(count, slot, 1)


@wp.kernel
def momentum(v: wp.array(dtype=wp.vec3d), total: wp.array(dtype=wp.vec3d)):
    wp.atomic_add(total, 0, v[wp.tid()])


@wp.kernel
def block_sums(x: Floats, total: Floats):
    wp.tile_atomic_add(total, wp.tile_sum(wp.tile(x[wp.tid()])))


@wp.kernel
def read_back(total: Floats, same: Floats, out: Floats):
    wp.atomic_add(total, 0, 2.0)
    out[0] = same[0]


@wp.kernel
def last_one_reads(x: Floats, total: Floats, tickets: Integers, out: Floats):
    wp.atomic_add(total, 0, x[wp.tid()])
    if wp.atomic_add(tickets, 0, 1) == x.shape[0] - 1:
        out[0] = 1.0


@ct.kernel
def row_sums(x, total):
    row = ct.load(x, (ct.bid(0), ct.bid(1)), (1, 256), padding_mode=ct.PaddingMode.ZERO)
    ct.atomic_add(total, 1, ct.sum(row), memory_order=ct.MemoryOrder.RELAXED)


# tilec: block_sums = block_sums(...).options(tiled=False, block_dim=64)
# tilec: row_sums = row_sums(float32[:, :], float32[:])
