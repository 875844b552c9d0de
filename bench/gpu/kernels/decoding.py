"""What a language model runs for each token: products of few rows, and attention over pages."""

import math

import cuda.tile as ct

Size = ct.Constant[int]
Flag = ct.Constant[bool]
ZERO = ct.PaddingMode.ZERO
GROUP = 128  # the weights along the depth that share a scale


def weights(W, k, column, tk, tn, transposed):
    if transposed:
        return ct.load(W, (column, k), (tn, tk), padding_mode=ZERO).transpose()
    return ct.load(W, (k, column), (tk, tn), padding_mode=ZERO)


@ct.kernel
def linear(X, W, out, TM: Size, TN: Size, TK: Size, TRANSPOSED: Flag):
    column = ct.bid(0)
    total = ct.zeros((TM, TN), ct.float32)
    for k in range(ct.cdiv(X.shape[1], TK)):
        x = ct.load(X, (0, k), (TM, TK), padding_mode=ZERO)
        total = ct.mma(x, weights(W, k, column, TK, TN, TRANSPOSED), total)
    ct.store(out, (0, column), total.astype(out.dtype))


@ct.kernel
def quantised(X, W, scales, out, TM: Size, TN: Size, TRANSPOSED: Flag, PACKED: Flag):
    """Weights of 8 bits, or of 4 bits with neighbours along the depth in one byte."""
    column = ct.bid(0)
    total = ct.zeros((TM, TN), ct.float32)
    for k in range(ct.cdiv(X.shape[1], GROUP)):
        if PACKED:
            pairs = weights(W, k, column, GROUP // 2, TN, TRANSPOSED)[:, None, :]
            w = ct.cat((pairs & 15, pairs >> 4), 1).reshape((GROUP, TN)).astype(ct.int8) - 8
        else:
            w = weights(W, k, column, GROUP, TN, TRANSPOSED)
        w = w.astype(X.dtype) * ct.load(scales, (k, column), (1, TN), padding_mode=ZERO)
        total = ct.mma(ct.load(X, (0, k), (TM, GROUP), padding_mode=ZERO), w, total)
    ct.store(out, (0, column), total.astype(out.dtype))


@ct.kernel
def paged(Q, K, V, table, lengths, out, scale, ROWS: Size, PAGE: Size, WIDTH: Size):
    """The queries of one group of heads, against the pages of one sequence."""
    head, sequence = ct.bid(0), ct.bid(1)
    length = ct.load(lengths, (sequence,), (1,)).item()
    q = ct.load(Q, (sequence, head, 0), (1, ROWS, WIDTH)).reshape((ROWS, WIDTH))
    top = ct.full((ROWS, 1), -math.inf, ct.float32)
    weight = ct.zeros((ROWS, 1), ct.float32)
    total = ct.zeros((ROWS, WIDTH), ct.float32)
    for i in range(ct.cdiv(length, PAGE)):
        page = ct.load(table, (sequence, i), (1, 1)).item()
        keys = ct.load(K, (page, 0, head, 0), (1, PAGE, 1, WIDTH)).reshape((PAGE, WIDTH))
        scores = ct.mma(q, keys.transpose(), ct.zeros((ROWS, PAGE), ct.float32)) * scale
        place = i * PAGE + ct.arange(PAGE, dtype=ct.int32)[None, :]
        scores = ct.where(place < length, scores, -math.inf)
        new_top = ct.maximum(top, ct.max(scores, 1, keepdims=True))
        p, fade = ct.exp2(scores - new_top), ct.exp2(top - new_top)
        values = ct.load(V, (page, 0, head, 0), (1, PAGE, 1, WIDTH)).reshape((PAGE, WIDTH))
        total = ct.mma(p.astype(V.dtype), values, total * fade)
        weight = weight * fade + ct.sum(p, 1, keepdims=True)
        top = new_top
    ct.store(out, (sequence, head, 0), (total / weight).astype(out.dtype)[None, :, :])
