"""Gathers and scatters whose indices count up, but not plainly."""

import cuda.tile as ct

Size = ct.Constant[int]


def masked(column, count, sentinel, FORM):
    if FORM == 0:
        return ct.where(column < count, column, sentinel)
    if FORM == 1:
        return ct.where(column % 3 == 1, sentinel, column)
    if FORM == 2:
        return ct.minimum(column, sentinel)
    return ct.maximum(sentinel, column)


@ct.kernel
def flat(x, read, written, start, count, sentinel, FORM: Size):
    for first in range(0, 200, 256):
        column = first + ct.arange(256, dtype=ct.int32)
        index = start + masked(column, count, sentinel, FORM)
        ct.store(read, (0,), ct.gather(x, index, mask=column != 5, padding_value=-1))
        ct.scatter(written, index, (index + 1).astype(ct.float32), mask=column != 6)


@ct.kernel
def rows(x, read, written, count, sentinel, FORM: Size):
    row = ct.arange(4, dtype=ct.int32)[:, None]
    column = masked(ct.arange(256, dtype=ct.int32), count, sentinel, FORM)[None, :]
    ct.store(read, (0, 0), ct.gather(x, (row, column), padding_value=-1))
    ct.scatter(written, (row, column), (column + row).astype(ct.float32))


@ct.kernel
def halves(x, out, width, WIDTH: Size):
    """The right half of each row, by a flat index. The width may be known only at run time."""
    width = WIDTH if WIDTH > 0 else width
    flat = (ct.bid(0) - 1) * 512 + ct.arange(512, dtype=ct.int32)
    row, column = flat // width, flat % width
    ct.scatter(out, (row, column), ct.gather(x, row * 2 * width + column + width))


# tilec: flat0 = flat(*[float32[:]] * 3, int32, int32, int32, 0)
# tilec: flat1 = flat(*[float32[:]] * 3, int32, int32, int32, 1)
# tilec: flat2 = flat(*[float32[:]] * 3, int32, int32, int32, 2)
# tilec: flat3 = flat(*[float32[:]] * 3, int32, int32, int32, 3)
# tilec: rows0 = rows(*[float32[:, :]] * 3, int32, int32, 0)
# tilec: rows2 = rows(*[float32[:, :]] * 3, int32, int32, 2)
# tilec: halves0 = halves(float32[:], float32[:, :], int32, 0)
# tilec: halves24 = halves(float32[:], float32[:, :], int32, 24)
# tilec: halves1024 = halves(float32[:], float32[:, :], int32, 1024)
