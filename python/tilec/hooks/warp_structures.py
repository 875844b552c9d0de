"""Finds the memory of Warp's meshes, trees, hash grids and volumes, for a recording's state."""

import functools
import gc
import math
import struct
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from tilec.recorder.memory import Memory, Reader, Region, Unrecordable, View, read_host

Pointers = dict[int, int]  # by offset, the number of bytes that kernels read through each


def _read_device(device: Any, address: int, length: int) -> bytes:
    warp = sys.modules["warp"]
    warp.synchronize_device(device)
    return bytes(warp.array(ptr=address, dtype=warp.uint8, shape=length, device=device).numpy())


def reader(device: Any) -> Reader:
    return read_host if device.is_cpu else functools.partial(_read_device, device)


# ---- The layouts are those of tilec_runtime/spatial.hpp.


def _tree_counts(data: bytes) -> tuple[int, ...]:
    """The nodes that it has room for, and its items."""
    return struct.unpack_from("44xi40xi", data)


def _tree(data: bytes) -> Pointers:
    nodes, items = _tree_counts(data)
    pointers = {0: 16 * nodes, 8: 16 * nodes, 16: 4 * nodes, 24: 0, 32: 4 * items, 56: 4}
    return pointers | {64: 12 * items, 72: 12 * items, 80: 4 * items, 104: 0}


def _mesh(data: bytes) -> Pointers:
    faces, nodes = struct.unpack_from("196xi44xi", data)
    pointers = {168: 12 * faces, 176: 12 * faces, 184: 144 * nodes, 312: 0}
    for field, itemsize in ((0, 12), (56, 12), (112, 4)):
        count, stride = struct.unpack_from("16xi12xi", data, field)
        pointers |= {field: count and (count - 1) * stride + itemsize, field + 8: 0}
    return pointers | {200 + offset: length for offset, length in _tree(data[200:]).items()}


def _grid_counts(data: bytes) -> tuple[int, int, bool]:
    """Its cells, its points, and whether those have groups."""
    *extents, points, has_groups = struct.unpack_from("40x4i8xi", data)
    return math.prod(extents), points, bool(has_groups)


def _hash_grid(data: bytes) -> Pointers:
    cells, points, has_groups = _grid_counts(data)
    ranges = 4 * cells
    keys = 8 * points if has_groups else 0
    return {0: 4 * points, 8: 4 * points, 16: keys, 24: ranges, 32: ranges, 72: 0}


_LAYOUTS: dict[str, tuple[int, Callable[[bytes], Pointers]]] = {
    "Bvh": (112, _tree),
    "Mesh": (324, _mesh),
    "HashGrid": (96, _hash_grid),
    "Volume": (40, lambda data: {}),
}


# ---- The sizes that a recorded update of a structure is launched with, from its bytes


def tree_sizes(data: bytes) -> str:
    """All the nodes that it has room for, since a rebuild may come to use them."""
    return f"nodes={_tree_counts(data)[0]}"


def rebuilt_sizes(data: bytes) -> str:
    nodes, items = _tree_counts(data)
    if not 0 < 2 * items - 1 <= nodes:
        raise Unrecordable("this tree has no items, or too few nodes to be rebuilt in a recording")
    return f"items={items}"


def mesh_sizes(data: bytes) -> str:
    moments, faces = struct.unpack_from("184xQ4xi", data)
    if moments:
        raise Unrecordable("a mesh with `support_winding_number` cannot be refitted in a recording")
    return f"faces={faces}, {tree_sizes(data[200:])}"


def grid_sizes(data: bytes, count: int) -> str:
    cells, points, has_groups = _grid_counts(data)
    if has_groups or points != count:
        raise Unrecordable(
            "build this grid once before the recording, with as many points and with no groups"
        )
    return f"cells={cells}"


def claim(
    memory: Memory, spans: list[tuple[int, int]], read: Reader, owner: Any, kind: str
) -> list[View]:
    """Makes known the memory that lies at these addresses, with these lengths."""
    parts = [Region(start, start + n, read, [owner]) for start, n in spans if start and n > 0]
    for part in parts:
        known = memory.at(part.start)
        if known is None:
            memory.add(part)
        elif known.made_as or known.end < part.end:
            raise Unrecordable(f"a {kind} is not laid out as a recording expects")
    return [part.bytes_as(kind.lower()) for part in parts]


class Structures:
    def __init__(self, memory: Memory) -> None:
        kinds = tuple(getattr(sys.modules["warp"], name) for name in _LAYOUTS)
        found = [each for each in gc.get_objects() if issubclass(type(each), kinds)]
        self._memory = memory
        self._owners = {int(each.id): each for each in found if getattr(each, "id", None)}

    def among(self, numbers: Any) -> Any:
        """Which of these are ids."""
        return np.isin(numbers, np.array([*self._owners], np.uint64))

    def parts(self, handle: int) -> list[View]:
        """The bytes that an id points to, and then those that they do."""
        owner = self._owners[handle]
        kind = next(
            name for name in _LAYOUTS if isinstance(owner, getattr(sys.modules["warp"], name))
        )
        (size, pointers_in), read = _LAYOUTS[kind], reader(owner.device)
        if kind == "HashGrid" and getattr(owner, "dtype", None) is not sys.modules["warp"].float64:
            size -= 8  # its last two numbers are narrower
        data = read(handle, size)
        spans = [(handle, struct.unpack_from("32xQ", data)[0] if kind == "Volume" else size)]
        for offset, length in pointers_in(data).items():
            self._memory.slots.add(handle + offset)
            spans.append((struct.unpack_from("Q", data, offset)[0], length))
        return claim(self._memory, spans, read, owner, kind)
