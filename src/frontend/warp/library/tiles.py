"""Making, moving and reducing tiles. `storage` and `aligned` are only hints, and are ignored."""

from dataclasses import dataclass
from typing import Any

import warp as wp

Tile = wp.tile


def _coordinates(shape: Any) -> Any:
    return [wp._coordinate(shape, axis) for axis in range(len(shape))]


def _flat(t: Any) -> Any:
    return wp.tile_reshape(t, -1)


def _as_tuple(value: Any) -> Any:
    return (value,) if wp._is(value, wp.Int) else tuple(value)


def _along(line: Any, shape: Any, axis: int) -> Any:
    """A tile of this shape that repeats `line`, which runs along `axis`."""
    extents = tuple(extent if i == axis else 1 for i, extent in enumerate(shape))
    return wp.tile_broadcast(wp.tile_reshape(line, extents), shape)


@wp.func
def tile_full(shape: Any, value: Any, dtype: Any = None, storage: Any = None) -> Any:
    dtype = type(value) if dtype is None else wp._as_type(dtype)
    is_scalar = wp._is(value, wp.Scalar) or wp._is(value, wp.bool)
    wp._require(is_scalar or type(value) is dtype, "cannot convert ", type(value), " to ", dtype)
    return wp._full(shape, value if type(value) is dtype else dtype(value))


@wp.func
def tile_zeros(shape: Any, dtype: Any = float, storage: Any = None) -> Any:
    return wp._full(shape, wp._zero(dtype))


@wp.func
def tile_empty(shape: Any, dtype: Any = float, storage: Any = None) -> Any:
    return tile_zeros(shape, dtype)


@wp.func
def tile_ones(shape: Any, dtype: Any = float, storage: Any = None) -> Any:
    wp._require(hasattr(wp._zero(dtype), "dtype"), "a struct has no value of one")
    return tile_full(shape, wp._as_type(dtype)(1), dtype)


def _steps_in(start: Any, stop: Any, step: Any, dtype: Any) -> int:
    """How many start before `stop`. Floats count as their dtype has them."""
    if wp._is(dtype(0), wp.Int):
        return wp.static(int(-((stop - start) // -step)))
    start, stop, step = [wp.float64(dtype(bound)) for bound in (start, stop, step)]
    quotient = wp.ceil(dtype((stop - start) / step))
    return wp.static(max(int(quotient), int((stop - start) * step > 0)))


@wp.func
def tile_arange(*bounds: Any, dtype: Any = float, storage: Any = None) -> Any:
    wp._require(1 <= len(bounds) <= 3, "a range has a stop, and perhaps a start and a step")
    wp._require(wp._is_constant(bounds), "the bounds of this range must be known at compile time")
    start, stop, step = (0, bounds[0], 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    wp._require(step != 0, "the step of a range cannot be zero")
    dtype = wp._as_type(dtype)
    wp._require(wp._is(dtype(0), wp.Scalar), "a range holds numbers, not ", dtype)
    if wp._is(dtype(0), wp.Int):
        fits = all(wp.float64(dtype(x)) == wp.float64(x) for x in (start, stop, step))
        wp._require(
            fits or not wp._has_change(18, "these bounds are refused"),
            "the bounds do not fit ",
            dtype,
        )
    count, begun = wp.static(int((stop - start) / step)), _steps_in(start, stop, step, dtype)
    if begun != count and wp._has_change(18, "`tile_arange` includes a last, partial step"):
        count = begun
    wp._require(count > 0, "this range is empty")
    steps = wp._coordinate(count, 0)
    return wp.tile_map(lambda i: dtype(start) + dtype(i) * dtype(step), steps)


@wp.func
def tile_astype(t: Tile, dtype: Any) -> Any:
    return wp.tile_map(wp._as_type(dtype), t)


@wp.func
def tile_squeeze(t: Tile, axis: Any = None) -> Any:
    rank = len(t.shape)
    ones = [i for i in range(rank) if t.shape[i] == 1]
    dropped = ones if axis is None else [i + rank if i < 0 else i for i in _as_tuple(axis)]
    wp._require(all(i in ones for i in dropped), "only axes of extent 1 can be squeezed")
    return wp.tile_reshape(t, tuple(t.shape[i] for i in range(rank) if i not in dropped))


# ---- Lanes


@wp.func
def _tile_of_lanes(x: Any, preserve_type: Any = False) -> Any:
    expands = wp._is(x, wp.vector(Any, Any)) or wp._is(x, wp.matrix((Any, Any), Any))
    return wp._expand(wp._lanes(x)) if expands and not preserve_type else wp._lanes(x)


@wp.func
def untile(a: Tile) -> Any:
    *shape, lanes = a.shape
    wp._require(lanes == wp.block_dim(), "the last extent must be the block size, not ", lanes)
    lane = wp._lane()
    if len(shape) == 2:
        return wp._matrix(*shape, lambda i, j: a[i, j, lane])
    return wp.vector(*[a[i, lane] for i in range(shape[0])]) if shape else a[lane]


@wp.func
def tile_from_thread(shape: Any, value: Any, thread_idx: int, storage: Any = None) -> Any:
    return wp._full(shape, wp._lanes(value)[thread_idx])


@wp.func
def tile_extract(a: Tile, *indices: Any) -> Any:
    return a[indices]


def _scatter_arguments(a: Any, given: Any, value: Any, has_value: Any) -> Any:
    rank = len(a.shape)
    named = [argument for argument in (value, has_value) if argument is not None]
    return (given[:rank], *[*given[rank:], *named][:2])


@wp.func
def tile_scatter_add(
    a: Tile, *given: Any, value: Any = None, has_value: Any = None, atomic: Any = True
) -> None:
    index, value, has_value = _scatter_arguments(a, given, value, has_value)
    if has_value:
        a[index] += value


@wp.func
def tile_scatter_masked(a: Tile, *given: Any, value: Any = None, has_value: Any = None) -> None:
    index, value, has_value = _scatter_arguments(a, given, value, has_value)
    if has_value:
        a[index] = value


def _random_tile(shape: Any, rng: Any, dtype: Any, bounds: Any) -> Any:
    """Each lane has a stream of its own, and fills every block_dim-th element from it."""
    result = wp._in_memory(tile_zeros(shape, dtype))
    elements = _flat(result)
    state = wp._hash(wp.uint32(wp._lane()) + rng)
    bounds = [bound for bound in bounds if bound is not None]
    for i in range(wp._lane(), result.size, wp.block_dim()):
        elements[i] = wp.randi(state, *bounds) if dtype == wp.int32 else wp.randf(state, *bounds)
    return wp._snapshot(result)


@wp.func
def tile_randi(
    shape: Any, rng: wp.uint32, min: Any = None, max: Any = None, storage: Any = None
) -> Any:
    return _random_tile(shape, rng, wp.int32, (min, max))


@wp.func
def tile_randf(
    shape: Any, rng: wp.uint32, min: Any = None, max: Any = None, storage: Any = None
) -> Any:
    return _random_tile(shape, rng, wp.float32, (min, max))


# ---- Arrays


def _places(a: Any, shape: Any, offset: Any, indices: Any = None, axis: int = 0) -> Any:
    """For each axis, a tile of where in the array the elements of a tile lie."""
    offset = (0,) * len(shape) if offset is None else _as_tuple(offset)
    wp._require(len(shape) == len(offset) == a.ndim, "the tile and the offset must fit ", type(a))
    places = _coordinates(shape)
    if indices is not None:
        is_list = wp._is(indices, wp.tile[wp.Int, shape[axis]])
        wp._require(is_list, "there must be one integer index for each position along the axis")
        places = [*places[:axis], _along(indices, shape, axis), *places[axis + 1 :]]
    return [place + wp.int32(start) for place, start in zip(places, offset, strict=True)]


def _visit(a: Any, t: Any, places: Any, action: Any) -> Any:
    """The tile of `action(index, element)`, with zeros outside the array and for idle lanes."""
    wp._require(a.dtype == t.dtype, "cannot store ", type(t), " in ", type(a))

    def visit(value: Any, lane: Any, *index: Any) -> Any:
        index = tuple(wp.uint32(i) for i in index)
        tests = [i < wp.uint32(a.shape[axis]) for axis, i in enumerate(index)]
        if wp._fold(wp.bit_and, [*tests, lane < wp._active_lanes() if t._of_lanes else True]):
            return action(index, value)
        return wp._zero(a.dtype)

    return wp.tile_map(visit, t, _coordinates(t.shape)[-1], *places)


def _scatter(a: Any, t: Any, places: Any) -> None:
    def store(index: Any, value: Any) -> Any:
        a[index] = value
        return value

    _visit(a, t, places, store)


def _accumulate(a: Any, t: Any, places: Any) -> Any:
    return _visit(a, t, places, lambda index, value: wp.atomic_add(a, *index, value))


def _gather(a: Any, shape: Any, *where: Any) -> Any:
    zeros = tile_zeros(shape, a.dtype)
    return _visit(a, zeros, _places(a, zeros.shape, *where), lambda index, _: a[index])


@wp.func
def tile_load(
    a: wp.array,
    shape: Any,
    offset: Any = None,
    storage: Any = None,
    bounds_check: Any = True,
    aligned: Any = False,
) -> Any:
    return _gather(a, shape, offset) if a._has_steps else wp._load(a, shape, offset, bounds_check)


@wp.func
def tile_store(
    a: wp.array, t: Tile, offset: Any = None, bounds_check: Any = True, aligned: Any = False
) -> None:
    is_alike = a.dtype == t.dtype and a.ndim == len(t.shape)
    wp._require(is_alike, "cannot store ", type(t), " in ", type(a))
    if t._of_lanes or a._has_steps:
        _scatter(a, t, _places(a, t.shape, offset))
    else:
        wp._store(a, t, offset, bounds_check)


@wp.func
def tile_atomic_add(a: wp.array, t: Tile, offset: Any = None, bounds_check: Any = True) -> Any:
    return _accumulate(a, t, _places(a, t.shape, offset))


@wp.func
def tile_load_indexed(
    a: wp.array, indices: Tile, shape: Any, offset: Any = None, axis: Any = 0, storage: Any = None
) -> Any:
    return _gather(a, shape, offset, indices, axis)


@wp.func
def tile_store_indexed(
    a: wp.array, indices: Tile, t: Tile, offset: Any = None, axis: Any = 0
) -> None:
    _scatter(a, t, _places(a, t.shape, offset, indices, axis))


@wp.func
def tile_atomic_add_indexed(
    a: wp.array, indices: Tile, t: Tile, offset: Any = None, axis: Any = 0
) -> Any:
    return _accumulate(a, t, _places(a, t.shape, offset, indices, axis))


@wp.func
def tile_slice_indexed(t: Tile, indices: Any) -> Any:
    axes = [axis for axis, index in enumerate(indices) if wp._is(index, Tile)]
    axis, chosen = axes[0], indices[axes[0]]
    is_list = len(axes) == 1 and wp._is(chosen, wp.tile[wp.Int, Any])
    wp._require(is_list, "a tile can be indexed by one 1D tile of integers")
    source = t[(*indices[:axis], slice(None), *indices[axis + 1 :])]
    wp._require(source.shape == t.shape, "the other indices must be `:`")
    shape = (*source.shape[:axis], len(chosen), *source.shape[axis + 1 :])
    places = _coordinates(shape)
    places = [*places[:axis], _along(chosen, shape, axis), *places[axis + 1 :]]
    return wp.tile_map(lambda *index: source[index], *places)


# ---- Reductions and scans


def _without_idle(a: Any, filler: Any) -> Any:
    """The tile with `filler` for the lanes that a last, partial block lacks."""
    if not a._of_lanes:
        return a
    lanes, active = _coordinates(a.shape)[-1], wp._active_lanes()
    return wp.tile_map(lambda value, lane: wp.where(lane < active, value, filler), a, lanes)


def _collapse(op: Any, a: Any, axis: Any) -> Any:
    return wp._reduce(op, _flat(a), 0) if axis is None else wp._reduce(op, a, axis)


@wp.func
def tile_sum(a: Tile, axis: Any = None) -> Any:
    wp._require(a.dtype is not wp.bool, "a tile of bool has no sum")
    return _collapse(None, _without_idle(a, wp._zero(a.dtype)), axis)


@wp.func
def tile_reduce(op: Any, a: Tile, axis: Any = None) -> Any:
    if op is wp.add:
        return tile_sum(a, axis)
    if not a._of_lanes:
        return _collapse(op, a, axis)

    def combine(x: Any, y: Any) -> Any:
        return wp.where(x[1] & y[1], op(x[0], y[0]), wp.where(y[1], y[0], x[0])), x[1] | y[1]

    lanes, active = _coordinates(a.shape)[-1], wp._active_lanes()
    marked = wp.tile_map(lambda value, lane: (value, lane < active), a, lanes)
    return wp.tile_map(lambda pair: pair[0], _collapse(combine, marked, axis))


def _extreme(op: Any, a: Any) -> Any:
    return _collapse(op, _without_idle(a, _flat(a)[0]), None)


def _position(op: Any, a: Any) -> Any:
    best, count = _extreme(op, a)[0], a.size
    places = wp._coordinate(count, 0)
    found = wp.tile_map(lambda value, i: wp.where(value == best, i, count), _flat(a), places)
    return wp._reduce(wp._min, found, 0) % count


@wp.func
def tile_min(a: wp.tile[wp.Scalar]) -> Any:
    return _extreme(wp._min, a)


@wp.func
def tile_max(a: wp.tile[wp.Scalar]) -> Any:
    return _extreme(wp._max, a)


@wp.func
def tile_argmin(a: wp.tile[wp.Scalar]) -> Any:
    return _position(wp._min, a)


@wp.func
def tile_argmax(a: wp.tile[wp.Scalar]) -> Any:
    return _position(wp._max, a)


def _running(op: Any, a: Any) -> Any:
    return wp._snapshot(wp.tile_reshape(wp._scan(op, _flat(a), 0), a.shape))


@wp.func
def tile_scan_inclusive(a: wp.tile[wp.Scalar]) -> Any:
    return _running(None, a)


@wp.func
def tile_scan_exclusive(a: wp.tile[wp.Scalar]) -> Any:
    shifted = wp._concatenate(tile_zeros(1, a.dtype), _flat(a), 0)[:-1]
    return _running(None, wp.tile_reshape(shifted, a.shape))


@wp.func
def tile_scan_max_inclusive(a: wp.tile[wp.Scalar]) -> Any:
    return _running(wp._max, a)


@wp.func
def tile_scan_min_inclusive(a: wp.tile[wp.Scalar]) -> Any:
    return _running(wp._min, a)


@wp.func
def tile_dot(a: Tile, b: Tile) -> Any:
    return tile_sum(wp.tile_map(wp.mul if wp._is(a, wp.tile[wp.Scalar]) else wp.dot, a, b))


@wp.func
def tile_axpy(alpha: wp.Scalar, src: Tile, dest: Tile) -> None:
    if not dest._repeats:
        wp.tile_assign(dest, dest + src * alpha)
        return
    # Several elements of a broadcast tile are one, which gets all that is added to them.
    places = _coordinates(dest.shape)
    wp.tile_map(lambda value, *index: wp.atomic_add(dest, *index, value * alpha), src, *places)


# ---- Stacks


@dataclass(frozen=True)
class _Stack:
    items: Any
    count: Any


@wp.func
def tile_stack(capacity: Any, dtype: Any) -> Any:
    return _Stack(wp._in_memory(tile_zeros(capacity, dtype)), wp._in_memory(tile_zeros(1, int)))


@wp.func
def tile_stack_count(s: Any) -> int:
    return s.count[0]


@wp.func
def tile_stack_clear(s: Any) -> None:
    wp.tile_assign(s.count, tile_zeros(1, int))


@wp.func
def tile_stack_push(s: Any, value: Any, has_value: bool) -> int:
    """The lanes push in their order."""
    pushes = wp._lanes(wp.int32(has_value))
    slot = s.count[0] + untile(tile_scan_exclusive(pushes))
    wp.tile_assign(s.count, wp.tile_map(wp._min, s.count + tile_sum(pushes), len(s.items)))
    if has_value and slot < len(s.items):
        s.items[slot] = value
        return slot
    return wp.int32(-1)


@wp.func
def tile_stack_pop(s: Any) -> Any:
    slot = max(s.count[0] - 1 - wp._lane(), -1)
    wp.tile_assign(s.count, wp.tile_map(wp._max, s.count - wp._active_lanes(), 0))
    return s.items[slot] if slot >= 0 else wp._zero(s.items.dtype), slot
