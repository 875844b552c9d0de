"""Products of small tiles, whose blocks and trips the CPU merges, and some that it must not."""

import cuda.tile as ct

ZERO = ct.PaddingMode.ZERO
SIDE = 16

# tilec: plain = product(*[float32[:, :]] * 3, float32[:], int32, by_axes)
# tilec: by_rows = product(*[float32[:, :]] * 3, float32[:], int32, row_major)
# tilec: grouped = product(*[float32[:, :]] * 3, float32[:], int32, in_groups)
# tilec: bytes = product(*[int8[:, :]] * 2, float32[:, :], float32[:], int32, by_axes)
# tilec: batched = batch(*[float32[:, :, :]] * 3)
# tilec: decayed = decay(*[float32[:, :]] * 3)


def by_axes(C):
    return ct.bid(0), ct.bid(1)


def row_major(C):
    columns = ct.cdiv(C.shape[1], SIDE)
    return ct.bid(0) // columns, ct.bid(0) % columns


def in_groups(C):
    """Six rows of tiles at a time, which is no multiple of the four that merge."""
    in_group = 6 * ct.cdiv(C.shape[1], SIDE)
    first = ct.bid(0) // in_group * 6
    height = min(ct.cdiv(C.shape[0], SIDE) - first, 6)
    return first + ct.bid(0) % in_group % height, ct.bid(0) % in_group // height


@ct.kernel
def product(A, B, C, bias, first, order: ct.Constant):
    row, column = order(C)
    total = ct.zeros((SIDE, SIDE), ct.int32 if A.dtype == ct.int8 else ct.float32)
    for k in range(first, ct.cdiv(A.shape[1], 32)):
        a = ct.load(A, (row, k), (SIDE, 32), padding_mode=ZERO)
        b = ct.load(B, (column, k), (SIDE, 32), padding_mode=ZERO)
        total = ct.mma(a, b.transpose(), total)
    old = ct.load(C, (row, column), (SIDE, SIDE))
    ct.store(C, (row, column), old + ct.maximum(total + ct.load(bias, column, SIDE), 0))


@ct.kernel
def batch(A, B, C):
    item, row, column = ct.bid(0), ct.bid(1), ct.bid(2)
    total = ct.full((SIDE, SIDE), item, ct.float32)
    for k in range(ct.cdiv(A.shape[2], 32)):
        a = ct.load(A, (item, row, k), (1, SIDE, 32), padding_mode=ZERO).reshape((SIDE, 32))
        b = ct.load(B, (item, k, column), (1, 32, SIDE), padding_mode=ZERO).reshape((32, SIDE))
        total = ct.mma(a, b, total)
    ct.store(C, (item, row, column), total.reshape((1, SIDE, SIDE)))


@ct.kernel
def decay(A, B, C):
    """Each trip's sum is seen, and each block adds its own row and the largest of its tile."""
    row, column = ct.bid(0), ct.bid(1)
    total = ct.zeros((SIDE, SIDE), ct.float32)
    for k in range(A.shape[1] // 32):
        a = ct.load(A, (row, k), (SIDE, 32))
        total = ct.mma(a, ct.load(B, (k, column), (32, SIDE)), -total)
    ct.store(C, (row, column), total + row + ct.max(total, 1, keepdims=True))
