"""Turns Python's values into the C interface's arguments, refusing any that would be misread."""

import ctypes
import operator
import struct
from collections.abc import Iterator, Sequence
from typing import Any

from tilec.tensors import Tensor, as_tensor

_PACKING = {"bool_": "?", "float16": "e", "float32": "f", "float64": "d"}
_PACKING |= {f"int{8 << n}": code for n, code in enumerate("bhiq")}
_PACKING |= {f"uint{8 << n}": code for n, code in enumerate("BHIQ")}

Parameter = dict[str, Any]


class Grid(ctypes.Structure):
    _fields_ = (("rank", ctypes.c_int32), ("extent", ctypes.c_int64 * 4))


def integer_range(dtype: str) -> range:
    bits = int(dtype.rpartition("int")[2])
    return range(2**bits) if dtype.startswith("u") else range(-(2 ** (bits - 1)), 2 ** (bits - 1))


def _integer(dtype: str, value: Any) -> int:
    number = operator.index(value)
    if number not in integer_range(dtype):
        raise OverflowError(f"{number} does not fit in {dtype}")
    return number


def number(dtype: str, value: Any) -> Any:
    if hasattr(value, "_wp_scalar_type_") or isinstance(value, ctypes._SimpleCData):
        value = value.value
    if "float" in dtype:
        return ctypes.c_double(value).value
    if dtype != "bool_":
        return _integer(dtype, value)
    if value is None or (hasattr(value, "__len__") and not hasattr(value, "dtype")):
        raise TypeError(f"expected a bool, not {type(value).__name__}")
    return bool(value)


def scalar_type(dtype: str) -> Any:
    if "float" in dtype:
        return ctypes.c_double if dtype == "float64" else ctypes.c_float
    return getattr(ctypes, "c_" + dtype.rstrip("_"))


def takes_stream(entry: dict[str, Any], target: str) -> bool:
    """The function that tells a host function's shapes serves both targets, and has no stream."""
    return target == "cuda" and not entry.get("tells_shapes")


def grid(value: Any) -> Grid:
    extents = tuple(value) if isinstance(value, Sequence) else (value,)
    try:
        return Grid(len(extents), tuple(_integer("int64", extent) for extent in extents[:4]))
    except (TypeError, OverflowError) as error:
        raise type(error)(f"the grid: {error}") from None


def stream_handle(stream: Any) -> int:
    """The CUDA stream in a handle, or in an object of PyTorch, CuPy, Numba, Warp or cuda.core."""
    if hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1])
    for name in ("cuda_stream", "ptr", "handle"):
        if hasattr(stream, name):
            handle = getattr(stream, name)
            return int(getattr(handle, "value", handle) or 0)
    if stream is not None and not hasattr(stream, "__index__"):
        raise TypeError(f"unsupported stream type {type(stream).__name__}")
    return _integer("uint64", stream or 0)


def _fields(dtype: Any, offset: int = 0) -> Iterator[tuple[int, Any]]:
    """Each number in a NumPy dtype, with its offset."""
    if dtype.fields:
        for inner, start, *_ in dtype.fields.values():
            yield from _fields(inner, offset + start)
    elif dtype.subdtype:
        for start in range(0, dtype.itemsize, dtype.base.itemsize):
            yield from _fields(dtype.base, offset + start)
    else:
        yield offset, dtype


def _has_layout(parameter: Parameter, array: Any) -> bool:
    """Whether each number of a record is where it belongs. Bytes are taken on trust."""
    import numpy

    if array.nbytes != parameter["size"]:
        return False
    if array.dtype == numpy.uint8 and array.size != len(parameter["parts"]):
        return True
    fields = dict(_fields(numpy.dtype((array.dtype, (array.size,)))))
    for part in parameter["parts"]:
        found = fields.get(part["offset"])
        names = [part["dtype"].rstrip("_")]
        names += ["uint16"] * part["dtype"].endswith("float16") * (array.dtype.fields is not None)
        if part["kind"] == "scalar" and not (
            found is not None and found.isnative and found.name in names
        ):
            return False
    return True


def _record(parameter: Parameter, value: Any) -> bytes:
    """A vector, a matrix or a struct: from bytes, a value with its layout, or its numbers."""
    import numpy

    value = value.__ctype__() if hasattr(value, "__ctype__") else value  # a Warp struct
    parts = parameter["parts"]
    if isinstance(value, bytes | bytearray | ctypes.Structure):
        data = bytes(value)
        if len(data) != parameter["size"]:
            raise TypeError(f"it must have the {parameter['size']} bytes of {parameter['type']}")
        return data
    if hasattr(value, "_wp_scalar_type_"):  # a Warp vector or matrix
        if {part["dtype"].rstrip("_") for part in parts} == {value._wp_scalar_type_.__name__}:
            return _record(parameter, bytes(value))
        value = [list(row) for row in value] if len(value._shape_) == 2 else list(value)
    array = numpy.asarray(value, object if isinstance(value, tuple | list) else None)
    if array.dtype != object and _has_layout(parameter, array):
        return array.tobytes()
    by_value = all(part["kind"] == "scalar" and part["dtype"] in _PACKING for part in parts)
    if not by_value or array.dtype.fields or array.size != len(parts):
        raise TypeError(f"this {type(value).__name__} is not laid out as a {parameter['type']}")
    packed = bytearray(parameter["size"])
    for part, item in zip(parts, array.flat, strict=True):
        dtype = part["dtype"]
        struct.pack_into(_PACKING[dtype], packed, part["offset"], number(dtype, item))
    return bytes(packed)


def _array(parameter: Parameter, value: Any) -> Tensor:
    tensor = as_tensor(value, parts="element" in parameter)
    if parameter["written"] and tensor.read_only:
        raise ValueError("the kernel writes to it, but it is read-only")
    return tensor


def argument(parameter: Parameter, value: Any, tensors: list[Tensor]) -> list[object]:
    """What ctypes passes for one parameter. Adds the descriptors of its arrays to `tensors`."""
    if parameter["kind"] == "scalar":
        return [scalar_type(parameter["dtype"])(number(parameter["dtype"], value))]
    if parameter["kind"] == "record":
        return [_record(parameter, value)]
    if parameter["kind"] == "list":
        items = [_array(parameter, item) for item in value]
        tensors += items
        return [(Tensor * len(items))(*items), ctypes.c_int64(len(items))]
    if value is None:
        return [None]
    tensors.append(_array(parameter, value))
    return [ctypes.byref(tensors[-1])]
