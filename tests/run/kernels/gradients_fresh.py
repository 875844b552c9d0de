"""Backward entries that set their gradients, and one in 16 bits that takes the tensor cores."""

import math

import cuda.tile as ct

ZERO = ct.PaddingMode.ZERO
BOTH = ["x", "by"]

# tilec: softmax = softmax(*[float64[:, :]] * 2).options(fresh_grads=["x"])
# tilec: wide = wide(*[float16[:, :]] * 2).options(fresh_grads=["x"])
# tilec: chunks = chunks(*[float64[:, :]] * 3).options(fresh_grads=["x", "y"])
# tilec: again = again(*[float64[:, :]] * 2, float64).options(wrt=BOTH, fresh_grads=BOTH)
# tilec: some = some(*[float64[:, :]] * 2).options(fresh_grads=["x"])
# tilec: entropy = entropy(float32[:, :], int64[:], float32[:]).options(fresh_grads=["x"])
# tilec: attend = attend(*[float16[:, :]] * 4).options(fresh_grads=["q", "k", "v"])


def row(array, index, width=8):
    return ct.load(array, index, (1, width), padding_mode=ZERO)


@ct.kernel
def softmax(x, out):
    scores = ct.load(x, (ct.bid(0), 0), (1, 8), padding_mode=ct.PaddingMode.NEG_INF)
    weights = ct.exp(scores - ct.max(scores))
    ct.store(out, (ct.bid(0), 0), weights / ct.sum(weights))


@ct.kernel
def wide(x, out):
    scores = ct.load(x, (ct.bid(0), 0), (1, 4096), padding_mode=ct.PaddingMode.NEG_INF)
    weights = ct.exp(scores.astype(ct.float32) - ct.max(scores.astype(ct.float32)))
    ct.store(out, (ct.bid(0), 0), (weights / ct.sum(weights)).astype(out.dtype))


@ct.kernel
def chunks(x, y, out):
    for j in range(out.shape[1] // 8):
        index = (ct.bid(0), j)
        ct.store(out, index, ct.sin(row(x, index)) * row(y, index))


@ct.kernel
def again(x, out, by):
    for j in range(3):
        ct.store(out, (ct.bid(0), j), ct.sin(row(x, (ct.bid(0), 0)) * by + j))


@ct.kernel
def some(x, out):
    if ct.bid(0) % 2 == 0:
        ct.store(out, (ct.bid(0), 0), ct.sin(row(x, (ct.bid(0), 0))))


@ct.kernel
def entropy(x, labels, loss):
    scores = ct.load(x, (ct.bid(0), 0), (1, 2048), padding_mode=ct.PaddingMode.NEG_INF)
    column = ct.arange(2048, dtype=ct.int32) + 5
    picked = ct.sum(ct.where(column == ct.load(labels, ct.bid(0), ()), scores, 0))
    top = ct.max(scores)
    weights = ct.exp(scores - top)
    ct.store(loss, ct.bid(0), top + ct.log(ct.sum(weights)) - picked)


@ct.kernel
def attend(q, k, v, out):
    rows = ct.load(q, (ct.bid(0), 0), (128, 64), padding_mode=ZERO)
    query = ct.bid(0) * 128 + ct.arange(128, dtype=ct.int32)[:, None]
    top, weight = ct.full((128, 1), -math.inf, ct.float32), ct.zeros((128, 1), ct.float32)
    total = ct.zeros((128, 64), ct.float32)
    for j in range(ct.bid(0) + 1):
        keys = ct.load(k, (j, 0), (128, 64), padding_mode=ZERO)
        scores = ct.mma(rows, keys.transpose(), ct.zeros((128, 128), ct.float32)) / 8
        scores = ct.where(j * 128 + ct.arange(128, dtype=ct.int32) <= query, scores, -math.inf)
        higher = ct.maximum(top, ct.max(scores, 1, keepdims=True))
        shares, fade, top = ct.exp(scores - higher), ct.exp(top - higher), higher
        weight = weight * fade + ct.sum(shares, 1, keepdims=True)
        values = ct.load(v, (j, 0), (128, 64), padding_mode=ZERO)
        total = ct.mma(shares.astype(v.dtype), values, total * fade)
    ct.store(out, (ct.bid(0), 0), (total / weight).astype(out.dtype))
