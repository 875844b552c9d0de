"""A dense layer and its activation in one kernel. tilec writes the gradient."""

import cuda.tile as ct
import torch

TILE = 32
ZERO = ct.PaddingMode.ZERO


@ct.kernel
def dense_tiles(x, weight, bias, out):
    row, column = ct.bid(0), ct.bid(1)
    total = ct.zeros((TILE, TILE), ct.float32)
    for k in range(ct.cdiv(x.shape[1], TILE)):
        inputs = ct.load(x, (row, k), (TILE, TILE), padding_mode=ZERO)
        weights = ct.load(weight, (k, column), (TILE, TILE), padding_mode=ZERO)
        total = ct.mma(inputs, weights, total)
    ct.store(out, (row, column), ct.tanh(total + ct.load(bias, column, TILE, padding_mode=ZERO)))


# tilec: dense = dense(x=float32[:, :], weight=float32[:, :], bias=float32[:])
def dense(x, weight, bias):
    out = x.new_empty((x.shape[0], weight.shape[1]))
    grid = (ct.cdiv(out.shape[0], TILE), ct.cdiv(out.shape[1], TILE))
    ct.launch(torch.cuda.current_stream(), grid, dense_tiles, (x, weight, bias, out))
    return out
