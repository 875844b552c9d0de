"""Matrix products in each form that a back end treats in its own way."""

import cuda.tile as ct

Size = ct.Constant[int]
Flag = ct.Constant[bool]
ZERO = ct.PaddingMode.ZERO


def factor(array, index, shape, transposed):
    if transposed:
        return ct.load(array, index, shape, order=(1, 0), padding_mode=ZERO)
    return ct.load(array, index, shape, padding_mode=ZERO)


@ct.kernel
def matmul(A, B, C, M: Size, N: Size, K: Size, TA: Flag, TB: Flag, TF32: Flag = False):
    row, column = ct.bid(0), ct.bid(1)
    total = ct.zeros((M, N), C.dtype)
    for k in range(ct.cdiv(A.shape[0 if TA else 1], K)):
        a, b = factor(A, (row, k), (M, K), TA), factor(B, (k, column), (K, N), TB)
        if TF32:
            a, b = a.astype(ct.tfloat32), b.astype(ct.tfloat32)
        total = ct.mma(a, b, total)
    ct.store(C, (row, column), total)


@ct.kernel
def gated(X, W, V, bias, out):
    """Two sums that share a factor, in a block that walks several tiles, and a wide epilogue."""
    for row in range(ct.bid(0), ct.cdiv(X.shape[0], 64), ct.num_blocks(0)):
        up, gate = ct.zeros((64, 64), ct.float32), ct.zeros((64, 64), ct.float32)
        for k in range(ct.cdiv(X.shape[1], 32)):
            x = ct.load(X, (row, k), (64, 32), padding_mode=ZERO)
            up = ct.mma(x, ct.load(W, (k, 0), (32, 64), padding_mode=ZERO), up)
            gate = ct.mma(x, ct.load(V, (k, 0), (32, 64), padding_mode=ZERO), gate)
        up += ct.load(bias, (0,), (64,), padding_mode=ZERO)
        ct.store(out, (row, 0), ct.where(gate > 0, up, 0).astype(out.dtype))


@ct.kernel
def paged(Q, pool, pages, split, out):
    """Chained products in two loops, over tiles that a table names, and a transposed result."""
    q = ct.load(Q, (0, 0), (64, 32), padding_mode=ZERO) * 2
    total = ct.zeros((64, 32), ct.float32)
    for start, stop, sign in ct.static_iter([(0, split, 1), (split, pages.shape[0], -1)]):
        for i in range(start, stop):
            keys = ct.load(pool, (ct.load(pages, (i,), ()), 0), (16, 32), padding_mode=ZERO)
            scores = ct.mma(q, keys.transpose(), ct.zeros((64, 16), ct.float32))
            total = ct.mma(scores.astype(pool.dtype), keys, total * sign)
    ct.store(out, (0, 0), total.transpose())


@ct.kernel
def batched(A, B, C):
    a, b = ct.load(A, (0, 0, 0), (4, 32, 16)), ct.load(B, (0, 0, 0), (4, 16, 16))
    ct.store(C, (0, 0, 0), ct.mma(a, b, ct.ones((4, 32, 16), ct.float32)))


@ct.kernel
def grouped(As, B, starts, C):
    """Factors that no tensor map can name: an item of a list, and a slice."""
    A = As[ct.bid(0)]
    start = ct.load(starts, (ct.bid(0),), ())
    rows = B.slice(axis=0, start=start, stop=start + A.shape[1])
    total = ct.zeros((64, 64), ct.float32)
    for k in range(ct.cdiv(A.shape[1], 32)):
        total = ct.mma(
            factor(A, (0, k), (64, 32), False), factor(rows, (k, 0), (32, 64), False), total
        )
    ct.store(C, (ct.bid(0), 0), total)


# tilec: grouped = grouped(list[float16[:, :]], float16[:, :], int32[:], float32[:, :])
# tilec: plain = matmul(*[float32[:, :]] * 3, M=2, N=2, K=2, TA=False, TB=False)
# tilec: gated = gated(*[float16[:, :]] * 3, float32[:], float16[:, :])
# tilec: paged = paged(float16[:, :], float16[:, :], int32[:], int32, float32[:, :])
# tilec: batched16 = batched(float16[:, :, :], float16[:, :, :], float32[:, :, :])
# tilec: batched32 = batched(*[float32[:, :, :]] * 3)
