"""Tiles that outgrow a thread's registers or a block's shared memory, and indices that count."""

import cuda.tile as ct

Size = ct.Constant[int]


# tilec: turn32 = turn(float32[:, :], float32[:, :], 128, 256)
# tilec: turn8 = turn(int8[:, :], int8[:, :], 64, 32)
# tilec: turn64 = turn(float64[:, :], float64[:, :], 16, 8)
@ct.kernel
def turn(x, out, M: Size, N: Size):
    i, j = ct.bid(0), ct.bid(1)
    ct.store(out, (j, i), ct.load(x, (i, j), (M, N)).transpose())


# tilec: sums = sums(*[int32[:, :]] * 4)
@ct.kernel
def sums(x, columns, running, halves):
    tile = ct.load(x, (0, 0), (64, 1024), padding_mode=ct.PaddingMode.ZERO)
    ct.store(columns, (0, 0), ct.sum(tile, axis=0, keepdims=True))
    ct.store(running, (0, 0), ct.cumsum(tile, axis=0, reverse=True))
    upper, lower = ct.extract(tile, (0, 0), (32, 1024)), ct.extract(tile, (1, 0), (32, 1024))
    ct.store(halves, (0, 0), ct.cat((lower, upper), axis=0))


# tilec: shifted = shifted(float32[:, :], float32[:, :], int32, int32)
@ct.kernel
def shifted(x, out, shift, limit):
    """Gathers and scatters whose indices count, from any start, under masks."""
    rows, columns = ct.arange(8, dtype=ct.int32)[None, :], ct.arange(32, dtype=ct.int32)[:, None]
    tile = ct.gather(x, (rows - 1, columns + shift), mask=rows != 3, padding_value=7)
    ct.scatter(out, (rows + 1, columns - shift), tile, mask=(columns < limit) & (rows < 6))


# tilec: rotate = rotate(int32[:], int32)
@ct.kernel
def rotate(x, times):
    """Each trip reads what other threads wrote in the trip before."""
    places = ct.arange(512, dtype=ct.int32)
    for _ in range(times):
        ct.store(x, (0,), ct.gather(x, (places + 67) % 512) + 1)


# tilec: pile32 = pile(float32[:, :], float32[:, :])
# tilec: pile16 = pile(float16[:, :], float16[:, :])
@ct.kernel
def pile(x, total):
    """Every block adds its tile to the same elements."""
    rows, columns = ct.arange(32, dtype=ct.int32)[:, None], ct.arange(64, dtype=ct.int32)[None, :]
    tile = ct.load(x, (ct.bid(0), 0), (32, 64), padding_mode=ct.PaddingMode.ZERO)
    ct.atomic_add(total, (rows, columns), tile, memory_order=ct.MemoryOrder.RELAXED)


# tilec: move_rows = move_rows(float16[:, :], int32[:], float16[:], int32, int32)
@ct.kernel
def move_rows(table, picks, out, pitch, width):
    """Rows that a tile of indices chooses, written to a flat array."""
    rows, columns = ct.arange(16, dtype=ct.int32), ct.arange(128, dtype=ct.int32)[None, :]
    tile = ct.gather(table, (ct.gather(picks, rows)[:, None], columns), padding_value=-1)
    ct.scatter(out, rows[:, None] * pitch + columns, tile, mask=columns < width)


# tilec: parts = parts(int32[:, :], int32[:, :, :])
@ct.kernel
def parts(x, out):
    """Parts that lie across warps, lanes and registers."""
    tile = ct.load(x, (0, 0), (64, 64))
    pairs = tile.reshape((64, 32, 2))
    odd = ct.extract(pairs, (0, 0, 1), (64, 32, 1)).reshape((64, 32))
    ct.store(out, (0, 0, 0), odd[None])
    ct.store(out, (1, 0, 0), ct.extract(tile, (0, 1), (64, 32))[None])
    ct.store(out, (2, 0, 0), ct.extract(tile, (1, 0), (32, 64)).transpose()[None])
    counted = ct.arange(4096, dtype=ct.int32).reshape((64, 64))
    ct.store(
        out,
        (3, 0, 0),
        (ct.extract(tile, (3, 2), (16, 16)) + ct.extract(counted, (1, 3), (16, 16)))[None],
    )


# tilec: groups = groups(int32[:], int32[:], int32[:])
@ct.kernel
def groups(x, out, tops):
    """So little work that a block is one warp."""
    group = ct.bid(0) * ct.num_blocks(1) + ct.bid(1)
    tile = ct.load(x, (group,), (32,))
    ct.store(out, (group,), ct.cumsum(tile // 8) + tile % 16)
    ct.atomic_add(tops, group, ct.max(tile))


# tilec: long_row = long_row(float64[:, :], float64[:, :], float64[:, :])
@ct.kernel
def long_row(a, b, out):
    """One row of `b` is more than any block's shared memory."""
    ct.store(out, (0, 0), ct.load(a, (0, 0), (1, 2)) @ ct.load(b, (0, 0), (2, 32768)))
