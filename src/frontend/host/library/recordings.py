"""What the source of a recording uses of the module `tilec`: its state, and views of memory."""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import _tilec
import cuda.tile as ct
from _tilec import arrays, dtypes, require, views

Shape = tuple[int, ...]
_ALIGNMENT = 16


def search_path(*folders: str) -> None:
    """The compiler reads this call as it is written, when it looks for a module."""


def release(warp: str = "", cutile: str = "") -> None:
    """And this one when it reads the file."""


@dataclass(frozen=True)
class Saved:
    """An array in a state. `at` and `strides` count bytes."""

    dtype: Any
    shape: Shape
    at: int
    strides: Shape | None = None
    part_of: str | None = None  # an earlier array that it overlaps


class State:
    def __init__(self, file: str, size: int, layout: int, saved: dict[str, Saved]) -> None:
        self.file, self.size, self.layout, self.saved = file, size, layout, saved


def _array(memory: Any, dtype: Any, shape: Shape, offset: int, strides: Shape | None) -> Any:
    element, scalar, inner = None, dtypes.named(dtype, "warp"), ()
    if not isinstance(scalar, ct.DType):
        element, scalar, inner, _ = _tilec.wp.storage(scalar)
    size = scalar.itemsize
    if offset % size or (strides is not None and any(stride % size for stride in strides)):
        _tilec.refuse("this array is not aligned to its ", size, "-byte scalars")
    steps = (
        views.compact_steps(shape, views.count(inner))
        if strides is None
        else tuple(stride // size for stride in strides)
    )
    return arrays.Array(memory, None, offset // size, shape, steps, scalar, element, inner, "warp")


def view(base: Any, dtype: Any, shape: Shape, at: int = 0, strides: Shape | None = None) -> Any:
    """Another array in the memory of `base`, `at` bytes on. With no `base` its address is null."""
    if base is None:
        return _array(_tilec.no_memory(), dtype, shape, 0, strides)
    return _array(base.memory, dtype, shape, base.offset * base.scalar.itemsize + at, strides)


def struct(kind: Any, /, **fields: Any) -> Any:
    """An object of a `wp.struct`."""
    made = kind()
    for name, value in fields.items():
        setattr(made, name, value)
    return made


def refit_tree(bvh: int, nodes: int) -> None:
    _tilec.structures.refit_tree(bvh, nodes)


def rebuild_tree(bvh: int, items: int) -> None:
    _tilec.structures.rebuild_tree(bvh, items)


def measure_mesh(mesh: int, faces: int) -> None:
    _tilec.structures.measure_mesh(mesh, faces)


def refit_mesh(mesh: int, faces: int, nodes: int) -> None:
    _tilec.structures.refit_mesh(mesh, faces, nodes)


def build_grid(grid: int, points: Any, width: float, cells: int) -> None:
    _tilec.structures.build_grid(grid, points, width, cells)


def named_arrays(state: State) -> list[Any]:
    """The name, dtype, offset, extents and strides of each array that C and C++ see."""
    named = []
    for name, saved in state.saved.items():
        if not name.startswith("_"):
            flat = views.scalars(_array(None, saved.dtype, saved.shape, saved.at, saved.strides))
            named.append((name, flat.scalar, saved.at, flat.shape, flat.steps))
    return named


def _lies_within(array: Any, at: int, size: int) -> bool:
    low, high = at, at + array.itemsize
    for extent, stride in zip(array.shape, array.strides, strict=True):
        reach = (extent - 1) * stride
        low, high = low + min(reach, 0), high + max(reach, 0)
    return 0 in array.shape or (low >= 0 and high <= size)


def opened(state: State, whole: Any) -> Any:
    """What the function sees of its state: each array as an attribute."""
    require(_tilec.address(whole) % _ALIGNMENT == 0, "the state is not aligned to 16 bytes")
    made = {}
    for name, saved in state.saved.items():
        first = state.saved[saved.part_of or name].at // _ALIGNMENT * _ALIGNMENT
        memory = (
            made[saved.part_of].memory
            if saved.part_of
            else _tilec.view(whole, ct.uint8, first, (state.size - first,), (1,))
        )
        made[name] = _array(memory, saved.dtype, saved.shape, saved.at - first, saved.strides)
        if not _lies_within(made[name], saved.at, state.size):
            _tilec.refuse("`", name, "` does not lie within the state's ", state.size, " bytes")
    return SimpleNamespace(**made)
