"""What host code may use of NumPy and CuPy, beside their dtypes."""

import math as _math
from typing import Any as _Any

import _tilec
import cuda.tile as _ct
from _tilec import operations as _operations
from _tilec import runtime as _runtime


def _method(name: str) -> _Any:
    return lambda a, *arguments, **options: getattr(a, name)(*arguments, **options)


class ndarray:
    @staticmethod
    def __instancecheck__(x: _Any) -> bool:
        return isinstance(x, _tilec.arrays.Array) and x.library in ("numpy", "host")


def dtype(given: _Any) -> _Any:
    _runtime.nothing()
    return _tilec.dtypes.named(given, "numpy")


def empty(shape: _Any, dtype: _Any = float, order: str = "C") -> _Any:
    if order == "F":
        return empty(_tilec.extents(shape)[::-1], dtype).T
    return _tilec.arrays.empty(shape, float if dtype is None else dtype, "numpy")


def full(shape: _Any, fill_value: _Any, dtype: _Any = None) -> _Any:
    return _tilec.arrays.full(shape, fill_value, dtype, "numpy")


def zeros(shape: _Any, dtype: _Any = float) -> _Any:
    return full(shape, 0, float if dtype is None else dtype)


def ones(shape: _Any, dtype: _Any = float) -> _Any:
    return full(shape, 1, float if dtype is None else dtype)


def empty_like(prototype: _Any, dtype: _Any = None) -> _Any:
    return prototype.new_empty(prototype.shape, dtype=dtype)


def full_like(a: _Any, fill_value: _Any, dtype: _Any = None) -> _Any:
    return a.new_full(a.shape, fill_value, dtype)


def zeros_like(a: _Any, dtype: _Any = None) -> _Any:
    return full_like(a, 0, dtype)


def ones_like(a: _Any, dtype: _Any = None) -> _Any:
    return full_like(a, 1, dtype)


def arange(start: _Any, stop: _Any = None, step: _Any = 1, dtype: _Any = None) -> _Any:
    return _operations.arange(start, stop, step, dtype, "numpy")


def linspace(start: float, stop: float, num: int = 50, dtype: _Any = float) -> _Any:
    return (arange(num) * ((stop - start) / (num - 1)) + start).astype(dtype, copy=False)


def eye(N: int, M: int | None = None, dtype: _Any = float) -> _Any:
    return (arange(N)[:, None] == arange(N if M is None else M)).astype(dtype)


def array(object: _Any, dtype: _Any = None, copy: bool = True) -> _Any:
    return _tilec.arrays.from_data(object, dtype, "numpy", copy)


def asarray(a: _Any, dtype: _Any = None) -> _Any:
    return array(a, dtype, copy=False)


def ascontiguousarray(a: _Any, dtype: _Any = None) -> _Any:
    return asarray(a, dtype).contiguous()


def copyto(dst: _Any, src: _Any) -> None:
    dst.copy_(src)


def concatenate(arrays: _Any, axis: int = 0) -> _Any:
    return _operations.cat(arrays, axis)


def stack(arrays: _Any, axis: int = 0) -> _Any:
    return _operations.cat([each.unsqueeze(axis) for each in arrays], axis)


def expand_dims(a: _Any, axis: int) -> _Any:
    return a.unsqueeze(axis)


def transpose(a: _Any, axes: _Any = None) -> _Any:
    return a.T if axes is None else a.permute(axes)


def ceil(x: _Any) -> _Any:
    return x.ceil() if isinstance(x, ndarray) else float(_math.ceil(x))


def floor(x: _Any) -> _Any:
    return x.floor() if isinstance(x, ndarray) else float(_math.floor(x))


def where(condition: _Any, x: _Any, y: _Any) -> _Any:
    return _operations.apply(_tilec.kernels.where, condition, x, y)


asnumpy, from_dlpack, broadcast_to, power = array, asarray, _method("expand"), _method("pow")
abs, argmax, argmin, argsort = (_method(name) for name in ("abs", "argmax", "argmin", "argsort"))
clip, copy, cumsum, dot = (_method(name) for name in ("clip", "copy", "cumsum", "dot"))
matmul, max, maximum, mean = (_method(name) for name in ("matmul", "max", "maximum", "mean"))
min, minimum, ravel, repeat = (_method(name) for name in ("min", "minimum", "ravel", "repeat"))
reshape, squeeze, sum, swapaxes = (
    _method(name) for name in ("reshape", "squeeze", "sum", "swapaxes")
)
tril, triu, bincount, square = (_method(name) for name in ("tril", "triu", "bincount", "square"))


class cuda:
    get_current_stream = Event = _runtime.Scope
    Device = _runtime.device

    class Stream(_runtime.Scope):
        null = None

    class runtime:
        deviceSynchronize = _runtime.nothing


class random:
    """Only the search for a file's launches follows these."""

    seed = _runtime.nothing

    @staticmethod
    def default_rng(seed: _Any = None) -> _Any:
        return random

    RandomState = default_rng

    @staticmethod
    def random(size: _Any = (), dtype: _Any = float) -> _Any:
        _runtime.only_in_survey("making random numbers")
        return empty(size, dtype)

    standard_normal = random_sample = random

    @staticmethod
    def rand(*size: int, dtype: _Any = float) -> _Any:
        return random.random(size, dtype)

    randn = rand

    @staticmethod
    def uniform(
        low: _Any = 0, high: _Any = 1, size: _Any = (), dtype: _Any = float, **more: _Any
    ) -> _Any:
        return random.random(size, dtype)

    normal = uniform

    @staticmethod
    def randint(low: _Any, high: _Any = None, size: _Any = (), dtype: _Any = _ct.int64) -> _Any:
        return random.random(size, dtype)

    integers = randint
