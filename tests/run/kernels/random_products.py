"""A product whose constants choose how its loop runs and how each factor is fetched."""

import cuda.tile as ct

Size = ct.Constant[int]
ZERO = ct.PaddingMode.ZERO
LOADED, TRANSPOSED, GATHERED, GATHERED_ACROSS, SCALED, SLICED, WIDENED = range(7)
COUNTED, CARRIED, OPEN, STEPPED, TABLED = range(5)


def factor(array, order, k, rows, depth, form, dtype):
    """The `rows` x `depth` tile at step k. Gathers take the rows in this `order`."""
    if form == TRANSPOSED:
        tile = ct.load(array, (k, 0), (depth, rows), padding_mode=ZERO).transpose()
    elif form == GATHERED:
        column = k * depth + ct.arange(depth, dtype=ct.int32)
        tile = ct.gather(array, (ct.load(order, (0,), (rows,))[:, None], column[None, :]))
    elif form == GATHERED_ACROSS:
        column = k * depth + ct.arange(depth, dtype=ct.int32)
        tile = ct.gather(array, (ct.load(order, (0,), (rows,))[None, :], column[:, None]))
        tile = tile.transpose()
    elif form == SLICED:
        part = array.slice(axis=0, start=1, stop=array.shape[0])
        tile = ct.load(part, (0, k), (rows, depth), padding_mode=ZERO)
    else:
        tile = ct.load(array, (0, k), (rows, depth), padding_mode=ZERO)
    return (tile * 2 if form == SCALED else tile).astype(dtype)


@ct.kernel
def product(A, B, order, one, C, M: Size, N: Size, K: Size, FORMS: ct.Constant, DTYPE: ct.Constant):
    """Adds the steps 0 to 13 of A times the transpose of B, and the sums of A's rows."""

    def step(k, total):
        a = factor(A, order, k, M, K, FORMS[0], DTYPE)
        b = factor(B, order, k, N, K, FORMS[1], DTYPE)
        if FORMS[3]:
            total += ct.sum(a.astype(ct.float32), 1, keepdims=True)
        return ct.mma(a, b.transpose(), total)

    total = ct.zeros((M, N), ct.float32)
    k = 0
    if FORMS[2] == CARRIED:
        for _ in range(14):
            total = step(k, total)
            k += one
    elif FORMS[2] == OPEN:
        while k < 14:
            total = step(k, total)
            k += one
    elif FORMS[2] == STEPPED:
        for i in range(0, 28, 2 * one):
            total = step(i // 2, total)
    elif FORMS[2] == TABLED:
        for i in range(order.shape[0]):
            k = ct.load(order, (i,), (1,)).item()
            if k < 14:
                total = step(k, total)
    else:
        for i in range(14):
            total = step(i, total)
    ct.store(C, (0, 0), total)
