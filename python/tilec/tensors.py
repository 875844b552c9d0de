"""Describes Python's arrays as the C interface's tensors, without copying them."""

import ctypes
import math
import sys
from collections.abc import Sequence
from typing import Any

_CODES = {
    "int": 0,
    "uint": 1,
    "float": 2,
    "bfloat": 4,
    "bool": 6,
    "float8_e4m3fn": 10,
    "float8_e5m2": 12,
    "float8_e8m0fnu": 14,
}
# Each dtype's code and width.
DTYPES = {
    f"{family}{bits}": (_CODES[family], bits)
    for family, widths in [
        ("int", (8, 16, 32, 64)),
        ("uint", (8, 16, 32, 64)),
        ("float", (16, 32, 64)),
        ("bfloat", (16,)),
    ]
    for bits in widths
} | {name: (code, 8) for name, code in _CODES.items() if name == "bool" or "_" in name}
_FAMILIES = {"i": "int", "u": "uint", "f": "float"}
_FOREIGN_ORDER = ">" if sys.byteorder == "little" else "<"
CPU = 1
CUDA = 2


class Tensor(ctypes.Structure):
    """`tilec_tensor`, which is DLPack's `DLTensor`."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )
    owner: object
    read_only = False


class _VersionedTensor(ctypes.Structure):
    """DLPack's `DLManagedTensorVersioned`."""

    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", Tensor),
    )


_READ_ONLY_OR_COPIED = 3  # of its flags; what is written to a copy would be lost
_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
INTERFACES = {"__array_interface__": CPU, "__cuda_array_interface__": CUDA}


def compact_strides(shape: Sequence[int]) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def dtype_name(tensor: Tensor) -> str:
    for name, code in DTYPES.items():
        if code == (tensor.code, tensor.bits) and tensor.lanes == 1:
            return name
    raise TypeError("an array has a dtype that kernels lack")


def is_array(value: Any) -> bool:
    """NumPy's scalars have an interface too, but no memory of their own."""
    numpy = sys.modules.get("numpy")
    if isinstance(value, type) or (numpy is not None and isinstance(value, numpy.generic)):
        return False
    return any(hasattr(value, name) for name in ("__dlpack__", *INTERFACES))


def name_of_typestr(typestr: str) -> str:
    """The dtype of an array interface. What is no number keeps its code, such as V12."""
    order, kind, size = typestr[0], typestr[1], typestr[2:]
    if order == _FOREIGN_ORDER and size != "1":
        raise ValueError("its bytes are swapped; convert it to this machine's byte order")
    if kind in _FAMILIES:
        return f"{_FAMILIES[kind]}{8 * int(size)}"
    return "bool" if kind == "b" else kind + size


def _element_name(array: Any, typestr: str) -> str:
    """An interface cannot name the narrow floats, which NumPy's dtypes and Warp's can."""
    name = name_of_typestr(typestr)
    dtype = getattr(array, "dtype", None)
    dtype = getattr(dtype, "_wp_scalar_type_", dtype)
    own = getattr(dtype, "name", None) or getattr(dtype, "__name__", "")
    return own if own.startswith(("bfloat", "float8")) or hasattr(dtype, "isnative") else name


def _from_interface(array: Any, interface: dict[str, Any], device: int, parts: bool) -> Tensor:
    if interface.get("mask") is not None or not isinstance(interface.get("data"), tuple):
        raise TypeError("it has a mask, or does not give its address")
    typestr, shape = interface["typestr"], list(interface["shape"])
    name = _element_name(array, typestr)
    has_parts = parts and name not in DTYPES and typestr[1] in "Vc"
    if name not in DTYPES and not has_parts:
        raise TypeError(f"kernels take no arrays of {name}")
    size = int(typestr[2:])
    strides = list(interface.get("strides") or (size * n for n in compact_strides(shape)))
    if has_parts:
        name, count = ("uint8", size) if typestr[1] == "V" else (f"float{4 * size}", 2)
        size //= count
        shape, strides = [*shape, count], [*strides, size]
    if all(shape) and any(s % size and n > 1 for s, n in zip(strides, shape, strict=True)):
        raise ValueError(f"its strides {strides} are not whole {size}-byte elements; copy it")
    place = array.__dlpack_device__() if hasattr(array, "__dlpack_device__") else (device, 0)
    address, read_only = interface["data"]
    integers = ctypes.c_int64 * len(shape)
    tensor = Tensor(address, *place, len(shape), *DTYPES[name], 1)
    tensor.shape, tensor.strides = integers(*shape), integers(*(s // size for s in strides))
    tensor.owner, tensor.read_only = (array, interface), read_only
    return tensor


def _from_dlpack(array: Any, parts: bool) -> Tensor:
    if hasattr(array, "is_neg"):  # PyTorch
        if array.is_neg():
            raise ValueError("its memory holds its negation; call resolve_neg() on it")
        array = array.detach()
        if parts and array.is_complex():
            array = sys.modules["torch"].view_as_real(array)
    try:
        capsule = array.__dlpack__(max_version=(1, 0))
    except TypeError:  # its maker is older than DLPack 1.0
        capsule = array.__dlpack__()
    name = _capsule_name(capsule)
    if name == b"dltensor":
        tensor = Tensor.from_buffer_copy(Tensor.from_address(capsule_pointer(capsule, name)))
    else:
        versioned = _VersionedTensor.from_address(capsule_pointer(capsule, name))
        tensor = Tensor.from_buffer_copy(versioned.tensor)
        tensor.read_only = bool(versioned.flags & _READ_ONLY_OR_COPIED)
    if not tensor.strides:
        strides = compact_strides(tensor.shape[: tensor.ndim])
        tensor.strides = (ctypes.c_int64 * tensor.ndim)(*strides)
    tensor.owner = capsule
    return tensor


def interface_name(array: Any) -> str | None:
    """The array interface to read, if any. PyTorch's refuses tensors that DLPack takes."""
    names = [] if hasattr(array, "is_neg") else INTERFACES
    return next((name for name in names if hasattr(array, name)), None)


def as_tensor(array: Any, parts: bool = False) -> Tensor:
    """The descriptor of an array. It keeps what it points to alive.

    Under `parts`, one more axis holds the bytes of a struct, or the parts of a complex number.
    """
    if isinstance(array, Tensor):
        return array
    if not is_array(array):
        raise TypeError(f"expected an array, not {type(array).__name__}")
    name = interface_name(array)
    if name is None:
        return _from_dlpack(array, parts)
    return _from_interface(array, getattr(array, name), INTERFACES[name], parts)
