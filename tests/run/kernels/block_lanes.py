"""Kernels whose lanes wait for one another."""

import warp as wp

# tilec: locked_count = locked_count.options(block_dim=32)
# tilec: rotate = rotate.options(block_dim=16, tiled=False)
# tilec: ids = ids.options(block_dim=16)
# tilec: count_threads = count_threads.options(block_dim=16)
# tilec: bright_parts = bright_parts.options(block_dim=64)
# tilec: look_up = look_up.options(block_dim=32, tiled=False)
# tilec: follow = follow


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


@wp.kernel
def count_threads(out: wp.array2d[int]):
    i, j = wp.tid()
    wp.atomic_add(out, i, j, 1)


@wp.kernel
def bright_parts(x: wp.array2d[float], scale: wp.array[float], out: wp.array2d[wp.float64]):
    i, j = wp.tid()
    if x[i, j] > 0.0:
        out[i, j] = wp.float64(wp.exp(x[i, j - 1]) * scale[i % scale.shape[0]])


@wp.kernel
def look_up(table: wp.array2d[float], x: wp.array[int], out: wp.array[float]):
    i = wp.tid()
    loaded = wp.tile_load(table, shape=(2, 27))
    own = wp.tile_zeros(shape=(2, 20), dtype=float)
    for k in range(2):
        if i % 32 < 20:
            own[k, i % 32] = table[k, i % 32] * 2.0
    out[i] = wp.exp(loaded[1, x[i]]) + wp.exp(own[1, x[i] % 20])


@wp.kernel
def follow(links: wp.array[int], out: wp.array[int]):
    i = wp.tid()
    out[i] = links[links[i]]
