"""Forward kernels of a training step, as one would write them with no thought of their gradient."""

import math

import cuda.tile as ct

Size = ct.Constant[int]
ZERO = ct.PaddingMode.ZERO


@ct.kernel
def swiglu(gate, up, out, WIDTH: Size):
    index, shape = (ct.bid(1), ct.bid(0)), (1, WIDTH)
    g = ct.load(gate, index, shape, padding_mode=ZERO).astype(ct.float32)
    u = ct.load(up, index, shape, padding_mode=ZERO).astype(ct.float32)
    ct.store(out, index, (g / (1 + ct.exp(-g)) * u).astype(out.dtype))


@ct.kernel
def cross_entropy(logits, labels, loss, WIDTH: Size):
    row = ct.bid(0)
    label = ct.load(labels, row, ())
    top = ct.full((), -math.inf, ct.float32)
    total = ct.zeros((), ct.float32)
    picked = ct.zeros((), ct.float32)
    for step in range(ct.cdiv(logits.shape[1], WIDTH)):
        tile = ct.load(logits, (row, step), (1, WIDTH), padding_mode=ct.PaddingMode.NEG_INF)
        scores = tile.astype(ct.float32)
        higher = ct.maximum(top, ct.max(scores))
        total = total * ct.exp(top - higher) + ct.sum(ct.exp(scores - higher))
        top = higher
        column = step * WIDTH + ct.arange(WIDTH, dtype=ct.int32)
        picked += ct.sum(ct.where(column == label, scores, 0))
    ct.store(loss, row, top + ct.log(total) - picked)
