"""Python's builtins and `math`, for run-time numbers and for arrays.

Host code that calls `min` or `math.ceil` on a value that is no constant gets `min_` or `ceil_`.
"""

from typing import Any

import _tilec

Number = Any


def _is_array(x: Any) -> bool:
    return isinstance(x, _tilec.arrays.Array)


def _number(x: Any) -> Number:
    return x.item() if _is_array(x) else x


def int_(x: Any) -> int:
    return _tilec.to_int(_number(x))


def float_(x: Any) -> float:
    return _tilec.to_float(_number(x))


def bool_(x: Any) -> bool:
    return _tilec.truth(x)


def item(x: Number) -> Number:
    return x


def range_(first: Any, stop: Any = None, step: Any = 1) -> Any:
    start, end = (0, first) if stop is None else (first, stop)
    return _tilec.span(_tilec.integer(start), _tilec.integer(end), _tilec.integer(step))


def abs_(x: Any) -> Any:
    return x.abs() if _is_array(x) else _tilec.apply("abs", x)


def _extreme(name: str, values: tuple[Any, ...]) -> Number:
    given = tuple(values[0]) if len(values) == 1 else values
    best = _number(given[0])
    for each in given[1:]:
        value = _number(each)
        low, high = (best, value) if name == "min" else (value, best)
        if _tilec.known(high < low):
            best = value
        elif not _tilec.known(low <= high):
            best = _tilec.apply(name, best, value)
    return best


def min_(*values: Any) -> Number:
    return _extreme("min", values)


def max_(*values: Any) -> Number:
    return _extreme("max", values)


def all_(items: Any) -> bool:
    holds = True
    for each in items:
        holds = holds & _tilec.truth(each)
    return holds


def any_(items: Any) -> bool:
    return not all_([not each for each in items])


def cdiv_(a: int, b: int) -> int:
    return (a + b - 1) // b if _tilec.known(b > 0) else -(-a // b)


def bit_length(x: int) -> int:
    size = abs(x)
    guess = int(_tilec.apply("log2", float(max(size, 1)))) + 1  # rounding may make it one too many
    return _tilec.choose(size >> (guess - 1) == 0, guess - 1, guess)


def next_power_of_2(n: int) -> int:
    return 1 << (max(n, 1) - 1).bit_length()


def _rounding(name: str) -> Any:
    def rounded(x: Any) -> int:
        value = _number(x)
        return _tilec.to_int(_tilec.apply(name, value) if isinstance(value, float) else value)

    return rounded


ceil_ = _rounding("ceil")
floor_ = _rounding("floor")
round_ = _rounding("rint")
trunc_ = int_


def _real(name: str, least: float | None = None, may_equal: bool = False) -> Any:
    def function(x: Any) -> Any:
        if _is_array(x):
            return getattr(x, name)()
        if least is not None:
            _tilec.require(x >= least if may_equal else x > least, "math domain error")
        return _tilec.apply(name, float(x))

    return function


sqrt_ = _real("sqrt", 0, True)
log2_ = _real("log2", 0)
exp_ = _real("exp")
sin_ = _real("sin")
cos_ = _real("cos")
tanh_ = _real("tanh")
_log = _real("log", 0)


def log_(x: Any, base: Number = None) -> Any:
    if base is None:
        return _log(x)
    return _tilec.apply("log", float(x)) / _tilec.apply("log", float(base))
