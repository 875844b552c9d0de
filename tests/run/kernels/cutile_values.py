import cuda.tile as ct
from cuda.tile import RoundingMode


def store_rows(out, rows):
    for i, row in ct.static_iter(enumerate(rows)):
        ct.store(out, (i, 0), row.astype(dtype=out.dtype).reshape((1, -1)))


# tilec: integers = integers(x=int8[:], y=int8[:], out=int64[:, :])
# tilec: integers_u32 = integers(x=uint32[:], y=uint32[:], out=int64[:, :])
@ct.kernel
def integers(x, y, out):
    a, b = ct.load(x, 0, 16), ct.load(y, 0, 16)
    store_rows(out, (a + b, a * b, *divmod(a, b), ct.cdiv(a, b), a >> 2, ~a, a < b, max(a, b)))


# tilec: floats = floats(x=float32[:], y=float32[:], out=float32[:, :])
@ct.kernel
def floats(x, y, out):
    a, b = ct.load(x, 0, 8), ct.load(y, 0, 8)
    extremes = (ct.minimum(a, b), ct.maximum(a, b, propagate_nan=True))
    store_rows(out, (a // b, a % b, *extremes, a != b, ct.isnan(a), a.astype(ct.bool_), a**2))


# tilec: functions = functions(x=float32[:], out=float32[:, :])
# tilec: functions_f64 = functions(x=float64[:], out=float64[:, :])
@ct.kernel
def functions(x, out):
    a = ct.load(x, 0, 16)
    growth = (ct.exp, ct.exp2, ct.log, ct.log2, ct.sqrt, ct.rsqrt, ct.floor, ct.ceil)
    angles = (ct.sin, ct.cos, ct.tan, ct.sinh, ct.cosh, ct.tanh)
    store_rows(
        out, (*tuple(f(a) for f in ct.static_iter(growth + angles)), ct.atan2(a, -0.1), a**a)
    )


# tilec: rounded = rounded(x=float32[:], y=float32[:], out=float32[:, :])
@ct.kernel
def rounded(x, y, out):
    a, b = ct.load(x, 0, 16), ct.load(y, 0, 16)
    modes = (RoundingMode.RM, RoundingMode.RP, RoundingMode.RZ)
    rows = tuple(
        operation(a, b, rounding_mode=mode)
        for operation in ct.static_iter((ct.add, ct.mul, ct.truediv))
        for mode in ct.static_iter(modes)
    )
    store_rows(out, (*rows, a.astype(ct.bfloat16, rounding_mode=RoundingMode.RZ)))


# tilec: fused = fused(x=float32[:], out=float32[:, :])
@ct.kernel
def fused(x, out):
    a, b = ct.load(x, 0, 2), ct.load(x, 1, 2)
    flushed = ct.mul(a, 1e-39, flush_to_zero=True)
    store_rows(out, (a * a - b, b - a * a, flushed))


# tilec: loose = loose(out=float64[:])
@ct.kernel
def loose(out):
    half = ct.full((), 3, ct.float16)
    dtypes = ((half * 0.1).dtype, (ct.int64(1) + half).dtype)
    ct.static_assert(dtypes == (ct.float16, ct.float16))
    values = (0.1, 1e300, ct.sqrt(2), ct.cdiv(7, -2), ct.int8(300), half * 0.1, half or 5)
    for i, value in ct.static_iter(enumerate(values)):
        ct.scatter(out, i, value)
    ct.scatter(out, 7, ct.full((), -1, ct.float16) ** (ct.bid(0) + 2049))


# tilec: narrowed = narrowed(x=float32[:], out=float32[:, :])
@ct.kernel
def narrowed(x, out):
    a = ct.load(x, 0, 16)
    dtypes = (ct.float16, ct.bfloat16, ct.float8_e4m3fn, ct.float8_e5m2, ct.float4_e2m1fn)
    store_rows(out, tuple(a.astype(dtype) for dtype in ct.static_iter(dtypes)))


# tilec: half_arithmetic = arithmetic16(float16[:], float16[:], float32[:, :])
# tilec: bfloat_arithmetic = arithmetic16(bfloat16[:], bfloat16[:], float32[:, :])
@ct.kernel
def arithmetic16(x, y, out):
    a, b = ct.load(x, 0, 1024), ct.load(y, 0, 1024)
    store_rows(out, (a + b, a - b, a * b, a / b, -a, 0.3 * a, a - ct.load(y, 1, 1), a * 2 + b))


# tilec: quotients = quotients(int32[:], int32[:], int32[:, :])
@ct.kernel
def quotients(x, y, out):
    a, b = ct.load(x, 0, 64), ct.load(y, 0, 64)
    store_rows(out, (a // b, a % b))


# tilec: packed = packed(x=float32[:, :], octets=uint8[:], words=int64[:], nibbles=float32[:])
@ct.kernel
def packed(x, octets, words, nibbles):
    data = ct.pack_to_bytes(ct.load(x, (0, 0), (2, 4)))
    ct.store(words, 0, ct.unpack_from_bytes(data, ct.int64))
    small = ct.unpack_from_bytes(data, ct.float4_e2m1fn)
    ct.store(nibbles, 0, small.astype(ct.float32))
    ct.store(octets, 0, ct.pack_to_bytes(small))


# tilec: shaped = shaped(x=int32[:, :], out=int32[:, :], k=int32)
@ct.kernel
def shaped(x, out, k):
    a = ct.load(x, (0, 0), (4, 4))
    ct.static_assert(isinstance(a, ct.Tile) and not isinstance(a, (ct.Array, ct.DType)))
    corner = a.extract((k, 0), (2, 2))
    columns = ct.cat((a.extract((0, 1), (4, 2)), a.extract((0, 0), (4, 2))), 1)
    literal = ct.astile(((1, k, 3, 1), (5, 6, 1, -k)), dtype=ct.int32)
    counted = ct.arange(16, dtype=ct.int32, start=ct.assume_divisible_by(k * 12, 12), step=-2)
    store_rows(out, (a.insert((0, k), corner), columns, ct.cat((literal, literal), 0), counted))


# tilec: extremes = extremes(x=float32[:, :], out=float32[:, :])
@ct.kernel
def extremes(x, out):
    a = ct.load(x, (0, 0), (4, 8))
    positions = (ct.argmax(a, 1), ct.argmin(a, 1), ct.argmax(a, -1, propagate_nan=True))
    flat = ct.broadcast_to(ct.argmin(a, keepdims=True), (1, 4))
    store_rows(out, (*positions, flat, ct.max(a, 1), ct.min(a, 1, propagate_nan=True)))


def compose(scale, shift, next_scale, next_shift):
    return scale * next_scale, shift * next_scale + next_shift


# tilec: combined = combined(x=int32[:, :], out=int32[:, :])
@ct.kernel
def combined(x, out):
    a = ct.load(x, (0, 0), (4, 16))
    _, recurrence = ct.scan((a % 3, a), 1, compose, (1, 0))
    parity = ct.reduce(a, 0, lambda p, q: p ^ q, 0, keepdims=True)
    running = (ct.cumsum(a, 1, reverse=True), ct.cumprod(a, 0), ct.cumsum(a > 0, 1))
    store_rows(out, (recurrence, ct.broadcast_to(parity, a.shape), *running))


# tilec: product_i8 = product(x=int8[:, :, :], y=uint8[:, :], out=int32[:, :, :])
# tilec: product_f8 = product(x=float8_e4m3fn[:, :, :], y=float8_e4m3fn[:, :], out=float32[:, :, :])
# tilec: product_f64 = product(x=float64[:, :, :], y=float64[:, :], out=float64[:, :, :])
@ct.kernel
def product(x, y, out):
    a, b = ct.load(x, (0, 0, 0), (2, 16, 32)), ct.load(y, (0, 0), (32, 8))
    ct.store(out, (0, 0, 0), ct.mma(a, b, ct.ones((2, 16, 8), out.dtype)))


# tilec: scaled = scaled(x=float32[:, :], scales=float8_e8m0fnu[:, :], out=float32[:, :])
@ct.kernel
def scaled(x, scales, out):
    a = ct.load(x, (0, 0), (16, 64)).astype(ct.float4_e2m1fn)
    s = ct.load(scales, (0, 0), (16, 2))
    zero = ct.zeros((16, 16), ct.float32)
    ct.store(out, (0, 0), ct.mma_scaled(a, s, a.transpose(), s.transpose(), zero))
