"""Flash attention: softmax(scale Q K^T) V, without ever storing the scores.

The arrays are [heads, sequence, D]. A block takes TM queries of one head, and walks the keys TN at
a time, keeping each query's largest score so far and the sum of its weights.
"""

import math

import cuda.tile as ct

Size = ct.Constant[int]
LOG2_E = 1 / math.log(2)

# tilec: full = attend(*[float16[:, :, 128]] * 4, float32, CAUSAL=False).require("scale > 0")
# tilec: causal = attend(*[float16[:, :, 128]] * 4, float32, CAUSAL=True).require("scale > 0")


def load_rows(array, head, index, rows, width):
    tile = ct.load(array, (head, index, 0), (1, rows, width), padding_mode=ct.PaddingMode.ZERO)
    return tile.reshape((rows, width))


@ct.kernel
def attend(
    Q, K, V, out, scale, CAUSAL: ct.Constant[bool], D: Size = 128, TM: Size = 128, TN: Size = 128
):
    block, head = ct.bid(0), ct.bid(1)
    q = load_rows(Q, head, block, TM, D)
    query = block * TM + ct.arange(TM, dtype=ct.int32)[:, None]
    top = ct.full((TM, 1), -math.inf, ct.float32)
    weight_sum = ct.zeros((TM, 1), ct.float32)
    total = ct.zeros((TM, D), ct.float32)
    scale_log2 = scale * LOG2_E

    keys = min(K.shape[1], (block + 1) * TM) if CAUSAL else K.shape[1]
    for step in range(ct.cdiv(keys, TN)):
        k = load_rows(K, head, step, TN, D)
        scores = ct.mma(q, k.transpose(), ct.zeros((TM, TN), ct.float32))
        key = step * TN + ct.arange(TN, dtype=ct.int32)[None, :]
        visible = key < K.shape[1]
        if CAUSAL:
            visible = visible & (key <= query)
        scores = ct.where(visible, scores, -math.inf)

        new_top = max(top, ct.max(scores, axis=1, keepdims=True) * scale_log2)
        weights = ct.exp2(scores * scale_log2 - new_top, flush_to_zero=True)
        fade = ct.exp2(top - new_top, flush_to_zero=True)
        top = new_top
        weight_sum = weight_sum * fade + ct.sum(weights, axis=1, keepdims=True)
        total = ct.mma(weights.astype(V.dtype), load_rows(V, head, step, TN, D), total * fade)

    ct.store(out, (head, block, 0), (total * (1 / weight_sum)).astype(out.dtype)[None])
