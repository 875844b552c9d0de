"""Kernels that depend on how a block holds its tiles."""

import cuda.tile as ct

# tilec: double = double(x=float32[:, :], out=float32[:, :], ROWS=2, COLUMNS=512)
# tilec: double_half = double(x=float32[:, :], out=float16[:, :], ROWS=1, COLUMNS=1024)
# tilec: mirror = mirror(x=float32[:, :], out=float32[:, :], SIZE=16)


@ct.kernel
def double(x, out, ROWS: ct.Constant[int], COLUMNS: ct.Constant[int]):
    index = (ct.bid(0), ct.bid(1))
    ct.store(out, index, (ct.load(x, index, (ROWS, COLUMNS)) * 2).astype(out.dtype))


@ct.kernel
def mirror(x, out, SIZE: ct.Constant[int]):
    tile = ct.load(x, (0, 0), (SIZE, SIZE))
    ct.store(out, (0, 0), ct.cumsum(tile, axis=0) + tile.transpose())
