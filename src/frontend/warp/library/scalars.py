"""Warp's functions of scalars.

The compiler reads these files; Python never does. They are kernel code with looser rules: a literal
takes the type of what it meets, lists and comprehensions work, and a loop is unrolled unless one of
its bounds has a dtype. A parameter annotated `Any` may also be a compile-time value.
"""

from typing import Any

import warp as wp


def _total(terms: Any) -> Any:
    result = terms[0]
    for term in terms[1:]:
        result = result + term
    return result


def _each(function: Any, x: Any) -> Any:
    """`function` of a scalar, or of each component."""
    if wp._is(x, wp.Scalar):
        return function(x)
    return type(x)(*[function(component) for component in wp._components(x)])


def _fold(function: Any, values: Any) -> Any:
    result = values[0]
    for value in values[1:]:
        result = function(result, value)
    return result


def _any(function: Any, x: Any) -> bool:
    values = [x] if wp._is(x, wp.Scalar) else wp._components(x)
    return _fold(wp.bit_or, [function(value) for value in values])


@wp.func
def min(a: Any, b: Any = None) -> Any:
    return _fold(wp._min, [*a]) if b is None else wp._min(a, b)


@wp.func
def max(a: Any, b: Any = None) -> Any:
    return _fold(wp._max, [*a]) if b is None else wp._max(a, b)


@wp.func
def clamp(x: wp.Scalar, low: wp.Scalar, high: wp.Scalar) -> Any:
    return wp._min(high, wp._max(low, x))  # in this order, `x` keeps its gradient at a bound


@wp.func
def sign(x: Any) -> Any:
    return _each(lambda value: wp.where(value < 0, type(value)(-1), 1), x)


@wp.func
def step(x: wp.Scalar) -> Any:
    return type(x)(x < 0)


@wp.func
def nonzero(x: wp.Scalar) -> Any:
    return type(x)(x != 0)


@wp.func
def frac(x: wp.Float) -> Any:
    return x - wp.trunc(x)


@wp.func
def asin(x: wp.Float) -> Any:
    return wp._asin(clamp(x, type(x)(-1), type(x)(1)))


@wp.func
def acos(x: wp.Float) -> Any:
    return wp._acos(clamp(x, type(x)(-1), type(x)(1)))


def _arc_slope(x: Any) -> Any:
    """That of asin, but zero from the ends of its domain on."""
    rest = 1 - x * x
    return wp.where(rest > 0, 1 / wp.sqrt(rest), 0)


@wp.func_grad(asin)
def _asin_gradient(x: wp.Float, adjoint: Any) -> None:
    wp.adjoint[x] += adjoint * _arc_slope(x)


@wp.func_grad(acos)
def _acos_gradient(x: wp.Float, adjoint: Any) -> None:
    wp.adjoint[x] -= adjoint * _arc_slope(x)


@wp.func
def _root(x: wp.Float) -> Any:
    """The square root of a sum of squares, whose gradient at zero is zero."""
    return wp.sqrt(x)


@wp.func_grad(_root)
def _root_gradient(x: wp.Float, adjoint: Any) -> None:
    wp.adjoint[x] += wp.where(x > 0, adjoint * 0.5 / wp.sqrt(x), 0)


@wp.func
def degrees(x: wp.Float) -> Any:
    return x * (180 / wp.pi)


@wp.func
def radians(x: wp.Float) -> Any:
    return x * (wp.pi / 180)


@wp.func
def isnan(a: Any) -> bool:
    return _any(lambda x: x != x, a)


@wp.func
def isinf(a: Any) -> bool:
    return _any(lambda x: wp._is(x, wp.Float) and wp.abs(x) == wp.inf, a)


@wp.func
def isfinite(a: Any) -> bool:
    return not (isnan(a) | isinf(a))


@wp.func
def lerp(a: Any, b: Any, t: wp.Float) -> Any:
    return a * (1 - t) + b * t


@wp.func
def smoothstep(a: wp.Float, b: wp.Float, x: wp.Float) -> Any:
    t = clamp((x - a) / (b - a), type(x)(0), type(x)(1))
    return t * t * (3 - 2 * t)


def _inverse_erf(value: Any, rest: Any) -> Any:
    """For a float64 `value` in [0, 1], where `rest` is 1 - `value` without its rounding error."""
    # Winitzki's approximation, and then Halley's method.
    w = -wp.log(rest * (1 + value))
    t = 2 / (wp.pi * 0.147) - w / 2
    x = wp.sqrt(wp._max(wp.sqrt(t * t + w / 0.147) - t, 0))
    for _ in range(wp.int32(4)):
        miss = wp.where(value < 0.5, wp.erf(x) - value, rest - wp.erfc(x))
        halley = x - miss / (2 / wp.pi**0.5 * wp.exp(-x * x) + x * miss)
        # Where erfc underflows, its asymptotic series is solved instead.
        r = 0.5 / (x * x)
        series = 1 - r * (1 - 3 * r * (1 - 5 * r * (1 - 7 * r * (1 - 9 * r))))
        tail = wp.sqrt(wp.log(series / (x * wp.pi**0.5)) - wp.log(rest))
        x = wp.where(x > 25, tail, halley)
    return wp.where(rest == 0, wp.inf, wp.where(rest > 0, x, wp.nan))


def _inverse_erf_slope(result: Any) -> Any:
    return wp.pi**0.5 / 2 * wp.exp(result * result)


@wp.func
def erfinv(x: wp.Float) -> Any:
    size = wp.abs(wp.float64(x))
    return wp.copysign(type(x)(_inverse_erf(size, 1 - size)), x)


@wp.func
def erfcinv(x: wp.Float) -> Any:
    wide = wp.float64(x)
    return type(x)(sign(1 - wide) * _inverse_erf(wp.abs(1 - wide), wp._min(wide, 2 - wide)))


@wp.func_grad(erfinv)
def _erfinv_gradient(x: wp.Float, adjoint: Any) -> None:
    wp.adjoint[x] += adjoint * _inverse_erf_slope(erfinv(x))


@wp.func_grad(erfcinv)
def _erfcinv_gradient(x: wp.Float, adjoint: Any) -> None:
    wp.adjoint[x] -= adjoint * _inverse_erf_slope(erfcinv(x))


@wp.func
def div_approx(a: Any, b: Any) -> Any:
    return a / b


@wp.func
def value(x: wp.Float) -> Any:
    return x


@wp.func
def bit_count(x: wp.Int) -> int:
    """Sums of neighbouring bits, then of pairs and of nibbles; a product adds up the bytes."""
    unsigned = {wp.int8: wp.uint8, wp.int16: wp.uint16, wp.int32: wp.uint32, wp.int64: wp.uint64}
    word = unsigned.get(type(x), type(x))(x)
    bits = 64 if type(word) is wp.uint64 else 32
    word = word if bits == 64 else wp.uint32(word)
    ones = (1 << bits) - 1
    word = word - ((word >> 1) & ones // 3)
    word = (word & ones // 5) + ((word >> 2) & ones // 5)
    word = (word + (word >> 4)) & ones // 17
    return wp.int32((word * (ones // 255)) >> (bits - 8))


@wp.func
def copy(a: Any) -> Any:
    return a


@wp.func
def _reversed_range(start: int, stop: int, step: int) -> Any:
    trips = wp._max((stop - start + step - sign(step)) / step, 0)
    return range(start + (trips - 1) * step, start - step, -step)


@wp.func
def lower_bound(arr: wp.array1d, arr_begin: int, arr_end: int, value: Any) -> int:
    """The first index whose element is not less than `value`, but at most the last."""
    first, last = arr_begin, arr_end - 1
    while first < last:
        middle = first + (last - first) / 2
        if arr[middle] < value:
            first = middle + 1
        else:
            last = middle
    return first


@wp.func
def lower_bound(arr: wp.array1d, value: Any) -> int:  # noqa: F811
    return lower_bound(arr, 0, arr.shape[0], value)
