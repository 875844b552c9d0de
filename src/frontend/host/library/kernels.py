"""The kernels of the array operations. `TILE` has an extent for each axis of the arrays."""

from typing import Any

import cuda.tile as ct

Tile = Any
Index = tuple[Any, ...]


def _tile_index(array: ct.Array, tile: tuple[int, ...]) -> Index:
    """The tile of this block, in a grid of one axis that runs through the array row by row."""
    rest, index = ct.bid(0), ()
    for axis in ct.static_iter(range(len(tile) - 1, 0, -1)):
        tiles = ct.cdiv(array.shape[axis], tile[axis])
        rest, index = rest // tiles, (rest % tiles, *index)
    return (rest, *index)


def _with(items: Index, axis: int, item: Any) -> Index:
    return (*items[:axis], item, *items[axis + 1 :])


def _positions(index: Any, tile: tuple[int, ...], axis: int) -> Tile:
    places = index * tile[axis] + ct.arange(tile[axis], dtype=ct.int32)
    return ct.reshape(places, _with((1,) * len(tile), axis, tile[axis]))


def _loaded(operand: Any, index: Index, tile: tuple[int, ...], dtype: Any) -> Tile:
    if isinstance(operand, ct.Array):
        return ct.astype(ct.load(operand, index, tile, padding_mode=ct.PaddingMode.ZERO), dtype)
    return ct.astype(operand, dtype)


@ct.kernel
def elementwise(
    out: ct.Array, operands: Any, function: ct.Constant, dtype: ct.Constant, TILE: ct.Constant
) -> None:
    index = _tile_index(out, TILE)
    result = function(*(_loaded(operand, index, TILE, dtype) for operand in operands))
    ct.store(out, index, ct.broadcast_to(ct.astype(result, out.dtype), TILE))


@ct.kernel
def arange(out: ct.Array, start: Any, step: Any, TILE: ct.Constant) -> None:
    places = ct.astype(_positions(ct.bid(0), TILE, 0), start.dtype)
    ct.store(out, ct.bid(0), ct.astype(start + places * step, out.dtype))


@ct.kernel
def reduce(
    out: ct.Array,
    x: ct.Array,
    lines: Any,
    term: ct.Constant,
    function: ct.Constant,
    identity: ct.Constant,
    read_as: ct.Constant,
    dtype: ct.Constant,
    AXIS: ct.Constant,
    TILE: ct.Constant,
) -> None:
    """Reduces `term(x, positions, *lines)`, where `lines` have one element along the axis.

    The tiles of `x` along the axis are dealt out among the elements that `out` has along it.
    """
    index = _tile_index(out, _with(TILE, AXIS, 1))
    given = tuple(
        _loaded(line, _with(index, AXIS, 0), _with(TILE, AXIS, 1), read_as) for line in lines
    )
    total = ct.full(TILE, identity, dtype)
    for step in range(index[AXIS], ct.cdiv(x.shape[AXIS], TILE[AXIS]), out.shape[AXIS]):
        places = _positions(step, TILE, AXIS)
        tile = term(_loaded(x, _with(index, AXIS, step), TILE, read_as), places, *given)
        terms = ct.where(
            places < x.shape[AXIS], ct.astype(tile, dtype), ct.full(TILE, identity, dtype)
        )
        total = function(total, terms, None)
    ct.store(out, index, ct.astype(function(total, None, AXIS), out.dtype))


@ct.kernel
def cumsum(
    out: ct.Array, x: ct.Array, dtype: ct.Constant, AXIS: ct.Constant, TILE: ct.Constant
) -> None:
    rest, index = ct.bid(0), ()
    for axis in ct.static_iter(range(len(TILE) - 1, -1, -1)):
        tiles = 1 if axis == AXIS else ct.cdiv(x.shape[axis], TILE[axis])
        rest, index = rest // tiles, (rest % tiles, *index)
    before = ct.zeros(_with(TILE, AXIS, 1), dtype)
    for step in range(ct.cdiv(x.shape[AXIS], TILE[AXIS])):
        tile = _loaded(x, _with(index, AXIS, step), TILE, dtype)
        sums = ct.cumsum(tile, AXIS) + before
        ct.store(out, _with(index, AXIS, step), ct.astype(sums, out.dtype))
        before = before + ct.sum(tile, AXIS, keepdims=True)


@ct.kernel
def take_rows(out: ct.Array, table: ct.Array, rows: ct.Array, TILE: ct.Constant) -> None:
    index = _tile_index(out, TILE)
    wanted = ct.astype(ct.load(rows, index[0], TILE[0], padding_mode=ct.PaddingMode.ZERO), ct.int32)
    places = ct.where(wanted < 0, wanted + table.shape[0], wanted)
    ct.store(out, index, ct.gather(table, (places[:, None], _positions(index[1], TILE, 1))))


@ct.kernel
def count_values(counts: ct.Array, x: ct.Array, TILE: ct.Constant) -> None:
    values = ct.gather(x, _positions(ct.bid(0), TILE, 0), padding_value=-1)
    ct.atomic_add(counts, ct.astype(values, ct.int32), ct.ones(TILE, counts.dtype))


@ct.kernel
def matmul(out: ct.Array, a: ct.Array, b: ct.Array, dtype: ct.Constant, TILE: ct.Constant) -> None:
    batch, row, column = _tile_index(out, TILE)
    depth, zero = 32, ct.PaddingMode.ZERO
    total = ct.zeros(TILE[1:], dtype)
    for step in range(ct.cdiv(a.shape[2], depth)):
        left = ct.load(a, (batch, row, step), (1, TILE[1], depth), padding_mode=zero)
        right = ct.load(b, (batch, step, column), (1, depth, TILE[2]), padding_mode=zero)
        total = ct.mma(left.reshape((TILE[1], depth)), right.reshape((depth, TILE[2])), total)
    ct.store(out, (batch, row, column), ct.astype(total, out.dtype).reshape(TILE))


# ---- What `reduce` applies: to two tiles, or along an axis of one.


def sums(a: Tile, b: Tile | None, axis: int | None) -> Tile:
    return a + b if axis is None else ct.sum(a, axis, keepdims=True)


def _nan_options(a: Tile) -> dict[str, bool]:
    return {"propagate_nan": True} if a.dtype.is_floating_point else {}


def maxima(a: Tile, b: Tile | None, axis: int | None) -> Tile:
    return maximum(a, b) if axis is None else ct.max(a, axis, keepdims=True, **_nan_options(a))


def minima(a: Tile, b: Tile | None, axis: int | None) -> Tile:
    return minimum(a, b) if axis is None else ct.min(a, axis, keepdims=True, **_nan_options(a))


# ---- The terms that `reduce` can take, so that they need no array of their own.


def itself(a: Tile, places: Tile) -> Tile:
    return a


def is_zero(a: Tile, places: Tile) -> Tile:
    return a == 0


def is_not_zero(a: Tile, places: Tile) -> Tile:
    return a != 0


def place_if_equal(a: Tile, places: Tile, wanted: Tile) -> Tile:
    return ct.where((a == wanted) | (a != a), places, 2**31 - 1)


def softmax_weight(a: Tile, places: Tile, greatest: Tile) -> Tile:
    return ct.exp(a - greatest)


# ---- What `elementwise` applies, beside the functions of `operator` and of cuTile.


def copy(a: Tile) -> Tile:
    return a


def maximum(a: Tile, b: Tile) -> Tile:
    return ct.maximum(a, b, **_nan_options(a))


def minimum(a: Tile, b: Tile) -> Tile:
    return ct.minimum(a, b, **_nan_options(a))


def where(condition: Tile, a: Tile, b: Tile) -> Tile:
    return ct.where(condition != 0, a, b)


def sigmoid(a: Tile) -> Tile:
    return 1 / (1 + ct.exp(-a))


def softmax(a: Tile, greatest: Tile, total: Tile) -> Tile:
    return ct.exp(a - greatest) / total


def square(a: Tile) -> Tile:
    return a * a


def cube(a: Tile) -> Tile:
    return a * a * a


def fourth_power(a: Tile) -> Tile:
    return square(square(a))
