"""The softmax of each row of a matrix, a row a block."""

import cuda.tile as ct


# tilec: rows = rows(x=float32[:, :], out=float32[:, :], WIDTH=4096).require("x.shape[1] <= WIDTH")
@ct.kernel
def rows(x, out, WIDTH: ct.Constant[int]):
    index = (ct.bid(0), 0)
    row = ct.load(x, index, (1, WIDTH), padding_mode=ct.PaddingMode.NEG_INF).astype(ct.float32)
    weights = ct.exp(row - ct.max(row, axis=1, keepdims=True))
    ct.store(out, index, (weights / ct.sum(weights, axis=1, keepdims=True)).astype(out.dtype))
