"""Products whose last tile of rows is mostly padding, as those of experts and ragged groups are."""

import cuda.tile as ct

Size = ct.Constant[int]
ZERO = ct.PaddingMode.ZERO


def product(A, B, row, column, M, N):
    total = ct.zeros((M, N), ct.float32)
    for k in range(ct.cdiv(A.shape[1], 32)):
        a = ct.load(A, (row, k), (M, 32), padding_mode=ZERO)
        total = ct.mma(a, ct.load(B, (column, k), (N, 32), padding_mode=ZERO).transpose(), total)
    return total


@ct.kernel
def scattered(A, B, places, out, M: Size, N: Size):
    total = product(A, B, ct.bid(0), 0, M, N)
    place = ct.load(places, (ct.bid(0),), (M,))[:, None]
    ct.scatter(out, (place, ct.arange(N, dtype=ct.int32)[None, :]), total)


@ct.kernel
def gated(A, B, places, out):
    """Two products, one of which starts from zero on each trip, and a mask in place of bounds."""
    place = ct.load(places, (ct.bid(0),), (128,))[:, None]
    up, gate = ct.zeros((128, 32), ct.float32), ct.zeros((128, 32), ct.float32)
    for k in range(ct.cdiv(A.shape[1], 32)):
        a = ct.load(A, (ct.bid(0), k), (128, 32), padding_mode=ZERO)
        up = ct.mma(a, ct.load(B, (0, k), (32, 32), padding_mode=ZERO).transpose(), up)
        gate += (k + 1) * (a @ ct.load(B, (1, k), (32, 32), padding_mode=ZERO).transpose())
    column = ct.arange(32, dtype=ct.int32)[None, :]
    ct.scatter(out, place * 32 + column, up - gate, mask=(place % 2 == 0) & (column < 32))


@ct.kernel
def centred(A, B, places, out):
    """Rows that are not stored still count in the sum."""
    total = product(A, B, ct.bid(0), 0, 128, 64)
    place = ct.load(places, (ct.bid(0),), (128,))[:, None]
    ct.scatter(out, (place, ct.arange(64, dtype=ct.int32)[None, :]), total - ct.sum(total, 0))


@ct.kernel
def ragged(A, B, bounds, out):
    for group in range(ct.bid(0), bounds.shape[0] - 1, ct.num_blocks(0)):
        start, stop = ct.load(bounds, (group,), ()), ct.load(bounds, (group + 1,), ())
        for row in range(ct.cdiv(stop - start, 128)):
            total = product(A.slice(0, start, stop), B, row, 0, 128, 64)
            ct.store(out.slice(0, start, stop), (row, 0), total)


# tilec: bands = scattered(*[float16[:, :]] * 2, int32[:], float32[:, :], 128, 64)
# tilec: warpgroups = scattered(*[float16[:, :]] * 2, int32[:], float32[:, :], 128, 256)
# tilec: gated = gated(*[float16[:, :]] * 2, int32[:], float32[:])
# tilec: centred = centred(*[float16[:, :]] * 2, int32[:], float32[:, :])
# tilec: ragged = ragged(*[float16[:, :]] * 2, int32[:], float32[:, :])
