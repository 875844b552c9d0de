"""Kernels whose lanes wait for one another."""

import warp as wp

# tilec: locked_count = locked_count.options(block_dim=32)
# tilec: rotate = rotate.options(block_dim=16, tiled=False)
# tilec: ids = ids.options(block_dim=16)


@wp.kernel
def locked_count(lock: wp.array[int], count: wp.array[int]):
    while wp.atomic_cas(lock, 0, 0, 1) == 1:
        pass
    count[0] = count[0] + 1
    wp.atomic_exch(lock, 0, 0)


@wp.kernel
def rotate(x: wp.array[int], steps: int):
    i = wp.tid()
    ring = wp.tile_zeros(shape=16, dtype=int)
    value = x[i]
    for _ in range(steps):
        ring[i % 16] = value
        value = ring[(i + 1) % 16]
    x[i] = value


@wp.kernel
def ids(out: wp.array3d[int]):
    i, j, k = wp.tid()
    out[i, j, k] += 1 + 10000 * i + 100 * j + k
