"""Turns the arguments of a Warp kernel into those of its entry point."""

import ctypes
import functools
import struct
import sys
from collections.abc import Callable, Sequence
from typing import Any

from tilec import arguments as convert
from tilec.entry import Entry
from tilec.hooks.warp_spelling import internal
from tilec.tensors import _CODES, CPU, CUDA, Tensor

_MOST_LAYOUTS = 64  # that one parameter keeps
_BAD_ARGUMENT = 1
_USUAL = {"float32": float, "int32": int, "bool_": bool}


def tensor_for(parameter: dict[str, Any], array: Any, device: Any) -> Tensor:
    """A descriptor from Warp's `array_t`. The manifest has the axes of its elements."""
    name = parameter["dtype"]
    family = name.rstrip("_0123456789")
    code, bits = _CODES[family], int(name.removeprefix(family).strip("_") or 8)
    rank = max(array.ndim, parameter["shape"].count(None))
    integers = ctypes.c_int64 * parameter["rank"]
    place = (CPU, 0) if device.is_cpu else (CUDA, device.ordinal)
    tensor = Tensor(array.data, *place, parameter["rank"], code, bits, 1)
    tensor.shape = integers(*array.shape[:rank], *parameter["shape"][rank:])
    strides = [stride * 8 // bits for stride in array.strides[:rank]]
    tensor.strides = integers(*strides, *parameter["strides"][rank:])
    return tensor


def is_contiguous(kind: Any, packed: Any) -> bool:
    """Whether an argument in Warp's C form keeps the promise of the option `contiguous`."""
    if type(packed).__name__ != "array_t" or not packed.data:
        return True
    return bool(packed.strides[packed.ndim - 1] == internal("types").type_size_in_bytes(kind.dtype))


def fixed_axes(kind: Any, packed: Any) -> str:
    """The extents and strides of an argument in Warp's C form, as a signature promises them."""
    if type(packed).__name__ != "array_t" or not packed.data:
        return ""
    size = internal("types").type_size_in_bytes(kind.dtype)
    axes = [(packed.shape[axis], packed.strides[axis]) for axis in range(packed.ndim)]
    if any(stride < 0 or stride % size for _, stride in axes):
        return ""
    return ", ".join(f":{extent}:{stride // size}" for extent, stride in axes)


def _with_indices(packed: Any) -> bytes:
    """An `indexedarray_t` as its data, and then an array of indices for each axis."""
    array_t = internal("types").array_t
    lists = [
        array_t(data=packed.indices[axis], ndim=1, shape=(packed.shape[axis],), strides=(4,))
        if packed.indices[axis]
        else array_t()
        for axis in range(packed.data.ndim)
    ]
    return b"".join(map(bytes, [packed.data, *lists]))


def argument_for(parameter: dict[str, Any], packed: Any, device: Any) -> Any:
    """What an `Entry` takes for an argument in Warp's C form."""
    if parameter["kind"] == "array":
        return tensor_for(parameter, packed, device)
    if parameter["kind"] == "record":
        return _with_indices(packed) if type(packed).__name__ == "indexedarray_t" else bytes(packed)
    if parameter["dtype"] == "float16":
        return struct.unpack("e", bytes(packed))[0]
    if parameter["dtype"] == "bfloat16":
        return struct.unpack("f", bytes(2) + bytes(packed))[0]
    return packed.value


class _Parameter:
    """Gives what ctypes passes for a Python value. Warp packs or refuses the unusual ones."""

    def __init__(self, kernel: Any, var: Any, described: dict[str, Any], device: Any) -> None:
        pack_arg = internal("context").pack_arg
        self._pack = functools.partial(pack_arg, kernel, var.type, var.label, device=device)
        self._type, self._described, self._device = var.type, described, device
        self._layouts: dict[object, Tensor] = {}  # by an array's shape and strides
        is_scalar = described["kind"] == "scalar"
        self._usual = _USUAL.get(described["dtype"]) if is_scalar else None
        self._scalar: Any = is_scalar and convert.scalar_type(described["dtype"])
        self._array = sys.modules["warp"].array if described["kind"] == "array" else None
        self.last: tuple[object, Any] = (self, None)  # an array's own `array_t`, and what it gave
        self.is_contiguous = True  # so far

    def __call__(self, value: Any) -> Any:
        if type(value) is self._usual:
            return self._scalar(value)
        if self._array is None:
            argument = argument_for(self._described, self._pack(value), self._device)
            return convert.argument(self._described, argument, [])[0]
        if value is None:
            return self._absent
        is_usual = type(value) is self._array and value.dtype is self._type.dtype
        if not is_usual or value.device is not self._device:
            return ctypes.byref(self._descriptor(value))
        layout = self._layouts.get(key := (value.shape, value.strides))
        if layout is None:
            if len(self._layouts) >= _MOST_LAYOUTS:
                self._layouts.clear()
            layout = self._layouts[key] = self._descriptor(value)
        tensor = Tensor.from_buffer_copy(layout)
        tensor.data, tensor.owner = value.ptr, layout
        found = ctypes.byref(tensor)
        self.last = value.ctype or self, found
        return found

    @functools.cached_property
    def _absent(self) -> Any:
        return ctypes.byref(self._descriptor(None))

    def _descriptor(self, value: Any) -> Tensor:
        packed = self._pack(value)
        self.is_contiguous &= is_contiguous(self._type, packed)
        return tensor_for(self._described, packed, self._device)


@functools.lru_cache(maxsize=1024)
def _grid(*extents: int) -> Any:
    return convert.Grid(len(extents), extents)


class Launcher:
    """Launches a kernel forward and at once, in a few microseconds: a simulator's step has dozens
    of launches, each with dozens of arrays. `entry(contiguous)` builds it. It keeps that promise
    until the first array that breaks it."""

    def __init__(self, kernel: Any, entry: Callable[[bool], Entry], device: Any) -> None:
        self._build, self._device, self._is_cpu = entry, device, device.is_cpu
        self._choose(contiguous=True)
        pairs = zip(kernel.adj.args, self.entry.description["parameters"], strict=True)
        self._parameters = [_Parameter(kernel, var, described, device) for var, described in pairs]

    def _choose(self, contiguous: bool) -> None:
        self.entry, self._is_contiguous = self._build(contiguous), contiguous
        self._function = self.entry.function("cpu" if self._is_cpu else "cuda")

    def __call__(self, extents: Sequence[int], values: Sequence[Any], stream: Any) -> None:
        packed = [
            last[1] if (last := own.last)[0] is getattr(value, "ctype", None) else own(value)
            for own, value in zip(self._parameters, values, strict=True)
        ]
        if self._is_cpu:
            status = self._function(_grid(*extents), *packed)
        else:
            handle = ctypes.c_void_p((stream or self._device.stream).cuda_stream)
            with self._device.context_guard:
                status = self._function(handle, _grid(*extents), *packed)
        if not status:
            return
        is_kept = not self._is_contiguous or all(own.is_contiguous for own in self._parameters)
        if is_kept or status != _BAD_ARGUMENT:
            raise self.entry.failure(status)
        self._choose(contiguous=False)  # nothing has run
        self(extents, values, stream)
