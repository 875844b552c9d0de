"""Describes Python's arrays as the C interface's tensors, without copying them."""

import ctypes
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


_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def as_tensor(array: Any) -> Tensor:
    """The descriptor of a NumPy or DLPack array. It keeps what it points to alive."""
    if isinstance(array, Tensor):
        return array
    if hasattr(array, "__array_interface__"):  # NumPy's DLPack export lacks the narrow floats
        name = array.dtype.name
        integers = ctypes.c_int64 * array.ndim
        strides = integers(*(stride // array.itemsize for stride in array.strides))
        code = _CODES[name if name in _CODES else name.rstrip("0123456789")]
        tensor = Tensor(array.ctypes.data, CPU, 0, array.ndim, code, 8 * array.itemsize, 1)
        tensor.shape, tensor.strides, tensor.owner = integers(*array.shape), strides, array
        return tensor
    capsule = (array.detach() if hasattr(array, "detach") else array).__dlpack__()
    tensor = Tensor.from_address(_capsule_pointer(capsule, b"dltensor"))
    tensor.owner = capsule
    return tensor
