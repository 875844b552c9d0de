"""Reads the arguments of a cuTile launch: their types for the signature, and their values."""

import dataclasses
import enum
import sys
from collections.abc import Callable, Sequence
from typing import Any

from tilec.tensors import Tensor, as_tensor, dtype_name, is_array

CUTILE = "tilec.module('cuda.tile')"
_ANNOTATED = "tilec.module('typing').Annotated"
_INT32_LIMIT = 1 << 31


def _dtype(tensor: Tensor) -> str:
    return dtype_name(tensor).replace("bool", "bool_")


def _static(axes: Sequence[int], rows: list[list[int]], what: str) -> dict[int, int]:
    """The values on the annotated axes, which all arrays of a list must share."""
    rank = len(rows[0])
    fixed: dict[int, int] = {}
    for given in axes:
        if not -rank <= given < rank:
            raise ValueError(f"static_{what}_dims contains axis {given} but array rank is {rank}")
        axis = given % rank
        if axis in fixed:
            raise ValueError(f"static_{what}_dims contains duplicate axis {axis}")
        fixed[axis] = rows[0][axis]
        if any(row[axis] != fixed[axis] for row in rows):
            raise ValueError(f"the arrays of a list vary in static {what} at axis {axis}")
    return fixed


def array_type(dtype: str, rank: int, extents: dict[int, int], strides: dict[int, int]) -> str:
    def axis_text(axis: int) -> str:
        extent = extents.get(axis, "")
        return f":{extent}:{strides[axis]}" if axis in strides else str(extent) or ":"

    return f"{dtype}[{', '.join(map(axis_text, range(rank))) or '()'}]"


def _arrays_type(tensors: list[Tensor], annotation: Any, form: str) -> str:
    first = tensors[0]
    if any(_dtype(tensor) != _dtype(first) or tensor.ndim != first.ndim for tensor in tensors):
        raise TypeError("the arrays of a list vary in data type or in rank")
    shapes = [tensor.shape[: first.ndim] for tensor in tensors]
    strides = [tensor.strides[: first.ndim] for tensor in tensors]
    text = form.format(
        array_type(
            _dtype(first),
            first.ndim,
            _static(getattr(annotation, "static_shape_dims", ()), shapes, "shape"),
            _static(getattr(annotation, "static_stride_dims", ()), strides, "stride"),
        )
    )
    if annotation is not None and annotation.index_dtype.name == "int64":
        return f"{CUTILE}.IndexedWithInt64[{text}]"
    if any(number >= _INT32_LIMIT for row in shapes + strides for number in row):
        raise OverflowError("a shape or a stride is too big; annotate with ct.IndexedWithInt64")
    return text


def _scalar_type(value: bool | int | float, annotation: Any) -> str:
    if isinstance(value, bool | float):
        return "bool_" if isinstance(value, bool) else "float32"
    bits = 32 if annotation is None else annotation.dtype.bitwidth
    if not -(1 << bits - 1) <= value < 1 << bits - 1:
        raise OverflowError(f"the argument {value} does not fit in int{bits}")
    return f"int{bits}"


def takes_objects() -> bool:
    """Whether the installed launcher takes dataclasses, strings, enum members and dtypes."""
    return hasattr(sys.modules["cuda.tile._cext"].CallingConvention, "cutile_python_v3")


def _is_always_constant(value: Any) -> bool:
    kinds = (str, enum.Enum, sys.modules["cuda.tile"].DType)
    foreign = type(value).__module__.startswith(("torch", "numpy.dtypes")) and not is_array(value)
    return value is None or (takes_objects() and (isinstance(value, kinds) or foreign))


class ArgumentReader:
    """Collects in `values` what the entry point takes: tuples flattened, constants left out."""

    def __init__(self, spell: Callable[[Any], str]) -> None:
        self.values: list[Any] = []
        self._spell = spell

    def read_all(self, function: Any, arguments: Sequence[Any]) -> str:
        """The arguments of a signature, for one of cuTile's annotated functions."""
        names = list(function.pysig.parameters)
        if len(arguments) != len(names):
            raise TypeError(f"the kernel expects {len(names)} arguments but got {len(arguments)}")
        types = map(self._read, arguments, function.parameter_annotations)
        return ", ".join(f"{name}={spelt}" for name, spelt in zip(names, types, strict=True))

    def _read_dataclass(self, value: Any, node: Any) -> str:
        if not takes_objects():
            raise TypeError(f"a kernel cannot take {type(value).__name__}, but as a Constant")
        # A bare dtype in a dataclass would be that field's value.
        fields = [
            f"{field.name}={_ANNOTATED}[{self._read(getattr(value, field.name), node)}, None]"
            for field in dataclasses.fields(value)
        ]
        return f"tilec.instance({', '.join([self._spell(type(value)), *fields])})"

    def _read(self, value: Any, node: Any) -> str:
        """The type of an argument, under one node of cuTile's tree of annotations."""
        if type(value) is tuple:
            nodes = getattr(node, "items", [getattr(node, "each", node)] * len(value))
            if len(nodes) != len(value):
                raise TypeError(
                    f"got a tuple of length {len(value)} for a parameter annotated as a tuple of "
                    f"length {len(nodes)}"
                )
            items = [self._read(item, inner) for item, inner in zip(value, nodes, strict=True)]
            return f"({', '.join(items)}{',' * (len(items) == 1)})"
        if node.KIND != "leaf":
            raise TypeError("got a non-tuple argument for a parameter annotated as a tuple")
        node.validate()
        if not node.constant and dataclasses.is_dataclass(value) and not isinstance(value, type):
            return self._read_dataclass(value, node)
        for annotation, fits, kind in (
            (node.constant, not isinstance(value, list) and not is_array(value), "Constant"),
            (node.array, is_array(value), "an array"),
            (node.list, isinstance(value, list), "a list"),
            (node.scalar, isinstance(value, int), "an integer"),
        ):
            if annotation and not fits:
                raise TypeError(f"got {type(value).__name__} for a parameter annotated as {kind}")
        if node.constant or _is_always_constant(value):
            return f"{CUTILE}.Constant[{self._spell(value)}]"
        if isinstance(value, bool | int | float):
            self.values.append(value)
            return _scalar_type(value, node.scalar)
        if is_array(value):
            self.values.append(as_tensor(value))
            return _arrays_type(self.values[-1:], node.array, "{}")
        if not isinstance(value, list):
            raise TypeError(f"a kernel cannot take {type(value).__name__}, but as a Constant")
        if not value or not all(map(is_array, value)):
            raise TypeError("a list argument must hold one or more arrays, and nothing else")
        self.values.append([as_tensor(item) for item in value])
        return _arrays_type(self.values[-1], node.list and node.list.element, "list[{}]")
