"""Calls the host functions of a built library, and makes the arrays that they return."""

import ctypes
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tilec import arguments as convert
from tilec.arguments import Parameter
from tilec.errors import raise_unless_ok
from tilec.tensors import DTYPES, Tensor


def _bits(part: Parameter) -> int:
    """The alignment of a record's part."""
    return DTYPES[part["dtype"].rstrip("_")][1] if part["kind"] == "scalar" else 64


def _member(parameter: Parameter, value: Any, tensors: list[Tensor]) -> Any:
    """A field of the C struct that stands for a dataclass, a tuple or a list."""
    if parameter["kind"] == "struct":
        return _struct(parameter, value, tensors)
    (packed,) = convert.argument(parameter, value, tensors)
    if parameter["kind"] == "array":
        return ctypes.c_void_p(None if value is None else ctypes.addressof(tensors[-1]))
    if isinstance(packed, bytes):
        word = getattr(ctypes, f"c_uint{max(map(_bits, parameter['parts']))}")
        return (word * (len(packed) // ctypes.sizeof(word))).from_buffer_copy(packed)
    return packed


def _struct(parameter: Parameter, value: Any, tensors: list[Tensor]) -> ctypes.Structure:
    fields = parameter["fields"]
    if parameter["sequence"]:
        items = [value[int(field["name"].removeprefix("item"))] for field in fields]
    elif isinstance(value, Mapping):
        items = [value[field["name"]] for field in fields]
    else:
        items = [getattr(value, field["name"]) for field in fields]
    members = [_member(field, item, tensors) for field, item in zip(fields, items, strict=True)]
    layout = [(f"field{index}", type(member)) for index, member in enumerate(members)]
    made: ctypes.Structure = type("Struct", (ctypes.Structure,), {"_fields_": layout})(*members)
    return made


def _empty_like(example: Any, shape: Sequence[int], dtype: str) -> Any:
    """An array of the package, and on the device, of `example`."""
    package = type(example).__module__.partition(".")[0]
    dtype = dtype.rstrip("_")
    if package in ("torch", "warp"):
        module = sys.modules[package]
        return module.empty(shape, dtype=getattr(module, dtype), device=example.device)
    import numpy

    return (sys.modules["cupy"] if package == "cupy" else numpy).empty(shape, dtype)


def _first_array(parameters: Sequence[Parameter], values: Sequence[Any]) -> Any:
    pairs = zip(parameters, values, strict=True)
    return next((v for p, v in pairs if p["kind"] == "array" and v is not None), None)


class HostEntry:
    """One host function under one signature: `entry(*arguments)` gives what it returns."""

    def __init__(self, handle_of: Callable[[str], ctypes.CDLL], description: Parameter) -> None:
        self._handle_of = handle_of
        self._first_target = min(description.keys() & {"cpu", "cuda"})
        self._arrays = [result for result in description["results"] if result["kind"] == "array"]
        self.description = description
        self.constants: dict[str, Any] = description["constants"]

    def result_shapes(self, *arguments: Any) -> list[tuple[int, ...]]:
        """The shape of each array that a call with these arguments would return."""
        if not self._arrays:
            return []
        shapes = [(ctypes.c_int64 * result["rank"])() for result in self._arrays]
        handle = self._handle_of(self._first_target)
        tensors: list[Tensor] = []
        packed = self._pack(arguments, tensors)
        function = getattr(handle, self.description["host"]["results_symbol"])
        raise_unless_ok(handle, function(*packed, *shapes))
        return [tuple(shape) for shape in shapes]

    def __call__(
        self,
        *arguments: Any,
        out: Sequence[Any] | None = None,
        stream: Any = 0,
        target: str | None = None,
    ) -> Any:
        """Runs on `target`; by default, where the arrays are.

        The arrays that it returns are those in `out`, or new ones like its first array argument.
        """
        name = self.description["name"]
        tensors: list[Tensor] = []
        packed = self._pack(arguments, tensors)
        if out is None:
            example = _first_array(self.description["parameters"], arguments)
            wanted = zip(self.result_shapes(*arguments), self._arrays, strict=True)
            out = [_empty_like(example, shape, result["dtype"]) for shape, result in wanted]
        if len(out) != len(self._arrays):
            raise TypeError(f"{name} returns {len(self._arrays)} arrays, and `out` has {len(out)}")
        arrays, results = iter(out), []
        for result in self.description["results"]:
            if result["kind"] == "array":
                results.append(next(arrays))
                packed += convert.argument(result, results[-1], tensors)
            else:
                results.append(convert.scalar_type(result["dtype"])())
                packed.append(ctypes.byref(results[-1]))
        target = convert.choose_target(self.description, target, tensors)
        if target == "cuda":
            packed.insert(0, ctypes.c_void_p(convert.stream_handle(stream)))
        handle = self._handle_of(target)
        raise_unless_ok(handle, getattr(handle, self.description[target]["symbol"])(*packed))
        values = [r.value if isinstance(r, ctypes._SimpleCData) else r for r in results]
        return tuple(values) if len(values) > 1 else next(iter(values), None)

    def _pack(self, arguments: Sequence[Any], tensors: list[Tensor]) -> list[object]:
        name, parameters = self.description["name"], self.description["parameters"]
        if len(arguments) != len(parameters):
            raise TypeError(f"{name} takes: {', '.join(p['name'] for p in parameters)}")
        packed: list[object] = []
        for parameter, argument in zip(parameters, arguments, strict=True):
            with convert.blaming(name, parameter):
                if parameter["kind"] == "struct":
                    packed.append(ctypes.byref(_struct(parameter, argument, tensors)))
                else:
                    packed += convert.argument(parameter, argument, tensors)
        return packed
