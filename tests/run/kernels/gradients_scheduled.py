"""Gradients with schedules of their own that the random programs do not reach."""

import cuda.tile as ct
import torch
import warp as wp

ZERO = ct.PaddingMode.ZERO
Matrix = wp.array2d(dtype=wp.float64)

# tilec: product = product(*[float64[:, :]] * 3)
# tilec: kept = product(*[float64[:, :]] * 3).options(keep_grads=["c"])
# tilec: squared = squared(float64[:, :]).options(deterministic=True)
# tilec: gemm = gemm().options(tiled=True, block_dim=32, grid_rank=2)
# tilec: listed = listed(list[float64[:, :]], float64[:], float64[:, :], float16)
# tilec: log_sum = log_sum()
# tilec: two_passes = two_passes(*[float64[:, :]] * 4)
# tilec: by_columns = by_columns(*[float64[:, :]] * 4)
# tilec: normalised = normalised(*[float64[:, :]] * 4)
# tilec: running_mean = running_mean()
# tilec: pick = pick(float64[:, :], int32[:], *[float64[:, :]] * 2).options(deterministic=True)


@ct.kernel
def product(a, b, c):
    row, column = ct.bid(0), ct.bid(1)
    total = ct.zeros((16, 16), c.dtype)
    for k in range(ct.cdiv(a.shape[1], 8)):
        left = ct.load(a, (row, k), (16, 8), padding_mode=ZERO)
        total = ct.mma(left, ct.load(b, (k, column), (8, 16), padding_mode=ZERO), total)
    ct.store(c, (row, column), total)


def squared(x):
    out = torch.empty_like(x)
    ct.launch(torch.cuda.current_stream(), [ct.cdiv(x.shape[0], 16)] * 2, product, (x, x, out))
    return out


@wp.kernel
def gemm(a: Matrix, b: Matrix, c: Matrix):
    row, column = wp.tid()
    total = wp.tile_zeros(shape=(16, 16), dtype=wp.float64)
    for k in range((a.shape[1] + 7) // 8):
        left = wp.tile_load(a, shape=(16, 8), offset=(row * 16, k * 8))
        wp.tile_matmul(left, wp.tile_load(b, shape=(8, 16), offset=(k * 8, column * 16)), total)
    wp.tile_store(c, total, offset=(row * 16, column * 16))


@ct.kernel
def listed(xs, weights, out, gain):
    row = ct.load(xs[0], (ct.bid(0), 0), (1, 128), padding_mode=ZERO)
    ct.store(out, (ct.bid(0), 0), row * gain * ct.load(weights, 0, 128, padding_mode=ZERO))


@wp.kernel
def log_sum(x: Matrix, out: Matrix):
    """The second result is not the same under another maximum, and ties decide its slope."""
    row = wp.tid()
    top, total = x[row, 0], wp.float64(1.0)
    for i in range(1, x.shape[1]):
        higher = wp.max(top, x[row, i])
        total = total * wp.exp(top - higher) + wp.exp(x[row, i] - higher)
        top = higher
    out[row, 0] = top + wp.log(total)
    out[row, 1] = top


def rows_of(array, index):
    return ct.load(array, (index, 0), (16, 16), padding_mode=ZERO)


@ct.kernel
def two_passes(q, k, v, out):
    """Attention that finds its maximum first."""
    queries, steps = rows_of(q, ct.bid(0)), ct.cdiv(k.shape[0], 16)
    top, weight = ct.zeros((16, 1), q.dtype), ct.zeros((16, 1), q.dtype)
    for j in range(steps):
        top = ct.maximum(top, ct.max(queries @ rows_of(k, j).transpose(), 1, keepdims=True))
    total = ct.zeros((16, 16), q.dtype)
    for j in range(steps):
        shares = ct.exp(queries @ rows_of(k, j).transpose() - top)
        weight += ct.sum(shares, 1, keepdims=True)
        total += shares @ rows_of(v, j)
    ct.store(out, (ct.bid(0), 0), total / weight)


@ct.kernel
def by_columns(q, k, v, out):
    """Attention with a column for each query, no maximum, and a counter that goes down."""
    queries, j = rows_of(q, ct.bid(0)).transpose(), ct.cdiv(k.shape[0], 16) - 1
    weight, total = ct.zeros((1, 16), q.dtype), ct.zeros((16, 16), q.dtype)
    for _ in range(0, k.shape[0], 16):
        shares = ct.exp(rows_of(k, j) @ queries)
        weight += ct.sum(shares, 0, keepdims=True)
        total = ct.mma(rows_of(v, j).transpose(), shares, total)
        j += -1
    ct.store(out, (ct.bid(0), 0), (total / weight).transpose())


@ct.kernel
def normalised(q, k, v, out):
    """Attention that divides in every trip."""
    queries, mean = rows_of(q, ct.bid(0)), ct.zeros((16, 16), q.dtype)
    top, weight = ct.zeros((16, 1), q.dtype), ct.zeros((16, 1), q.dtype)
    for j in range(ct.cdiv(k.shape[0], 16)):
        scores = queries @ rows_of(k, j).transpose()
        higher = ct.maximum(top, ct.max(scores, 1, keepdims=True))
        shares, faded = ct.exp(scores - higher), weight * ct.exp(top - higher)
        top, weight = higher, faded + ct.sum(shares, 1, keepdims=True)
        mean = ct.mma(shares / weight, rows_of(v, j), mean * (faded / weight))
    ct.store(out, (ct.bid(0), 0), mean)


@wp.kernel
def running_mean(x: Matrix, w: Matrix, out: Matrix):
    """The weights have either sign, so the second result is no sum in other units."""
    row = wp.tid()
    mean, weight, peak = x[row, 0], w[row, 0], x[row, 0]
    for i in range(1, x.shape[1]):
        heavier = weight + w[row, i]
        mean = (mean * weight + w[row, i] * x[row, i]) / heavier
        weight = heavier
    out[row, 0] = mean
    weight = w[row, 0]
    for i in range(1, x.shape[1]):
        heavier = weight + w[row, i]
        peak = wp.max(peak * weight / heavier, x[row, i] / heavier)
        weight = heavier
    out[row, 1] = peak


@ct.kernel
def pick(table, rows, shuffled, out):
    """Rows repeat within a tile, and so do single elements."""
    chosen = ct.load(rows, ct.bid(0), 8)[:, None]
    columns = ct.arange(4, dtype=ct.int32)
    found = ct.gather(table, (chosen, columns)) * ct.gather(
        shuffled, (chosen % 2, chosen * columns % 3)
    )
    ct.store(out, (ct.bid(0), 0), found)
