"""Views of an array: the same memory, with another offset, shape or strides."""

from dataclasses import replace
from typing import Any

import _tilec
from _tilec import choose, known, require

Array = Any
Shape = tuple[int, ...]


def count(shape: Shape, unit: int = 1) -> int:
    total = unit
    for extent in shape[::-1]:
        total = total * extent
    return total


def compact_steps(shape: Shape, unit: int = 1) -> Shape:
    return tuple(count(shape[axis + 1 :], unit) for axis in range(len(shape)))


def _is_run(shape: Shape, steps: Shape, unit: int) -> bool:
    """Whether the elements follow each other in row-major order, `unit` apart."""
    holds = True
    for extent, step, wanted in zip(shape, steps, compact_steps(shape, unit), strict=True):
        holds = holds & ((extent == 1) | (step == wanted))
    return holds


def is_compact(x: Array) -> bool:
    return _is_run(x.shape, x.steps, count(x.inner)) | (count(x.shape) == 0)


def axis_of(dim: int, rank: int) -> int:
    axis = _tilec.constant(dim)
    require(-max(rank, 1) <= axis < max(rank, 1), "an array of rank ", rank, " has no axis ", axis)
    return axis + max(rank, 1) if axis < 0 else axis


def _without(shape: Shape, axis: int) -> Shape:
    return shape[:axis] + shape[axis + 1 :]


def _with(shape: Shape, axis: int, value: int) -> Shape:
    return (*shape[:axis], value, *shape[axis + 1 :])


def _completed(old: Shape, new: Shape) -> Shape:
    """`new` with its -1 filled in. Extents that both have cancel, so that `(M, N)` as `(-1, N)`
    gives `M` itself."""
    places = [axis for axis, extent in enumerate(new) if known(extent == -1)]
    left, right = list(old), []
    for extent in _without(new, places[0]) if places else new:
        require(extent >= 0, "a shape cannot have the extent ", extent)
        same = [axis for axis, other in enumerate(left) if known(other == extent)]
        if same:
            left.pop(same[0])
        else:
            right.append(extent)
    total, given = count(tuple(left)), count(tuple(right))
    fits = (
        total % given == 0 if places else (total == given) | (count(old) == 0) & (count(new) == 0)
    )
    require(fits, "an array of shape ", old, " cannot take the shape ", new)
    return _with(new, places[0], total // given) if places else new


def _steps_for(shape: Shape, steps: Shape, new: Shape, unit: int) -> tuple[Shape, bool]:
    """The strides with which the same memory has the shape `new`, and whether they serve."""
    for i in range(1, len(shape)):
        for j in range(1, len(new)):
            if known(count(shape[i:]) == count(new[j:])) or known(
                count(shape[:i]) == count(new[:j])
            ):
                first, first_serve = _steps_for(shape[:i], steps[:i], new[:j], unit)
                last, last_serve = _steps_for(shape[i:], steps[i:], new[j:], unit)
                return first + last, first_serve & last_serve
    finest = steps[-1] if steps else unit
    if known(_is_run(shape, steps, finest)):
        return compact_steps(new, finest), True
    for axis in range(len(shape) - 1)[::-1]:  # an axis of extent 1 may have any stride
        finest = choose(count(shape[axis + 1 :]) == 1, steps[axis], finest)
    return compact_steps(new, finest), _is_run(shape, steps, finest) | (count(shape) == 0)


def reshape(x: Array, size: Any, may_copy: bool) -> Array:
    shape, unit = _completed(x.shape, _tilec.extents(size)), count(x.inner)
    if known(is_compact(x)):
        return replace(x, shape=shape, steps=compact_steps(shape, unit))
    kept = [axis for axis, extent in enumerate(x.shape) if not known(extent == 1)]
    steps, serve = _steps_for(
        tuple(x.shape[axis] for axis in kept), tuple(x.steps[axis] for axis in kept), shape, unit
    )
    if not may_copy:
        require(serve, "these strides allow no view of shape ", shape, "; use `reshape`")
    source = x
    if not serve:
        source, steps = x.clone(), compact_steps(shape, unit)
    return replace(source, shape=shape, steps=steps)


def contiguous(x: Array) -> Array:
    source = x
    if not is_compact(x):
        source = x.clone()
    return replace(source, steps=compact_steps(x.shape, count(x.inner)))


def permute(x: Array, dims: Any) -> Array:
    axes = [axis_of(dim, len(x.shape)) for dim in _tilec.extents(dims)]
    require(sorted(axes) == list(range(len(x.shape))), tuple(axes), " is no order of the axes")
    shape, steps = tuple(x.shape[axis] for axis in axes), tuple(x.steps[axis] for axis in axes)
    return replace(x, shape=shape, steps=steps)


def swap(x: Array, first: int, second: int) -> Array:
    a, b = axis_of(first, len(x.shape)), axis_of(second, len(x.shape))
    return permute(x, _with(_with(tuple(range(len(x.shape))), a, b), b, a))


def unsqueeze(x: Array, dim: int) -> Array:
    axis = axis_of(dim, len(x.shape) + 1)
    step = x.shape[axis] * x.steps[axis] if axis < len(x.shape) else count(x.inner)
    shape = (*x.shape[:axis], 1, *x.shape[axis:])
    return replace(x, shape=shape, steps=(*x.steps[:axis], step, *x.steps[axis:]))


def squeeze(x: Array, dim: int | None) -> Array:
    rank = len(x.shape)
    result = x
    for axis in range(rank)[::-1] if dim is None else [axis_of(dim, rank)]:
        if rank and _tilec.constant(x.shape[axis] == 1):
            result = select(result, axis, 0)
    return result


def expand(x: Array, size: Any) -> Array:
    wanted = _tilec.extents(size)
    added = len(wanted) - len(x.shape)
    require(added >= 0, "an array of shape ", x.shape, " cannot be broadcast to ", wanted)
    shape, steps = wanted[:added], (0,) * added
    for given, extent, step in zip(wanted[added:], x.shape, x.steps, strict=True):
        goal = extent if known(given == -1) else given
        fits = (extent == goal) | (extent == 1)
        require(fits, "an array of shape ", x.shape, " cannot be broadcast to ", wanted)
        shape, steps = (*shape, goal), (*steps, choose(extent == goal, step, 0))
    return replace(x, shape=shape, steps=steps)


def broadcast_shape(a: Shape, b: Shape) -> Shape:
    rank = max(len(a), len(b))
    pairs = zip((1,) * (rank - len(a)) + a, (1,) * (rank - len(b)) + b, strict=True)
    return tuple(
        y if known(y > 1) else (x if known(x == y) or known(y == 1) else choose(x == 1, y, x))
        for x, y in pairs
    )


def select(x: Array, axis: int, index: Any) -> Array:
    extent, given = x.shape[axis], _tilec.integer(index)
    place = choose(given < 0, given + extent, given)
    inside = (place >= 0) & (place < extent)
    require(inside, "index ", given, " is out of range for an axis of extent ", extent)
    offset = x.offset + place * x.steps[axis]
    return replace(x, offset=offset, shape=_without(x.shape, axis), steps=_without(x.steps, axis))


def narrow(x: Array, axis: int, start: int, length: int, step: int = 1) -> Array:
    offset = x.offset + start * x.steps[axis]
    steps = _with(x.steps, axis, x.steps[axis] * step)
    return replace(x, offset=offset, shape=_with(x.shape, axis, length), steps=steps)


def _sliced(x: Array, axis: int, part: slice) -> Array:
    extent = x.shape[axis]
    step = 1 if part.step is None else _tilec.integer(part.step)
    backwards = known(step < 0)
    require(backwards | (step > 0), "a slice's step cannot be ", step)
    low, high = (-1, extent - 1) if backwards else (0, extent)

    def bound(given: Any, missing: int) -> int:
        if given is None:
            return missing
        place = _tilec.integer(given)
        return min(choose(place < 0, max(place + extent, low), place), high)

    start = bound(part.start, high if backwards else low)
    stop = bound(part.stop, low if backwards else high)
    distance, size = (start - stop, -step) if backwards else (stop - start, step)
    length = distance if known(size == 1) else (distance + size - 1) // size
    return narrow(x, axis, start, max(length, 0), step)


def subscript(x: Array, index: Any) -> Array:
    parts = index if isinstance(index, tuple) else (index,)
    named = len([part for part in parts if part is not None and part is not ...])
    require(named <= len(x.shape), "too many indices for an array of rank ", len(x.shape))
    result, axis = x, 0
    for part in parts:
        if part is None:
            result, axis = unsqueeze(result, axis), axis + 1
        elif part is ...:
            axis += len(x.shape) - named
        elif isinstance(part, slice):
            result, axis = _sliced(result, axis, part), axis + 1
        else:
            result = select(result, axis, part)
    return result


def split(x: Array, sizes: Any, dim: int) -> tuple[Array, ...]:
    axis = axis_of(dim, len(x.shape))
    extent, lengths = x.shape[axis], sizes
    if not isinstance(sizes, (list, tuple)):
        pieces = _tilec.constant(max((extent + sizes - 1) // sizes, 1))
        lengths = [sizes] * (pieces - 1) + [extent - sizes * (pieces - 1)]
    require(sum(lengths) == extent, "pieces of ", tuple(lengths), " do not make up ", extent)
    return tuple(narrow(x, axis, sum(lengths[:i]), length) for i, length in enumerate(lengths))


def chunk(x: Array, pieces: int, dim: int) -> tuple[Array, ...]:
    extent, number = x.shape[axis_of(dim, len(x.shape))], _tilec.constant(pieces)
    size = (extent + number - 1) // number
    last = extent - size * (number - 1)
    require(last > 0, "an extent of ", extent, " gives fewer than ", number, " chunks")
    return split(x, [size] * (number - 1) + [last], dim)


def reinterpret(x: Array, dtype: Any) -> Array:
    old, new = x.scalar.itemsize, dtype.itemsize
    if x.twin is not None and dtype != x.scalar:
        _tilec.refuse("no gradient flows through a view of another dtype")
    if old == new:
        return replace(x, scalar=dtype)
    require((x.steps[-1] == 1) | (x.shape[-1] == 1), "a view of another width needs whole rows")
    measures = (x.offset, x.shape[-1], *x.steps[:-1])
    require(all(n * old % new == 0 for n in measures), "the rows are no whole number of ", dtype)
    offset, last, *steps = (n * old // new for n in measures)
    return replace(x, scalar=dtype, offset=offset, shape=(*x.shape[:-1], last), steps=(*steps, 1))


def scalars(x: Array) -> Array:
    """An array of Warp's vectors or structs as one of their scalars."""
    if x.element is None:
        return x
    steps = x.steps + compact_steps(x.inner)
    return replace(x, shape=x.shape + x.inner, steps=steps, element=None, inner=())


def of_elements(x: Array, dtype: Any) -> Array:
    """An array of scalars as one of Warp's vectors or matrices, which take its last axes."""
    element, scalar, inner, _ = _tilec.wp.storage(dtype)
    if x.element is not None or element is None or x.scalar != scalar or x.library == "warp":
        return x
    rank = len(x.shape) - len(inner)
    fits = rank >= 0 and (x.shape[rank:] == inner) & _is_run(inner, x.steps[rank:], 1)
    require(fits, "an array of shape ", x.shape, " does not hold packed ", dtype)
    return replace(x, shape=x.shape[:rank], steps=x.steps[:rank], element=element, inner=inner)
