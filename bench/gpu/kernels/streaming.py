"""Kernels that memory bounds, each with `load` and `store` or with `gather` and `scatter`."""

import math

import cuda.tile as ct

Size = ct.Constant[int]
Flag = ct.Constant[bool]
EPSILON = 1e-5


def indices(index, shape):
    last = index[-1] * shape[-1] + ct.arange(shape[-1], dtype=ct.int32)
    if len(shape) == 1:
        return last
    return index[0] * shape[0] + ct.arange(shape[0], dtype=ct.int32)[:, None], last[None, :]


def read(array, index, shape, gather, lowest=False):
    if gather:
        return ct.gather(array, indices(index, shape), padding_value=-math.inf if lowest else 0)
    mode = ct.PaddingMode.NEG_INF if lowest else ct.PaddingMode.ZERO
    return ct.load(array, index, shape, padding_mode=mode)


def write(array, index, tile, gather):
    if gather:
        ct.scatter(array, indices(index, tile.shape), tile.astype(array.dtype))
    else:
        ct.store(array, index, tile.astype(array.dtype))


@ct.kernel
def add(x, y, out, TILE: Size, GATHER: Flag):
    index = (ct.bid(0),)
    write(out, index, read(x, index, (TILE,), GATHER) + read(y, index, (TILE,), GATHER), GATHER)


@ct.kernel
def transpose(x, out, ROWS: Size, COLUMNS: Size, GATHER: Flag):
    i, j = ct.bid(0), ct.bid(1)
    write(out, (j, i), read(x, (i, j), (ROWS, COLUMNS), GATHER).transpose(), GATHER)


@ct.kernel
def softmax(x, out, WIDTH: Size, GATHER: Flag):
    index = (ct.bid(0), 0)
    row = read(x, index, (1, WIDTH), GATHER, lowest=True).astype(ct.float32)
    weights = ct.exp(row - ct.max(row))
    write(out, index, weights * (1 / ct.sum(weights)), GATHER)


@ct.kernel
def layer_norm(x, weight, bias, out, WIDTH: Size, GATHER: Flag):
    index, count = (ct.bid(0), 0), x.shape[1]
    row = read(x, index, (1, WIDTH), GATHER).astype(ct.float32)
    centred = ct.where(ct.arange(WIDTH, dtype=ct.int32) < count, row - ct.sum(row) / count, 0)
    scaled = centred * ct.rsqrt(ct.sum(centred * centred) / count + EPSILON)
    shifted = scaled * read(weight, (0,), (WIDTH,), GATHER) + read(bias, (0,), (WIDTH,), GATHER)
    write(out, index, shifted, GATHER)


@ct.kernel
def rms_norm(x, weight, out, WIDTH: Size, GATHER: Flag):
    index = (ct.bid(0), 0)
    row = read(x, index, (1, WIDTH), GATHER).astype(ct.float32)
    scaled = row * ct.rsqrt(ct.sum(row * row) / x.shape[1] + EPSILON)
    write(out, index, scaled * read(weight, (0,), (WIDTH,), GATHER), GATHER)


@ct.kernel
def touch(x):
    ct.store(x, (0,), ct.zeros((1,), ct.float32))
