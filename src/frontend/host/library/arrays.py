"""The arrays of PyTorch, NumPy, CuPy and Warp, as one class with the methods of them all."""

import operator
from dataclasses import dataclass, replace
from typing import Any

import _tilec
import cuda.tile as ct
import torch
from _tilec import dtypes, kernels, known, operations, require, runtime, views

Shape = tuple[int, ...]
_MOST_LISTED = 64


def _operator(function: Any, gives: str = "same", reflected: bool = False) -> Any:
    def method(self: "Array", other: Any) -> Any:
        if other is None or isinstance(other, str):
            return function(0, 1)
        if isinstance(other, _tilec.complex.Complex):
            return _tilec.complex.with_real(function, self, other, reflected)
        operands = (other, self) if reflected else (self, other)
        return operations.apply(function, *operands, gives=gives)

    return method


def _in_place(function: Any, gives: str = "same") -> Any:
    return lambda self, other: operations.update(self, function, other, gives)


def _function(function: Any, gives: str = "real") -> Any:
    return lambda self: operations.apply(function, self, gives=gives)


def _cast(dtype: Any) -> Any:
    return lambda self: self.to(dtype)


def _given(first: Any, second: Any) -> Any:
    """Of an argument that PyTorch and NumPy name differently."""
    return second if first is None else first


def _picks(index: Any) -> bool:
    """Whether an index holds an array, so that it gives no view."""
    parts = index if isinstance(index, tuple) else (index,)
    return len([part for part in parts if isinstance(part, Array) and part.shape]) > 0


@dataclass(frozen=True)
class Extreme:
    """What PyTorch's `max` and `min` give along an axis. The places are found only if wanted."""

    values: Any
    find: Any

    @property
    def indices(self) -> Any:
        return self.find()

    def __getitem__(self, place: int) -> Any:
        return self.values if place == 0 else self.find()

    def __iter__(self) -> Any:
        return self.values, self.find()


@dataclass(frozen=True, eq=False, repr=False)
class Array:
    memory: Any
    twin: Any  # the memory of its gradient, laid out alike; None if it has none
    offset: int
    shape: Shape
    steps: Shape  # the strides, in scalars
    scalar: Any
    element: Any  # Warp's vector, matrix or struct; None in an array of scalars
    inner: Shape  # the extents of such an element
    library: str  # "torch", "numpy" or "warp"; "host" for what Warp's `numpy()` gives

    _is_array_ = True
    is_cuda = True
    is_sparse = False

    def _view(self, memory: Any) -> Any:
        flat = views.scalars(self)
        return _tilec.view(memory, flat.scalar, flat.offset, flat.shape, flat.steps)

    def operand(self) -> Any:
        return self._view(self.memory)

    def gradient_operand(self) -> Any:
        return None if self.twin is None else self._view(self.twin)

    # ---- Measures

    dtype = property(lambda self: self.scalar if self.element is None else self.element)
    ndim = property(lambda self: len(self.shape))
    size = property(lambda self: views.count(self.shape))
    itemsize = property(lambda self: self.scalar.itemsize * views.count(self.inner))
    nbytes = property(lambda self: self.size * self.itemsize)
    strides = property(lambda self: tuple(step * self.scalar.itemsize for step in self.steps))
    device = property(lambda self: runtime.device())
    requires_grad = property(lambda self: self.twin is not None)

    @property
    def is_contiguous(self) -> Any:
        holds = views.is_compact(self)
        return holds if self.library == "warp" else lambda: holds

    @property
    def grad(self) -> Any:
        runtime.only_in_survey("`grad`")
        return self

    def size_along(self, dim: int | None = None) -> Any:
        return self.shape if dim is None else self.shape[views.axis_of(dim, self.ndim)]

    def stride(self, dim: int | None = None) -> Any:
        return self.steps if dim is None else self.steps[views.axis_of(dim, self.ndim)]

    def dim(self) -> int:
        return self.ndim

    def numel(self) -> int:
        return self.size

    def element_size(self) -> int:
        return self.itemsize

    def is_floating_point(self) -> bool:
        return self.scalar.is_floating_point

    def data_ptr(self) -> int:
        return _tilec.address(self.operand())

    def __len__(self) -> int:
        return self.shape[0]

    # ---- Views

    T = property(lambda self: views.permute(self, tuple(range(self.ndim)[::-1])))
    mT = property(lambda self: views.swap(self, -2, -1))
    data = property(lambda self: self.detach())
    contiguous = views.contiguous
    swapaxes = views.swap
    unsqueeze = views.unsqueeze

    def reshape(self, *size: Any) -> "Array":
        return views.reshape(self, size, True)

    def view(self, *size: Any, dtype: Any = None) -> "Array":
        if dtype is not None or (len(size) == 1 and isinstance(size[0], ct.DType)):
            return views.reinterpret(self, _given(dtype, size and size[0]))
        return views.reshape(self, size, False)

    def view_as(self, other: "Array") -> "Array":
        return self.view(other.shape)

    def reshape_as(self, other: "Array") -> "Array":
        return self.reshape(other.shape)

    def ravel(self) -> "Array":
        return self.reshape(-1)

    def flatten(self, start_dim: int = 0, end_dim: int = -1) -> "Array":
        if self.library == "numpy":
            return self.clone().reshape(-1)
        first, last = views.axis_of(start_dim, self.ndim), views.axis_of(end_dim, self.ndim) + 1
        merged = views.count(self.shape[first:last])
        return self.reshape(*self.shape[:first], merged, *self.shape[last:])

    def unflatten(self, dim: int, sizes: Any) -> "Array":
        axis = views.axis_of(dim, self.ndim)
        return self.view(*self.shape[:axis], *sizes, *self.shape[axis + 1 :])

    def squeeze(self, dim: int | None = None, axis: int | None = None) -> "Array":
        return views.squeeze(self, _given(dim, axis))

    def permute(self, *dims: Any) -> "Array":
        return views.permute(self, dims)

    def transpose(self, *dims: Any) -> "Array":
        if self.library == "torch":
            return views.swap(self, *dims)
        return views.permute(self, dims) if dims else self.T

    def t(self) -> "Array":
        return self.T

    def expand(self, *size: Any) -> "Array":
        return views.expand(self, size)

    def expand_as(self, other: "Array") -> "Array":
        return views.expand(self, other.shape)

    def narrow(self, dim: int, start: int, length: int) -> "Array":
        axis = views.axis_of(dim, self.ndim)
        first = _tilec.choose(start < 0, start + self.shape[axis], start)
        fits = (first >= 0) & (length >= 0) & (first + length <= self.shape[axis])
        require(fits, length, " from ", start, " on is out of range for ", self.shape[axis])
        return views.narrow(self, axis, first, length)

    def select(self, dim: int, index: int) -> "Array":
        return views.select(self, views.axis_of(dim, self.ndim), index)

    def split(self, split_size: Any, dim: int = 0) -> tuple["Array", ...]:
        return views.split(self, split_size, dim)

    def chunk(self, chunks: int, dim: int = 0) -> tuple["Array", ...]:
        return views.chunk(self, chunks, dim)

    def unbind(self, dim: int = 0) -> tuple["Array", ...]:
        return tuple(self.select(dim, i) for i in range(_tilec.constant(self.size_along(dim))))

    __iter__ = unbind

    def __getitem__(self, index: Any) -> Any:
        if _picks(index):
            return operations.take(self, index if isinstance(index, tuple) else (index,))
        part = views.subscript(self, index)
        if part.shape or self.library in ("torch", "warp"):
            return part
        return part.item() if self.library == "host" else part.clone()

    def __setitem__(self, index: Any, value: Any) -> None:
        if _picks(index):
            operations.assign_where(self, index, value)
            return
        part = views.subscript(self, index)
        is_back = (
            isinstance(value, Array) and value.memory is part.memory and value.ndim == part.ndim
        )
        if not (is_back and known((value.offset == part.offset) & (value.steps == part.steps))):
            operations.assign(part, value)  # unless `x[i] += y` has put it there already

    def detach(self) -> "Array":
        return replace(self, twin=None)

    def requires_grad_(self, requires_grad: bool = True) -> "Array":
        return self

    def cuda(self, *arguments: Any, **options: Any) -> "Array":
        return self

    def numpy(self) -> "Array":
        return replace(views.scalars(self), library="host")

    # ---- Copies and new arrays

    def new_empty(self, *size: Any, dtype: Any = None, **options: Any) -> "Array":
        return empty(size, _given(dtype, self.dtype), self.library)

    def new_full(self, size: Any, fill_value: Any, dtype: Any = None, **options: Any) -> "Array":
        return full(size, fill_value, _given(dtype, self.dtype), self.library)

    def new_zeros(self, *size: Any, dtype: Any = None, **options: Any) -> "Array":
        return self.new_full(size, 0, dtype)

    def new_ones(self, *size: Any, dtype: Any = None, **options: Any) -> "Array":
        return self.new_full(size, 1, dtype)

    def copy_(self, src: Any, non_blocking: bool = False) -> "Array":
        return operations.assign(self, src)

    fill_ = fill = assign = copy_

    def zero_(self) -> "Array":
        return operations.assign(self, 0)

    def clone(self, **options: Any) -> "Array":
        return self.new_empty(self.shape).copy_(self)

    copy = cpu = get = clone

    def to(self, *arguments: Any, dtype: Any = None, copy: bool = False, **options: Any) -> "Array":
        wanted = _given(dtype, self.dtype)
        for argument in arguments:
            if isinstance(argument, (ct.DType, Array)):
                wanted = argument.dtype if isinstance(argument, Array) else argument
        if wanted == self.dtype and not copy:
            return self
        return self.new_empty(self.shape, dtype=wanted).copy_(self)

    def astype(self, dtype: Any, copy: bool = True, **options: Any) -> "Array":
        return self.to(dtypes.named(dtype, self.library), copy=copy)

    type = type_as = to
    float = _cast(torch.float32)
    double = _cast(torch.float64)
    half = _cast(torch.float16)
    bfloat16 = _cast(torch.bfloat16)
    int = _cast(torch.int32)
    long = _cast(torch.int64)
    bool = _cast(torch.bool)

    def repeat_interleave(self, repeats: Any, dim: Any = None, axis: Any = None) -> "Array":
        along = _given(dim, axis)
        source = self.reshape(-1) if along is None else self
        after = views.axis_of(_given(along, 0), source.ndim) + 1
        wide = (*source.shape[:after], _tilec.integer(repeats), *source.shape[after:])
        return (
            source.unsqueeze(after)
            .expand(wide)
            .clone()
            .view(*wide[: after - 1], wide[after - 1] * wide[after], *wide[after + 1 :])
        )

    def repeat(self, *size: Any, axis: Any = None) -> "Array":
        if self.library != "torch":
            return self.repeat_interleave(*size, axis=axis)
        times = _tilec.extents(size)
        result = self.reshape((1,) * (len(times) - self.ndim) + self.shape).clone()
        for place, number in enumerate(times):
            if not known(number == 1):
                result = operations.cat([result] * _tilec.constant(number), place)
        return result

    # ---- Values for the host

    def item(self) -> Any:
        require(self.size == 1, "an array of shape ", self.shape, " is not one number")
        if self.twin is not None and _tilec.differentiates() and self.scalar.is_floating_point:
            _tilec.note("no gradient flows through a value that is read back")
        return _tilec.read(_tilec.view(self.memory, self.scalar, self.offset, (), ()))

    __index__ = item

    def tolist(self) -> Any:
        return [part.tolist() for part in self.unbind()] if self.shape else self.item()

    # ---- Arithmetic

    __add__ = __radd__ = add = _operator(operator.add)
    __sub__ = sub = _operator(operator.sub)
    __rsub__ = _operator(operator.sub, reflected=True)
    __mul__ = __rmul__ = mul = _operator(operator.mul)
    __truediv__ = div = _operator(operator.truediv, "real")
    __rtruediv__ = _operator(operator.truediv, "real", True)
    __floordiv__ = _operator(operator.floordiv)
    __rfloordiv__ = _operator(operator.floordiv, reflected=True)
    __mod__ = _operator(operator.mod)
    __pow__ = pow = operations.power
    __rpow__ = _operator(operator.pow, "real", True)
    __and__ = __rand__ = _operator(operator.and_)
    __or__ = __ror__ = _operator(operator.or_)
    __xor__ = __rxor__ = _operator(operator.xor)
    __lshift__ = _operator(operator.lshift)
    __rshift__ = _operator(operator.rshift)
    __eq__ = eq = _operator(operator.eq, "bool")
    __ne__ = ne = _operator(operator.ne, "bool")
    __lt__ = lt = _operator(operator.lt, "bool")
    __le__ = le = _operator(operator.le, "bool")
    __gt__ = gt = _operator(operator.gt, "bool")
    __ge__ = ge = _operator(operator.ge, "bool")
    __matmul__ = matmul = mm = bmm = dot = operations.matmul
    maximum = _operator(kernels.maximum)
    minimum = _operator(kernels.minimum)

    __iadd__ = add_ = _in_place(operator.add)
    __isub__ = sub_ = _in_place(operator.sub)
    __imul__ = mul_ = _in_place(operator.mul)
    __itruediv__ = div_ = _in_place(operator.truediv, "real")
    __ifloordiv__ = _in_place(operator.floordiv)
    __imod__ = _in_place(operator.mod)
    __iand__ = _in_place(operator.and_)
    __ior__ = _in_place(operator.or_)
    __ixor__ = _in_place(operator.xor)
    __ilshift__ = _in_place(operator.lshift)
    __irshift__ = _in_place(operator.rshift)
    __ipow__ = _in_place(operator.pow)

    __neg__ = neg = _function(operator.neg, "same")
    __invert__ = _function(operator.invert, "same")
    abs = _function(ct.abs, "same")
    floor = _function(ct.floor)
    ceil = _function(ct.ceil)
    exp = _function(ct.exp)
    log = _function(ct.log)
    log2 = _function(ct.log2)
    sqrt = _function(ct.sqrt)
    rsqrt = _function(ct.rsqrt)
    sin = _function(ct.sin)
    cos = _function(ct.cos)
    tanh = _function(ct.tanh)
    sigmoid = _function(kernels.sigmoid)

    def square(self) -> "Array":
        return self * self

    def reciprocal(self) -> "Array":
        return 1 / self

    def relu(self) -> "Array":
        return self.maximum(0)

    def clamp(self, min: Any = None, max: Any = None) -> "Array":
        raised = self if min is None else self.maximum(min)
        return raised if max is None else raised.minimum(max)

    clip = clamp

    def masked_fill(self, mask: "Array", value: Any) -> "Array":
        return operations.apply(kernels.where, mask, value, self)

    # ---- Reductions

    def _reduced(
        self, function: Any, dims: Any, keeps: Any, dtype: Any, options: Any, *term: Any
    ) -> "Array":
        axes = _given(dims, options.pop("axis", None))
        kept = options.pop("keepdims", keeps)
        if options:
            _tilec.refuse("a reduction takes no `", next(iter(options)), "` here")
        return operations.reduce(views.scalars(self), function, axes, kept, dtype, *term)

    def sum(self, dim: Any = None, keepdim: Any = False, dtype: Any = None, **more: Any) -> "Array":
        chosen = _given(dtypes.named(dtype, self.library), dtypes.summed_in(self.scalar))
        return self._reduced(kernels.sums, dim, keepdim, chosen, more)

    def mean(self, dim: Any = None, keepdim: Any = False, **more: Any) -> "Array":
        dtype = dtypes.real(self.scalar, self.library)
        total = self.sum(dim, keepdim, dtypes.computed_in(dtype), **more)
        number = self.size // _tilec.numbers.max_(total.size, 1)
        return operations.store(
            total.new_empty(total.shape, dtype=dtype),
            operator.truediv,
            (total, number),
            total.scalar,
        )

    def amax(self, dim: Any = None, keepdim: Any = False, **more: Any) -> "Array":
        return self._reduced(kernels.maxima, dim, keepdim, self.scalar, more)

    def amin(self, dim: Any = None, keepdim: Any = False, **more: Any) -> "Array":
        return self._reduced(kernels.minima, dim, keepdim, self.scalar, more)

    def argmax(self, dim: Any = None, keepdim: Any = False, axis: Any = None) -> "Array":
        return operations.place_of_extreme(self, kernels.maxima, _given(dim, axis), keepdim)

    def argmin(self, dim: Any = None, keepdim: Any = False, axis: Any = None) -> "Array":
        return operations.place_of_extreme(self, kernels.minima, _given(dim, axis), keepdim)

    def max(self, dim: Any = None, keepdim: Any = False, **more: Any) -> Any:
        if isinstance(dim, Array):
            return self.maximum(dim)
        values, keeps = self.amax(dim, keepdim, **more), more.get("keepdims", keepdim)
        is_pair = dim is not None and self.library == "torch"
        return Extreme(values, lambda: self.argmax(dim, keeps)) if is_pair else values

    def min(self, dim: Any = None, keepdim: Any = False, **more: Any) -> Any:
        if isinstance(dim, Array):
            return self.minimum(dim)
        values, keeps = self.amin(dim, keepdim, **more), more.get("keepdims", keepdim)
        is_pair = dim is not None and self.library == "torch"
        return Extreme(values, lambda: self.argmin(dim, keeps)) if is_pair else values

    def any(self, dim: Any = None, keepdim: Any = False, **more: Any) -> "Array":
        x = self.detach()
        return x._reduced(kernels.sums, dim, keepdim, torch.int64, more, kernels.is_not_zero) > 0

    def all(self, dim: Any = None, keepdim: Any = False, **more: Any) -> "Array":
        x = self.detach()
        return x._reduced(kernels.sums, dim, keepdim, torch.int64, more, kernels.is_zero) == 0

    def cumsum(self, dim: Any = None, dtype: Any = None, axis: Any = None) -> "Array":
        along = _given(dim, axis)
        source = self.reshape(-1) if along is None else self
        out = source.new_empty(source.shape, dtype=_given(dtype, dtypes.summed_in(self.scalar)))
        return operations.cumsum(source, _given(along, 0), out)

    def softmax(self, dim: Any, dtype: Any = None) -> "Array":
        return operations.softmax(self, dim, _given(dtype, self.scalar))

    def argsort(self, dim: Any = -1, stable: Any = True, kind: Any = None) -> "Array":
        places = operations.arange(self.shape[0], None, 1, torch.int64, self.library)
        return _tilec.sorting.sort_pairs(self.detach().clone().detach(), places)[1]

    def bincount(self, minlength: Any = 0) -> "Array":
        return operations.bincount(self, minlength)

    # ---- What only the search for a file's launches follows

    def _unchanged(self, *arguments: Any, **options: Any) -> "Array":
        runtime.only_in_survey("this method")
        return self

    normal_ = uniform_ = random_ = tril = triu = round = roll = flip = backward = _unchanged


def empty(size: Any, dtype: Any, library: str) -> Array:
    shape, scalar = _tilec.extents(size), dtypes.named(dtype, library)
    element, inner = None, ()
    if isinstance(scalar, ct.DType):
        has_floats = scalar.is_floating_point
    else:
        element, scalar, inner, has_floats = _tilec.wp.storage(scalar)
    for extent in shape:
        require(extent >= 0, "an array cannot have the extent ", extent)
    memory = _tilec.allocate(scalar, shape + inner)
    steps = views.compact_steps(shape, views.count(inner))
    made = Array(memory, None, 0, shape, steps, scalar, element, inner, library)
    return with_gradient(made) if has_floats and _tilec.differentiates() else made


def with_gradient(x: Array) -> Array:
    """A compact array that starts its memory, with a gradient of zeros."""
    made = replace(x, twin=_tilec.allocate(x.scalar, x.shape + x.inner))
    _tilec.clear(made.gradient_operand())
    return made


def full(size: Any, value: Any, dtype: Any, library: str) -> Array:
    made = empty(size, dtypes.of_number(value, library) if dtype is None else dtype, library)
    if isinstance(value, int) and known(value == 0) and made.scalar != torch.float8_e8m0fnu:
        _tilec.clear(made.operand())
        return made
    return operations.assign(made, value)


def _nested_shape(data: Any) -> Shape:
    if isinstance(data, (list, tuple, range)):
        return (len(data), *(_nested_shape(data[0]) if data else ()))
    return data.shape if isinstance(data, Array) else ()


def _first_number(data: Any, library: str) -> Any:
    """The dtype of the widest kind of number in a list."""
    if not isinstance(data, (list, tuple, range)):
        return dtypes.of_number(data, library)
    found = [_first_number(item, library) for item in data]
    return sorted(found, key=dtypes.kind)[-1] if found else dtypes.default_float(library)


def from_data(data: Any, dtype: Any, library: str, copies: bool = True) -> Array:
    """`torch.tensor` and its kin: from another array, a number or a short list."""
    if isinstance(data, Array):
        wanted = _given(dtypes.named(dtype, library), data.scalar)
        return replace(views.scalars(data), library=library).to(wanted, copy=copies)
    made = empty(
        _nested_shape(data), _first_number(data, library) if dtype is None else dtype, library
    )
    if _tilec.surveys():
        return made
    if not isinstance(data, (list, tuple, range)):
        return made.fill_(data)
    if views.count(made.shape) > _MOST_LISTED:
        _tilec.refuse("an array of more than ", _MOST_LISTED, " listed numbers must be an argument")
    for place, item in enumerate(data):
        nests = isinstance(item, (list, tuple, range))
        made[place] = from_data(item, made.scalar, library) if nests else item
    return made


def described(interface: dict[str, Any]) -> Array:
    """An array like the one that has this `__cuda_array_interface__`."""
    runtime.only_in_survey("an array in memory that another library allocated")
    names = [f"{family}{bits}" for family in ("int", "uint", "float") for bits in (16, 32, 64)]
    known_types = {getattr(torch, name).str: name for name in (*names, "int8", "uint8", "bool")}
    return empty(interface["shape"], known_types[interface["typestr"]], "numpy")


def parameter(
    memory: Any, shape: Shape, steps: Shape, scalar: Any, library: str, element: Any
) -> Array:
    """What a host function sees of an array that its caller passes."""
    inner = () if element is None else _tilec.wp.storage(element)[2]
    rank = len(shape) - len(inner)
    own = library if element is None else "warp"
    return Array(memory, None, 0, shape[:rank], steps[:rank], scalar, element, inner, own)


def deliver(value: Array, out: Array, parameter: Any) -> None:
    """Hands a result to the caller. A new array is made in the caller's memory where that suits."""
    is_whole = known(views.is_compact(value) & (value.offset == 0))
    is_new = _tilec.result(parameter, views.scalars(value).shape, value.memory, is_whole)
    goal = replace(out, shape=value.shape)
    is_there = operations.is_same_view(goal, value)
    if not is_new:
        is_apart = not _tilec.overlap(goal.operand(), value.operand())
        require(is_there | is_apart, "a result overlaps the argument that it is copied from")
    if not is_there:
        goal.copy_(value)
