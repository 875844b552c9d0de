"""cuTile's arithmetic, conversions, shapes, reductions and products."""

import operator
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from harness import poisoned
from numpy.testing import assert_allclose, assert_array_equal

NAN, INF = np.nan, np.inf


@pytest.fixture
def run(build):
    """Launches one block, with a fresh output after the inputs, and gives that."""

    def launch(name, shape, dtype, *inputs, then=()):
        out = poisoned(shape, dtype)
        build("cutile_values.py").entries[name](1, *inputs, out, *then)
        return out

    return launch


@pytest.mark.parametrize(("name", "dtype"), [("integers", np.int8), ("integers_u32", np.uint32)])
def test_integers_wrap_and_round_down(run, rng, name, dtype):
    a = rng.integers(-127, 128, 16).astype(dtype)
    b = rng.choice([-100, -7, -2, 1, 3, 50], 16).astype(dtype)
    ceiling = -(-a.astype(np.int64) // b)
    expected = [a + b, a * b, a // b, a % b, ceiling, a >> 2, ~a, a < b, np.maximum(a, b)]
    assert_array_equal(run(name, (9, 16), np.int64, a, b), expected)


def test_floats_follow_python_and_skip_nan(run):
    a = np.float32([7.5, -7.5, 7.5, -0.5, NAN, 1, 0, 0.25])
    b = np.float32([2, 2, -2, -3, 1, NAN, 4, 0.25])
    expected = [a // b, a % b, np.fmin(a, b), np.maximum(a, b), a != b, a != a, a != 0, a * a]
    assert_array_equal(run("floats", (8, 8), np.float32, a, b), expected)


@pytest.mark.parametrize(("name", "dtype"), [("functions", "f4"), ("functions_f64", "f8")])
def test_mathematical_functions(run, rng, name, dtype):
    x = rng.uniform(0.1, 9, 16).astype(dtype)
    a = x.astype(np.float64)
    expected = [np.exp(a), np.exp2(a), np.log(a), np.log2(a), a**0.5, a**-0.5, a // 1, -(-a // 1)]
    expected += [f(a) for f in (np.sin, np.cos, np.tan, np.sinh, np.cosh, np.tanh)]
    expected += [np.arctan2(a, -0.1), a**a]
    assert_allclose(run(name, (16, 16), dtype, x), expected, rtol=16 * np.finfo(dtype).eps)


def neighbours(exact):
    """The float32 below, above, and towards zero from an exact number."""
    near = np.float32(exact)
    below = near if Fraction(float(near)) <= exact else np.nextafter(near, np.float32(-INF))
    above = near if Fraction(float(near)) >= exact else np.nextafter(near, np.float32(INF))
    return below, above, min(below, above, key=abs)


def test_rounding_modes(run, rng):
    a, b = rng.standard_normal(16, np.float32), rng.standard_normal(16, np.float32) / 100
    out = run("rounded", (10, 16), np.float32, a, b)
    for i, operation in enumerate([operator.add, operator.mul, operator.truediv]):
        exact = map(operation, map(Fraction, a.tolist()), map(Fraction, b.tolist()))
        assert_array_equal(out[3 * i : 3 * i + 3].T, list(map(neighbours, exact)))
    assert_array_equal(out[9].view(np.uint32), a.view(np.uint32) & 0xFFFF0000)


def test_a_product_and_a_sum_round_once(run):
    x = np.float32([1 + 2**-12, 3, 1 + 2**-11, 2])
    assert_array_equal(run("fused", (3, 2), np.float32, x), [[2**-24, 7], [-(2**-24), -7], [0, 0]])


def test_loose_constants_keep_their_precision(run):
    expected = [0.1, 1e300, 2**0.5, -3, 44, float(np.float16(3) * np.float16(0.1)), 1, -1]
    assert_array_equal(run("loose", 8, np.float64), expected)


def test_narrow_floats_round_to_nearest_even(run, rng):
    x = np.float32([0.25, 0.75, 2.5, -5, 1.0625, 1.125, 0.001, 0, *rng.uniform(-6, 6, 8)])
    dtypes = [np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2]
    expected = [x.astype(dtype).astype("f4") for dtype in [*dtypes, ml_dtypes.float4_e2m1fn]]
    assert_array_equal(run("narrowed", (5, 16), np.float32, x), expected)


@pytest.mark.parametrize(("name", "dtype"), [("half", np.float16), ("bfloat", ml_dtypes.bfloat16)])
def test_arithmetic_on_16_bits_rounds_each_step(run, rng, name, dtype):
    special = [0, -0.0, 1, np.inf, -np.inf, np.nan, 3e-6, -7]
    pairs = np.reshape(np.meshgrid(special, special), (2, -1))
    a, b = np.concatenate([pairs, rng.uniform(-90, 90, (2, 960))], 1).astype(dtype)
    with np.errstate(all="ignore"):
        expected = [a + b, a - b, a * b, a / b, -a, dtype(0.3) * a, a - b[1], a * dtype(2) + b]
    expected, found = np.float32(expected), run(f"{name}_arithmetic", (8, 1024), np.float32, a, b)
    assert_array_equal(found, expected)
    assert_array_equal(np.signbit(found[found == 0]), np.signbit(expected[found == 0]))


def test_division_at_the_ends_of_int32(run):
    ends = np.int32([-(2**31), -7, -1, 0, 1, 2, 14, 2**31 - 1])
    a, b = np.reshape(np.meshgrid(ends, ends), (2, -1))
    with np.errstate(all="ignore"):  # NumPy too gives zero for a divisor of zero
        assert_array_equal(run("quotients", (2, 64), np.int32, a, b), [a // b, a % b])


def test_packing_is_little_endian(run, rng):
    x = rng.standard_normal((2, 4), np.float32)
    octets, words = poisoned(32, np.uint8), poisoned(4, np.int64)
    nibbles = run("packed", 64, np.float32, x, octets, words)
    data = x.ravel().view(np.uint8)
    assert_array_equal(octets, data)
    assert_array_equal(words, data.view(np.int64))
    halves = np.stack([data & 15, data >> 4], 1).ravel()
    assert_array_equal(nibbles, halves.view(ml_dtypes.float4_e2m1fn).astype("f4"))


def test_parts_of_tiles(run):
    a = np.arange(16, dtype=np.int32).reshape(4, 4)
    inserted = a.copy()
    inserted[:2, 2:] = a[2:, :2]
    literal = [1, 1, 3, 1, 5, 6, 1, -1] * 2
    expected = [inserted.ravel(), np.roll(a, 2, 1).ravel(), literal, 12 - 2 * np.arange(16)]
    assert_array_equal(run("shaped", (4, 16), np.int32, a, then=[1]), expected)


def test_positions_of_extremes_with_ties_and_nan(run):
    x = np.float32(
        [[1, 5, 5, 0, 0, 2, 5, 3], [NAN, 1, -4, NAN, 9, 9, -4, 0], [NAN] * 8, [-INF] * 8]
    )
    expected = [[1, 4, 0, 0], [3, 2, 0, 0], [1, 0, 0, 0], [24] * 4]
    expected += [[5, 9, NAN, -INF], [0, NAN, NAN, -INF]]
    assert_array_equal(run("extremes", (6, 4), np.float32, x), expected)


def test_custom_reductions_and_scans(run, rng):
    a = rng.integers(-9, 9, (4, 16)).astype(np.int32)
    recurrence = a.copy()
    for k in range(1, 16):
        recurrence[:, k] += recurrence[:, k - 1] * (a[:, k] % 3)
    expected = [recurrence, np.broadcast_to(np.bitwise_xor.reduce(a), a.shape)]
    expected += [a[:, ::-1].cumsum(1)[:, ::-1], a.cumprod(0), (a > 0).cumsum(1)]
    assert_array_equal(run("combined", (5, 64), np.int32, a).reshape(5, 4, 16), expected)


@pytest.mark.parametrize(
    ("name", "dtypes", "limit"),
    [
        ("product_i8", [np.int8, np.uint8, np.int32], 128),
        ("product_f8", [ml_dtypes.float8_e4m3fn] * 2 + [np.float32], 8),
        ("product_f64", [np.float64] * 3, 10**6),
    ],
)
def test_batched_products(run, rng, name, dtypes, limit):
    a, b = rng.integers(-limit, limit, (2, 16, 32)), rng.integers(0, 2 * limit, (32, 8))
    out = run(name, (2, 16, 8), dtypes[2], a.astype(dtypes[0]), b.astype(dtypes[1]))
    assert_array_equal(out, a @ b + 1)


def test_scaled_product(run, rng):
    x = rng.choice(np.float32([-6, -1.5, 0, 0.5, 3, 4]), (16, 64))
    scales = 2.0 ** rng.integers(-1, 2, (16, 2))
    out = run("scaled", (16, 16), np.float32, x, scales.astype(ml_dtypes.float8_e8m0fnu))
    full = x * scales.repeat(32, 1)
    assert_array_equal(out, full @ full.T)
