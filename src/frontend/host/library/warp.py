"""The host side of Warp."""

from dataclasses import replace as _replace
from typing import Any as _Any

import _tilec
import warp as _wp
from _tilec import operations as _operations
from _tilec import runtime as _runtime
from _tilec import views as _views

_overload = _wp.overload

init = synchronize = synchronize_device = synchronize_stream = _runtime.nothing
set_device = load_module = force_load = set_module_options = _runtime.nothing
get_device = get_cuda_device = get_preferred_device = _runtime.device
device_from_torch = device_to_torch = _runtime.device
ScopedDevice = ScopedStream = ScopedTimer = Stream = Tape = _runtime.Scope
get_stream = stream_from_torch = _runtime.Scope
is_cuda_available = _runtime.is_available


_LAUNCH_PARAMETERS = ("kernel", "dim", "inputs", "outputs", "adj_inputs", "adj_outputs", "device")


def launch(*arguments: _Any, **options: _Any) -> None:
    """Its arguments stay in a dictionary, where a survey's Unknowns can pass through."""
    given = {**dict(zip(_LAUNCH_PARAMETERS, arguments, strict=False)), **options}
    if given.pop("adjoint", False) or given.pop("record_cmd", False):
        _runtime.only_in_survey("a launch with `adjoint` or `record_cmd`")
    pauses = _tilec.differentiates() and not given.get("record_tape", True)
    if pauses:
        _tilec.set_differentiates(False)
    _tilec.wp.launch(**given)
    if pauses:
        _tilec.set_differentiates(True)


def launch_tiled(*arguments: _Any, **options: _Any) -> None:
    launch(*arguments, **options, tiled=True)


def capture_while(condition: _Any, while_body: _Any, stream: _Any = None, **options: _Any) -> None:
    while condition.view(-1)[0].item():
        while_body(**options)


def capture_if(
    condition: _Any,
    on_true: _Any = None,
    on_false: _Any = None,
    stream: _Any = None,
    **options: _Any,
) -> None:
    if condition.view(-1)[0].item():
        (on_true or _runtime.nothing)(**options)
    else:
        (on_false or _runtime.nothing)(**options)


def overload(kernel: _Any, arg_types: _Any = None) -> _Any:
    typed = _overload(kernel, arg_types)
    if _tilec.surveys():
        _tilec.wp.declare(typed)
    return typed


def _shape(shape: _Any, options: _Any) -> _Any:
    return options["n"] if shape is None else shape


def empty(shape: _Any = None, dtype: _Any = float, *more: _Any, **options: _Any) -> _Any:
    return _tilec.arrays.empty(_shape(shape, options), dtype, "warp")


def full(
    shape: _Any = None, value: _Any = 0, dtype: _Any = None, *more: _Any, **options: _Any
) -> _Any:
    chosen = _tilec.wp.type_of(value) if dtype is None else dtype
    return _tilec.arrays.full(_shape(shape, options), value, chosen, "warp")


def zeros(shape: _Any = None, dtype: _Any = float, *more: _Any, **options: _Any) -> _Any:
    return full(shape, 0, dtype, **options)


def ones(shape: _Any = None, dtype: _Any = float, *more: _Any, **options: _Any) -> _Any:
    return full(shape, 1, dtype, **options)


def empty_like(src: _Any, *more: _Any, **options: _Any) -> _Any:
    return empty(src.shape, src.dtype)


def full_like(src: _Any, value: _Any, *more: _Any, **options: _Any) -> _Any:
    return full(src.shape, value, src.dtype)


def zeros_like(src: _Any, *more: _Any, **options: _Any) -> _Any:
    return full_like(src, 0)


def ones_like(src: _Any, *more: _Any, **options: _Any) -> _Any:
    return full_like(src, 1)


def clone(src: _Any, *more: _Any, **options: _Any) -> _Any:
    return src.clone()


def copy(
    dest: _Any,
    src: _Any,
    dest_offset: int = 0,
    src_offset: int = 0,
    count: int = 0,
    stream: _Any = None,
) -> None:
    _tilec.require(dest.dtype == src.dtype, "cannot copy ", src.dtype, " to ", dest.dtype)
    is_whole = (dest_offset == 0) & (src_offset == 0) & (count == 0)
    if _tilec.known(is_whole) and dest.ndim == src.ndim > 1:
        _tilec.require(
            dest.shape[1:] == src.shape[1:], "cannot copy ", src.shape, " to ", dest.shape
        )
        dest.narrow(0, 0, src.shape[0]).copy_(src)
        return
    number = _tilec.choose(count == 0, src.size, count)
    dest.view(-1).narrow(0, dest_offset, number).copy_(
        src.reshape(-1).narrow(0, src_offset, number)
    )


def from_torch(t: _Any, dtype: _Any = None, **options: _Any) -> _Any:
    typed = t if dtype is None else _views.of_elements(t, dtype)
    if dtype is not None and typed.dtype != _tilec.dtypes.named(dtype, "warp"):
        typed = _views.reinterpret(typed, _tilec.wp.storage(dtype)[1])
        _tilec.require(
            typed.scalar.itemsize == t.scalar.itemsize, "cannot see ", t.scalar, " as ", dtype
        )
    return _replace(typed, library="warp")


from_dlpack = from_torch


def to_torch(a: _Any, **options: _Any) -> _Any:
    return _replace(_views.scalars(a), library="torch")


def _array(data: _Any = None, dtype: _Any = None, shape: _Any = None, **options: _Any) -> _Any:
    """`wp.array(...)`, where it makes an array and not a type."""
    if data is None:
        return empty(shape, dtype)
    if dtype is None:
        return _replace(_tilec.arrays.from_data(data, None, "warp"), library="warp")
    _, scalar, inner, _ = _tilec.wp.storage(dtype)
    listed = data
    if inner and isinstance(data, (list, tuple)):
        listed = [_tilec.wp.numbers_in(item) for item in data]
    flat = _tilec.arrays.from_data(listed, scalar, "numpy")
    if inner and not _tilec.known(flat.shape[-len(inner) :] == inner):
        flat = flat.view(-1, *inner)
    made = from_torch(flat, dtype)
    return made if shape is None else made.view(shape)


def from_numpy(arr: _Any, dtype: _Any = None, shape: _Any = None, **options: _Any) -> _Any:
    if dtype is None and arr.ndim > 1:
        _tilec.refuse("`wp.from_numpy` needs a `dtype` here")
    return _array(arr, dtype, shape)


# ---- `wp.utils`, which is the module itself here


def array_scan(in_array: _Any, out_array: _Any, inclusive: bool = True) -> None:
    _tilec.require(in_array.shape == out_array.shape, "a scan needs arrays of one size")
    source, goal = _views.scalars(in_array), _views.scalars(out_array)
    sums = _operations.cumsum(source, 0, source.new_empty(source.shape))
    if inclusive:
        goal.copy_(sums)
    else:
        goal[1:].copy_(sums[:-1])
        goal[:1].zero_()


def array_sum(values: _Any, out: _Any = None, value_count: _Any = None, axis: _Any = None) -> _Any:
    part = values if value_count is None else values[:value_count]
    axes = tuple(range(values.ndim)) if axis is None else axis
    total = _views.scalars(part).sum(axes, True, values.scalar)
    if out is None and axis is None:
        return total.item()
    goal = empty(total.shape[: values.ndim], values.dtype) if out is None else out
    _views.scalars(goal).copy_(total.view(_views.scalars(goal).shape))
    return goal


def array_inner(a: _Any, b: _Any, out: _Any = None) -> _Any:
    total = (_views.scalars(a) * _views.scalars(b)).sum(dtype=a.scalar)
    return total.item() if out is None else out.copy_(total)


def array_cast(in_array: _Any, out_array: _Any) -> None:
    out_array.copy_(in_array)


def radix_sort_pairs(keys: _Any, values: _Any, count: int) -> None:
    own_keys, own_values = keys.narrow(0, 0, count), values.narrow(0, 0, count)
    sorted_keys, sorted_values = _tilec.sorting.sort_pairs(own_keys.clone(), own_values.clone())
    own_keys.copy_(sorted_keys)
    own_values.copy_(sorted_values)
