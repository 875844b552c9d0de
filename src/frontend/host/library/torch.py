"""What host code may use of PyTorch, beside its dtypes."""

from typing import Any as _Any

import _tilec
import cuda.tile as _ct
from _tilec import gradients as _gradients
from _tilec import operations as _operations
from _tilec import runtime as _runtime


def _float_unless(given: _Any) -> _Any:
    return _ct.float32 if given is None else given


def _method(name: str) -> _Any:
    def function(input: _Any, *arguments: _Any, out: _Any = None, **options: _Any) -> _Any:
        result = getattr(input, name)(*arguments, **options)
        return result if out is None else out.copy_(result)

    return function


class Tensor:
    @staticmethod
    def __instancecheck__(x: _Any) -> bool:
        return isinstance(x, _tilec.arrays.Array) and x.library == "torch"


dtype = _ct.DType
complex64 = cfloat = _tilec.complex.complex64
complex128 = cdouble = _tilec.complex.complex128
view_as_real, view_as_complex = _tilec.complex.view_as_real, _tilec.complex.view_as_complex
polar, complex = _tilec.complex.polar, _tilec.complex.Complex
Size = tuple
device = _runtime.device
no_grad = inference_mode = _gradients.NoGradients
manual_seed = set_float32_matmul_precision = _runtime.nothing
is_grad_enabled = _tilec.differentiates
contiguous_format = preserve_format = None


def is_tensor(x: _Any) -> bool:
    return isinstance(x, Tensor)


def empty(*extents: _Any, size: _Any = None, dtype: _Any = None, **options: _Any) -> _Any:
    shape = extents if size is None else size
    if isinstance(dtype, _tilec.complex.DType):
        return view_as_complex(empty(*_tilec.extents(shape), 2, dtype=dtype.part))
    return _tilec.arrays.empty(shape, _float_unless(dtype), "torch")


def full(size: _Any, fill_value: _Any, dtype: _Any = None, **options: _Any) -> _Any:
    return _tilec.arrays.full(size, fill_value, dtype, "torch")


def zeros(*extents: _Any, size: _Any = None, dtype: _Any = None, **options: _Any) -> _Any:
    return full(extents if size is None else size, 0, _float_unless(dtype))


def ones(*extents: _Any, size: _Any = None, dtype: _Any = None, **options: _Any) -> _Any:
    return full(extents if size is None else size, 1, _float_unless(dtype))


def empty_like(input: _Any, dtype: _Any = None, **options: _Any) -> _Any:
    return input.new_empty(input.shape, dtype=dtype)


def full_like(input: _Any, fill_value: _Any, dtype: _Any = None, **options: _Any) -> _Any:
    return input.new_full(input.shape, fill_value, dtype)


def zeros_like(input: _Any, dtype: _Any = None, **options: _Any) -> _Any:
    return full_like(input, 0, dtype)


def ones_like(input: _Any, dtype: _Any = None, **options: _Any) -> _Any:
    return full_like(input, 1, dtype)


def arange(
    start: _Any, end: _Any = None, step: _Any = 1, dtype: _Any = None, **options: _Any
) -> _Any:
    return _operations.arange(start, end, step, dtype, "torch")


def eye(n: int, m: int | None = None, dtype: _Any = None, **options: _Any) -> _Any:
    return (arange(n)[:, None] == arange(n if m is None else m)).to(_float_unless(dtype))


def tensor(data: _Any, dtype: _Any = None, **options: _Any) -> _Any:
    return _tilec.arrays.from_data(data, dtype, "torch").detach()


def as_tensor(data: _Any, dtype: _Any = None, **options: _Any) -> _Any:
    return _tilec.arrays.from_data(data, dtype, "torch", copies=False)


from_numpy = from_dlpack = as_tensor


def cat(tensors: _Any, dim: int = 0) -> _Any:
    return _operations.cat(tensors, dim)


def stack(tensors: _Any, dim: int = 0) -> _Any:
    return _operations.cat([each.unsqueeze(dim) for each in tensors], dim)


def where(condition: _Any, input: _Any, other: _Any) -> _Any:
    return _operations.apply(_tilec.kernels.where, condition, input, other)


def pow(input: _Any, exponent: _Any) -> _Any:
    return input**exponent


def outer(input: _Any, vec2: _Any) -> _Any:
    return input[:, None] * vec2


def meshgrid(first: _Any, second: _Any, indexing: str = "ij") -> _Any:
    if indexing != "ij":
        return meshgrid(second, first)[::-1]
    shape = (first.shape[0], second.shape[0])
    return first[:, None].expand(shape), second.expand(shape)


concat = concatenate = cat
abs, add, all, amax, amin = (_method(name) for name in ("abs", "add", "all", "amax", "amin"))
any, argmax, argmin, argsort = (_method(name) for name in ("any", "argmax", "argmin", "argsort"))
bincount, bmm, ceil, chunk = (_method(name) for name in ("bincount", "bmm", "ceil", "chunk"))
clamp, clip, clone, cos = (_method(name) for name in ("clamp", "clip", "clone", "cos"))
cumsum, div, dot, exp = (_method(name) for name in ("cumsum", "div", "dot", "exp"))
flatten, floor, log, log2 = (_method(name) for name in ("flatten", "floor", "log", "log2"))
matmul, max, maximum, mean = (_method(name) for name in ("matmul", "max", "maximum", "mean"))
min, minimum, mm, mul, neg = (_method(name) for name in ("min", "minimum", "mm", "mul", "neg"))
narrow, numel, permute, relu = (_method(name) for name in ("narrow", "numel", "permute", "relu"))
reshape, rsqrt, sigmoid, sin = (_method(name) for name in ("reshape", "rsqrt", "sigmoid", "sin"))
softmax, split, sqrt, square = (_method(name) for name in ("softmax", "split", "sqrt", "square"))
squeeze, sub, sum, tanh, tril = (
    _method(name) for name in ("squeeze", "sub", "sum", "tanh", "tril")
)
transpose, triu, unsqueeze = (_method(name) for name in ("transpose", "triu", "unsqueeze"))
repeat_interleave, is_floating_point = _method("repeat_interleave"), _method("is_floating_point")


# ---- What only the search for a file's launches follows


def rand(*extents: _Any, **options: _Any) -> _Any:
    _runtime.only_in_survey("making random numbers")
    return empty(*extents, **options)


def rand_like(input: _Any, dtype: _Any = None, **options: _Any) -> _Any:
    return rand(input.shape, dtype=input.dtype if dtype is None else dtype)


def randint(*bounds: _Any, size: _Any = None, dtype: _Any = _ct.int64, **options: _Any) -> _Any:
    return rand(bounds[-1] if size is None else size, dtype=dtype)


def randperm(n: int, dtype: _Any = _ct.int64, **options: _Any) -> _Any:
    return rand((n,), dtype=dtype)


def linspace(start: float, end: float, steps: int, dtype: _Any = None, **options: _Any) -> _Any:
    return (arange(steps) * ((end - start) / (steps - 1)) + start).to(_float_unless(dtype))


randn = rand
randn_like = rand_like


class cuda:
    current_stream = default_stream = Stream = Event = stream = _runtime.Scope
    synchronize = init = set_device = empty_cache = manual_seed = _runtime.nothing
    device = current_device = get_device_properties = _runtime.device
    is_available = _runtime.is_available

    @staticmethod
    def get_device_capability(device: _Any = None) -> tuple[int, int]:
        return _tilec.capability()


class autograd:
    Function = _gradients.Function


class nn:
    @staticmethod
    def Parameter(data: _Any, requires_grad: bool = True) -> _Any:
        return data

    class Module:
        def __init__(self) -> None:
            pass

        def __call__(self, *arguments: _Any, **options: _Any) -> _Any:
            return self.forward(*arguments, **options)

        def cuda(self) -> _Any:
            return self

        eval = cuda

        def register_buffer(self, name: str, tensor: _Any, persistent: bool = True) -> None:
            setattr(self, name, tensor)

    class functional:
        softmax, relu, sigmoid = _method("softmax"), _method("relu"), _method("sigmoid")

        @staticmethod
        def pad(input: _Any, pad: _Any, mode: str = "constant", value: _Any = None) -> _Any:
            if mode != "constant":
                _tilec.refuse("only constant padding is supported")
            return _operations.pad(input, pad, 0 if value is None else value)

        @staticmethod
        def linear(input: _Any, weight: _Any, bias: _Any = None) -> _Any:
            rows = input.reshape(-1, input.shape[-1]) @ weight.T
            product = rows.view(*input.shape[:-1], weight.shape[0])
            return product if bias is None else product + bias

        @staticmethod
        def silu(input: _Any) -> _Any:
            return input * input.sigmoid()

        @staticmethod
        def embedding(input: _Any, weight: _Any) -> _Any:
            return _operations.take_rows(weight, input)
