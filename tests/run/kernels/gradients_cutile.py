"""cuTile kernels for the gradient tests. Most take matrices x and y to out, 4 rows a block."""

import cuda.tile as ct

ZERO = ct.PaddingMode.ZERO


def rows(array):
    return ct.load(array, (ct.bid(0), 0), (4, 8), padding_mode=ZERO)


def pointwise(function):
    @ct.kernel
    def kernel(x, y, out):
        ct.store(out, (ct.bid(0), 0), function(rows(x), rows(y)))

    return kernel


def arithmetic(a, b):
    return (a + b) * a - a / (b * b + 1) + abs(-a) + a % (b * b + 0.3) + ct.floor(3 * a) * b


def extremes(a, b):
    return ct.minimum(a, b) * ct.maximum(a, 0.2) + ct.where(a > b, a * b, b)


def powers(a, b):
    positive = a * a + 0.5
    logs = ct.log(positive) * ct.log2(positive + b * b)
    return positive**b + ct.exp(a) * ct.exp2(b) + logs + ct.sqrt(positive) * b + ct.rsqrt(positive)


def angles(a, b):
    circular = ct.sin(a) * ct.cos(b) + ct.tan(a / 4) + ct.atan2(a, b)
    return circular + ct.sinh(a) * ct.cosh(b) + ct.tanh(a * b)


def unused_singularities(a, b):
    """Padded elements, and the arm not chosen, are infinite or NaN."""
    scale = ct.sum(ct.where(a > 99, a / 0.0, b))
    return ct.log(a * a) * scale + ct.where(a > 0, ct.sqrt(a) * scale, b) + scale / (b * b) * 1e-3


def reductions(a, b):
    spread = ct.max(a, axis=1, keepdims=True) - ct.min(b, axis=0, keepdims=True)
    return spread * ct.sum(a * b) + ct.prod(a + 1, axis=1, keepdims=True)


def scans(a, b):
    sums = ct.cumsum(a, axis=1) * ct.cumsum(b, axis=0, reverse=True)
    return sums + ct.cumprod(a, axis=1) + ct.cumprod(b, axis=0, reverse=True)


def shapes(a, b):
    left, right = ct.extract(a, (0, 0), (4, 4)), ct.extract(b, (0, 1), (4, 4))
    cube = ct.permute(a.reshape((2, 4, 4)), (1, 2, 0)).reshape((4, 8))
    corner = ct.extract(a, (1, 3), (1, 1)).item()
    return ct.cat((right.transpose(), left * right), 1) * cube + corner


def products(a, b):
    batched = ct.matmul(a.reshape((2, 4, 4)), b.reshape((2, 4, 4))).reshape((4, 8))
    return ct.mma(a @ b.transpose(), a, batched)


def branches(a, b):
    if ct.sum(a) > 0:
        b = a * b
        if ct.bid(0) == 1:
            return ct.sin(b)
    elif ct.bid(0) % 2 == 0:
        a = ct.exp(a)
    return a * b


# tilec: arithmetic = pointwise(arithmetic)(*[float64[:, :]] * 3)
# tilec: extremes = pointwise(extremes)(*[float64[:, :]] * 3)
# tilec: powers = pointwise(powers)(*[float64[:, :]] * 3)
# tilec: angles = pointwise(angles)(*[float64[:, :]] * 3)
# tilec: unused_singularities = pointwise(unused_singularities)(*[float64[:, :]] * 3)
# tilec: reductions = pointwise(reductions)(*[float64[:, :]] * 3)
# tilec: scans = pointwise(scans)(*[float64[:, :]] * 3)
# tilec: shapes = pointwise(shapes)(*[float64[:, :]] * 3)
# tilec: products = pointwise(products)(*[float64[:, :]] * 3)
# tilec: branches = pointwise(branches)(*[float64[:, :]] * 3)


# tilec: recurrence = recurrence(*[float64[:, :]] * 3, start=int32, stop=int32, step=int32)
@ct.kernel
def recurrence(x, y, out, start, stop, step):
    a, b = rows(x), rows(y)
    speed = a * 0.0
    for t in range(start, stop, step):
        speed = speed + 0.01 * (ct.cos(b + t) - ct.sin(a))
        a = a + 0.01 * speed
    ct.store(out, (ct.bid(0), 0), a)


# tilec: nested = nested(*[float64[:, :]] * 3, n=int32)
@ct.kernel
def nested(x, y, out, n):
    a, b = rows(x), rows(y)
    i = 0
    while i < n:
        for _ in range(i % 3):
            a, b = ct.tanh(b + a), a * 0.9
        if i % 4 == 1:
            b = b * ct.cos(a)
        i += 1
    ct.store(out, (ct.bid(0), 0), a * b)


# tilec: history = history(x=float64[:, :], states=float64[:, :])
@ct.kernel
def history(x, states):
    """Each row of states comes from the one before it."""
    for t in range(states.shape[0] - 1):
        state = ct.load(states, (t, ct.bid(0)), (1, 8), padding_mode=ZERO)
        push = ct.load(x, (t, ct.bid(0)), (1, 8), padding_mode=ZERO)
        ct.store(states, (t + 1, ct.bid(0)), ct.sin(state * push))


# tilec: shuffle = shuffle(x=float64[:], order=int32[:], out=float64[:], totals=float64[:])
@ct.kernel
def shuffle(x, order, out, totals):
    own = ct.bid(0) * 8 + ct.arange(8, dtype=ct.int32)
    picks = ct.gather(order, own, padding_value=-1)
    values = ct.gather(x, picks, mask=picks % 5 != 0, padding_value=ct.load(x, 0, ()))
    ct.scatter(out, own, values * values, mask=own % 7 != 0)
    ct.atomic_add(totals, picks % 3, values * ct.gather(x, own))


# tilec: in_place = in_place(x=float64[:, :], y=float64[:, :], out=float64[:, :])
@ct.kernel
def in_place(x, y, out):
    """Overwrites x, but needs none of its old values; and reads back what it wrote to out."""
    ct.store(x, (ct.bid(0), 0), 3 * rows(x) + rows(y))
    ct.store(out, (ct.bid(0), 0), rows(x) * rows(y))
    ct.store(out, (ct.bid(0), 0), ct.sin(rows(out)))


# tilec: chosen = chosen(*[float64[:, :]] * 3)
@ct.kernel
def chosen(x, y, out):
    source = x if ct.bid(0) == 1 else y
    part = rows(source.slice(1, 1, 5))
    ct.store(out, (ct.bid(0), 0), part * part)


# tilec: listed = listed(xs=list[float64[:, :]], out=float64[:, :])
@ct.kernel
def listed(xs, out):
    product = ct.ones((4, 8), ct.float64)
    for i in range(len(xs)):
        product = product * rows(xs[i])
    ct.store(out, (ct.bid(0), 0), product)


# tilec: scaled = scaled(*[float64[:, :]] * 3, s=float64).options(wrt=["y", "s"])
@ct.kernel
def scaled(x, y, out, s):
    ct.store(out, (ct.bid(0), 0), rows(x) * rows(y) * s * s)


# tilec: layer_norm = layer_norm(x=float32[:, :], w=float32[:], b=float32[:], out=float32[:, :])
@ct.kernel
def layer_norm(x, w, b, out):
    row, width = ct.bid(0), x.shape[1]
    tiles = ct.num_tiles(x, axis=1, shape=(1, 64))
    total = ct.zeros((1, 64), ct.float32)
    for j in range(tiles):
        total += ct.load(x, (row, j), (1, 64), padding_mode=ZERO)
    mean = ct.sum(total) / width
    total = ct.zeros((1, 64), ct.float32)
    for j in range(tiles):
        centred = ct.load(x, (row, j), (1, 64), padding_mode=ZERO) - mean
        total += ct.where(j * 64 + ct.arange(64, dtype=ct.int32) < width, centred * centred, 0)
    scale = ct.rsqrt(ct.sum(total) / width + 1e-5)
    for j in range(tiles):
        normal = (ct.load(x, (row, j), (1, 64), padding_mode=ZERO) - mean) * scale
        gain = ct.load(w, j, 64, padding_mode=ZERO)
        ct.store(out, (row, j), normal * gain + ct.load(b, j, 64, padding_mode=ZERO))


# tilec: diagonal = diagonal(x=float64[:, :], out=float64[:])
@ct.kernel
def diagonal(x, out):
    offsets = ct.arange(4, dtype=ct.int32) * (x.strides[0] + x.strides[1])
    ct.store(out, 0, x.get_raw_memory().load_offset(offsets))
