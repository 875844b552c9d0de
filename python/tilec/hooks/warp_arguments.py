"""Turns the arguments of a Warp kernel into those of its entry point."""

import ctypes
import functools
import struct
import sys
from collections.abc import Sequence
from typing import Any

from tilec import arguments as convert
from tilec.entry import Entry
from tilec.hooks.warp_spelling import internal
from tilec.tensors import _CODES, CPU, CUDA, Tensor

_MOST_DESCRIPTORS = 64  # that one parameter keeps
_USUAL = {"float32": float, "int32": int, "bool_": bool}


def tensor_for(parameter: dict[str, Any], array: Any, device: Any) -> Tensor:
    """A descriptor from Warp's `array_t`. The manifest has the axes of its elements."""
    name = parameter["dtype"]
    family = name.rstrip("_0123456789")
    code, bits = _CODES[family], int(name.removeprefix(family).strip("_") or 8)
    rank = parameter["shape"].count(None)
    integers = ctypes.c_int64 * parameter["rank"]
    place = (CPU, 0) if device.is_cpu else (CUDA, device.ordinal)
    tensor = Tensor(array.data, *place, parameter["rank"], code, bits, 1)
    tensor.shape = integers(*array.shape[:rank], *parameter["shape"][rank:])
    strides = [stride * 8 // bits for stride in array.strides[:rank]]
    tensor.strides = integers(*strides, *parameter["strides"][rank:])
    return tensor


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
        self._descriptors: dict[bytes, Any] = {}  # by the bytes of Warp's own
        is_scalar = described["kind"] == "scalar"
        self._usual = _USUAL.get(described["dtype"]) if is_scalar else None
        self._scalar: Any = is_scalar and convert.scalar_type(described["dtype"])
        self.last: tuple[object, Any] = (self, None)  # an array's own `array_t`, and what it gave

    def __call__(self, value: Any) -> Any:
        if type(value) is self._usual:
            return self._scalar(value)
        if self._described["kind"] == "array":
            return self._array(value)
        argument = argument_for(self._described, self._pack(value), self._device)
        return convert.argument(self._described, argument, [])[0]

    def _array(self, value: Any) -> Any:
        kind = self._type
        is_array = type(value) is sys.modules["warp"].array
        fits = is_array and value.dtype is kind.dtype and value.ndim == kind.ndim
        packed = value.__ctype__() if fits else self._pack(value)
        found = self._descriptors.get(key := bytes(packed))
        if found is None:
            if len(self._descriptors) >= _MOST_DESCRIPTORS:
                self._descriptors.clear()
            found = ctypes.byref(tensor_for(self._described, packed, self._device))
            self._descriptors[key] = found
        if is_array:
            self.last = packed, found
        return found


class Launcher:
    """Launches a kernel forward and at once, in a few microseconds: a simulator's step has dozens
    of launches, each with dozens of arrays."""

    def __init__(self, kernel: Any, entry: Entry, device: Any) -> None:
        self._entry, self._device = entry, device
        self._function = entry.function("cpu" if device.is_cpu else "cuda")
        pairs = zip(kernel.adj.args, entry.description["parameters"], strict=True)
        self._parameters = [_Parameter(kernel, var, described, device) for var, described in pairs]

    def __call__(self, extents: Sequence[int], values: Sequence[Any], stream: Any) -> None:
        packed = [
            last[1] if (last := own.last)[0] is getattr(value, "ctype", None) else own(value)
            for own, value in zip(self._parameters, values, strict=True)
        ]
        grid = convert.Grid(len(extents), tuple(extents))
        if self._device.is_cpu:
            status = self._function(grid, *packed)
        else:
            handle = ctypes.c_void_p((stream or self._device.stream).cuda_stream)
            with self._device.context_guard:
                status = self._function(handle, grid, *packed)
        if status:
            raise self._entry.failure(status)
