"""The dataclasses, dictionaries, lists and tuples that host functions take, as C structs."""

import ctypes
from collections.abc import Mapping
from typing import Any, NamedTuple

from tilec.arguments import Parameter, scalar_type
from tilec.tensors import DTYPES


class Layout(NamedTuple):
    size: int
    alignment: int
    offsets: list[int]  # of each of its leaves


def leaves(parameter: Parameter) -> list[Parameter]:
    """The arrays, numbers and records in a parameter, each named by its path."""
    if parameter["kind"] != "struct":
        return [parameter]
    inner = (leaf for field in parameter["fields"] for leaf in leaves(field))
    return [leaf | {"name": f"{parameter['name']}.{leaf['name']}"} for leaf in inner]


def layout(parameter: Parameter) -> Layout:
    if parameter["kind"] == "record":
        parts = parameter["parts"]
        bits = (DTYPES[p["dtype"].rstrip("_")][1] if p["kind"] == "scalar" else 64 for p in parts)
        return Layout(parameter["size"], max(bits) // 8, [0])
    if parameter["kind"] != "struct":
        kind = scalar_type(parameter["dtype"]) if parameter["kind"] == "scalar" else ctypes.c_void_p
        return Layout(ctypes.sizeof(kind), ctypes.alignment(kind), [0])
    size, alignment, offsets = 0, 1, []
    for field in map(layout, parameter["fields"]):
        size += -size % field.alignment
        offsets += [size + offset for offset in field.offsets]
        size, alignment = size + field.size, max(alignment, field.alignment)
    return Layout(size + -size % alignment, alignment, offsets)


def flatten(parameter: Parameter, value: Any, values: list[Any]) -> None:
    """Adds what `value` has for each of the parameter's leaves. Built-in parts are not read."""
    if parameter["kind"] != "struct":
        values.append(value)
        return
    for field in parameter["fields"]:
        name = field["name"]
        try:
            if parameter["sequence"]:
                item = value[int(name.removeprefix("item"))]
            else:
                item = value[name] if isinstance(value, Mapping) else getattr(value, name)
        except (LookupError, AttributeError, TypeError):
            raise TypeError(f"`{parameter['name']}` lacks `{name}`") from None
        flatten(field, item, values)
    if parameter["sequence"] and field["kind"] != "scalar":
        surplus = value[int(name.removeprefix("item")) + 1 :]
        if any(type(other) is type(item) for other in surplus):
            raise TypeError(f"`{parameter['name']}` has more items than its signature")


def pack(parameter: Parameter, converted: list[Any]) -> bytes:
    """The struct, from what ctypes would pass for each leaf. Those must outlive it."""
    size, _, offsets = layout(parameter)
    data = bytearray(size)
    for leaf, offset, item in zip(leaves(parameter), offsets, converted, strict=True):
        pointer = ctypes.cast(item, ctypes.c_void_p) if leaf["kind"] == "array" else None
        part = bytes(item if pointer is None else pointer)
        data[offset : offset + len(part)] = part
    return bytes(data)
