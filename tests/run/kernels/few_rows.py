"""Products of few rows or columns, by weights in each form that people keep them in."""

import cuda.tile as ct

Size = ct.Constant[int]
ZERO = ct.PaddingMode.ZERO
N, K, GROUP = 16, 128, 32


def unpacked(W, index, FORM):
    """N x K weights."""
    if FORM == "bytes":
        return ct.load(W, index, (N, K), padding_mode=ZERO)
    if FORM == "columns":
        return ct.load(W, index, (N, K), order=(1, 0), padding_mode=ZERO)
    if FORM == "words":
        words = ct.load(W, index, (N, K // 8), padding_mode=ZERO)
        return (words[:, :, None] >> 4 * ct.arange(8, dtype=ct.int32)) & 15
    pairs = ct.load(W, index, (N, K // 2), padding_mode=ZERO)
    if FORM == "pairs":
        return ct.cat(((pairs & 15)[:, :, None], (pairs >> 4)[:, :, None]), axis=2)
    pairs = pairs.reshape((N, K // GROUP, GROUP // 2))  # the two halves of each group
    return ct.cat((pairs & 15, pairs >> 4), axis=2)


@ct.kernel
def quantized(x, W, scales, out, M: Size, FORM: ct.Constant[str]):
    total = ct.zeros((M, N), ct.float32)
    for k in range(ct.cdiv(x.shape[1], K)):
        index = (ct.bid(0), k)
        weights = unpacked(W, index, FORM).astype(x.dtype).reshape((N, K // GROUP, GROUP)) - 8
        scale = ct.load(scales, index, (N, K // GROUP), padding_mode=ZERO).astype(x.dtype)
        weights = (weights * scale[:, :, None]).reshape((N, K))
        total = ct.mma(ct.load(x, (0, k), (M, K), padding_mode=ZERO), weights.transpose(), total)
    ct.store(out, (0, ct.bid(0)), total)


@ct.kernel
def by_steps(x, W, scales, out):
    """Each step has one scale for a row of weights, and the result is a column."""
    total = ct.zeros((N, 1), ct.float32)
    for k in range(ct.cdiv(x.shape[0], K)):
        steps = unpacked(W, (ct.bid(0), k), "words").reshape((N, 1, K))
        scale = ct.load(scales, (ct.bid(0), k), (N, 1))[:, :, None]
        weights = (ct.where(steps < 8, steps, 3 - steps) * scale).reshape((N, K))
        total = ct.mma(weights, ct.load(x, (k, 0), (K, 1), padding_mode=ZERO), total)
    ct.store(out, (ct.bid(0), 0), total)


@ct.kernel
def unscaled(x, W, out, M: Size, FORM: ct.Constant[str]):
    total = ct.zeros((M, N), ct.int32)
    for k in range(ct.cdiv(x.shape[1], K)):
        weights = unpacked(W, (ct.bid(0), k), FORM).reshape((N, K)).astype(ct.int8) - 8
        total = ct.mma(ct.load(x, (0, k), (M, K), padding_mode=ZERO), weights.transpose(), total)
    ct.store(out, (0, ct.bid(0)), total)


@ct.kernel
def short(x, W, out, ZERO_POINT: ct.Constant[bool]):
    """The rows of W may be one tile wide. A zero point is the first weight of its row."""
    pairs = ct.load(W, (0, 0), (32, 16))
    weights = ct.cat((pairs & 15, pairs >> 4), axis=1).astype(ct.int8)
    weights -= ct.extract(pairs, (0, 0), (32, 1)).astype(ct.int8) & 15 if ZERO_POINT else 8
    total = ct.mma(ct.load(x, (0, 0), (2, 32)), weights.transpose(), ct.ones((2, 32), ct.int32))
    ct.store(out, (0, 0), total)


@ct.kernel
def plain(A, B, C, TM: Size, TN: Size):
    total = ct.zeros((TM, TN), C.dtype)
    for k in range(ct.cdiv(A.shape[1], 32)):
        a = ct.load(A, (ct.bid(0), k), (TM, 32), padding_mode=ZERO)
        b = ct.load(B, (k, ct.bid(1)), (32, TN), padding_mode=ZERO)
        total = ct.mma(a, b.astype(a.dtype) if C.dtype == ct.float32 else b, total)
    ct.store(C, (ct.bid(0), ct.bid(1)), total)


@ct.kernel
def batched(A, B, C):
    """The second product scales its factor by rows."""
    a, b = ct.load(A, (0, 0, 0), (2, 4, 16)), ct.load(B, (0, 0, 0), (2, 16, 32))
    scaled = b * ct.arange(16, dtype=ct.int32).astype(b.dtype)[None, :, None]
    ct.store(C, (0, 0, 0), ct.mma(a, scaled, ct.mma(a, b, ct.ones((2, 4, 32), ct.float32))))


@ct.kernel
def running(A, B, out):
    """One sum is read in each trip, and so must be complete then; the other is not."""
    seen, unseen = ct.zeros((16, 16), ct.int32), ct.ones((16, 16), ct.int32)
    for k in range(A.shape[1] // 16):
        a, b = ct.load(A, (0, k), (16, 16)), ct.load(B, (k, 0), (16, 16))
        seen, unseen = ct.mma(a, b, seen), ct.mma(b, a, unseen)
        ct.store(out, (k + 1, 0), seen)
    ct.store(out, (0, 0), unseen)


# tilec: bytes = quantized(bfloat16[:, :], int8[:, :], bfloat16[:, :], float32[:, :], 2, "bytes")
# tilec: by_steps = by_steps(float32[:, :], int32[:, :], float32[:, :], float32[:, :])
# tilec: columns = quantized(float32[:, :], int8[:, :], float32[:, :], float32[:, :], 4, "columns")
# tilec: words = quantized(float32[:, :], int32[:, :], float32[:, :], float32[:, :], 1, "words")
# tilec: pairs = quantized(float16[:, :], uint8[:, :], float16[:, :], float32[:, :], 1, "pairs")
# tilec: halves = quantized(float32[:, :], uint8[:, :], float16[:, :], float32[:, :], 8, "halves")
# tilec: integer_pairs = unscaled(int8[:, :], uint8[:, :], int32[:, :], 2, "pairs")
# tilec: integer_halves = unscaled(uint8[:, :], uint8[:, :], int32[:, :], 1, "halves")
# tilec: short_rows = short(int8[:, :], uint8[:, :], int32[:, :], False)
# tilec: zero_points = short(int8[:, :], uint8[:, :], int32[:, :], True)
# tilec: row = plain(bfloat16[:, :], int8[:, :], float32[:, :], 1, 32)
# tilec: two_columns = plain(float32[:, :], float32[:, :], float32[:, :], 16, 2)
# tilec: integers = plain(int8[:, :], uint8[:, :], int32[:, :], 4, 16)
# tilec: bfloat16_rows = plain(bfloat16[:, :], bfloat16[:, :], float32[:, :], 2, 16)
# tilec: batched = batched(*[float32[:, :, :]] * 3)
# tilec: running = running(int8[:, :], uint8[:, :], int32[:, :])
