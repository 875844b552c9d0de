"""The work on arrays that host functions do between their own launches."""

import operator
from dataclasses import replace
from typing import Any

import _tilec
import cuda.tile as ct
import torch
from _tilec import dtypes, kernels, known, require, views

Array = Any
Shape = tuple[int, ...]
_TILE_ELEMENTS = 1024
_ROW_ELEMENTS = 128  # of a tile of several rows whose length is not known
_PARTIAL_RESULTS = 256


def _tile_for(shape: Shape) -> Shape:
    tile, room = (), _TILE_ELEMENTS
    for axis in range(len(shape))[::-1]:
        size = room if axis == 0 or tile else _ROW_ELEMENTS
        if _tilec.is_constant(shape[axis]):
            size = min(_tilec.numbers.next_power_of_2(shape[axis]), room)
        tile, room = (size, *tile), room // size
    return tile


def _launch(kernel: Any, shape: Shape, tile: Shape, *arguments: Any) -> None:
    """Launches a block for each tile of `shape`. A survey needs only the result's type."""
    if not _tilec.surveys():
        blocks = views.count(tuple(ct.cdiv(n, size) for n, size in zip(shape, tile, strict=True)))
        ct.launch(None, (blocks,), kernel, (*arguments, tile))


def _is_array(x: Any) -> bool:
    return isinstance(x, _tilec.arrays.Array)


def is_same_view(a: Array, b: Array) -> bool:
    same = _tilec.address(a.operand()) == _tilec.address(b.operand())
    for extent, mine, theirs in zip(a.shape, a.steps, b.steps, strict=True):
        same = same & ((extent == 1) | (mine == theirs))
    return same


def store(out: Array, function: Any, operands: tuple[Any, ...], dtype: Any) -> Array:
    """`out[...] = function(*operands)`, computed in `dtype`."""
    if _tilec.surveys():
        return out
    goal, compute = views.scalars(out), dtypes.computed_in(dtype)
    given = []
    for operand in operands:
        if not _is_array(operand):
            given.append(compute(operand))
            continue
        source = views.expand(views.scalars(operand), goal.shape)
        if source.memory is goal.memory:
            in_step = known((source.offset == goal.offset) & (source.steps == goal.steps))
            if not in_step or _tilec.differentiates():
                source = source.clone()
        given.append(source)
    arrays = [goal, *(operand for operand in given if _is_array(operand))]
    if len(goal.shape) != 1 and all(known(views.is_compact(array)) for array in arrays):
        goal = goal.reshape(-1)
        given = [operand.reshape(-1) if _is_array(operand) else operand for operand in given]
    tile = _tile_for(goal.shape)
    _launch(kernels.elementwise, goal.shape, tile, goal, tuple(given), function, compute)
    return out


def apply(function: Any, *operands: Any, gives: str = "same") -> Array:
    """`gives` is "bool" for a comparison, and "real" for a quotient and the like."""
    arrays = [views.scalars(operand) for operand in operands if _is_array(operand)]
    library, shape = arrays[0].library, ()
    for array in arrays:
        shape = views.broadcast_shape(shape, array.shape)
    dtype = dtypes.common(operands[1:] if function is kernels.where else operands, library)
    if gives == "real":
        dtype = dtypes.real(dtype, library)
    out = _tilec.arrays.empty(shape, torch.bool if gives == "bool" else dtype, library)
    store(out, function, operands, dtype)
    packed = [operand for operand in operands if _is_array(operand) and operand.element is not None]
    return views.of_elements(replace(out, library=""), packed[0].element) if packed else out


def update(x: Array, function: Any, other: Any, gives: str = "same") -> Array:
    dtype = dtypes.common((x, other), x.library)
    result = dtypes.real(dtype, x.library) if gives == "real" else dtype
    require(dtypes.kind(result) <= dtypes.kind(x.scalar), "cannot store ", result, " in ", x.scalar)
    return store(x, function, (x, other), result)


def assign(x: Array, value: Any) -> Array:
    if _is_array(value):
        source = value
        while len(source.shape) > len(x.shape) and known(source.shape[0] == 1):
            source = views.select(source, 0, 0)
        return store(x, kernels.copy, (source,), source.scalar)
    if x.element is None or isinstance(value, (int, float)):
        return store(x, kernels.copy, (value,), x.scalar)
    flat = views.scalars(x).view(*x.shape, -1)
    for place, number in enumerate(_tilec.wp.numbers_in(value)):
        assign(flat[..., place], number)
    return x


def power(x: Any, exponent: Any) -> Array:
    if isinstance(exponent, int) and _tilec.is_constant(exponent) and 1 <= exponent <= 4:
        powers = (kernels.copy, kernels.square, kernels.cube, kernels.fourth_power)
        return apply(powers[exponent - 1], x)
    return apply(operator.pow, x, exponent)


def arange(start: Any, stop: Any, step: Any, dtype: Any, library: str) -> Array:
    first, last = (0, start) if stop is None else (start, stop)
    is_real = any(isinstance(number, float) for number in (first, last, step))
    length = _tilec.numbers.ceil_((last - first) / step) if is_real else -((first - last) // step)
    chosen = dtypes.of_number(0.0 if is_real else 0, library) if dtype is None else dtype
    out = _tilec.arrays.empty((max(length, 0),), chosen, library)
    compute = torch.float64 if is_real else torch.int64
    _launch(kernels.arange, out.shape, _tile_for(out.shape), out, compute(first), compute(step))
    return out


def _reduce_axis(
    x: Array, axis: int, function: Any, dtype: Any, term: Any = kernels.itself, *lines: Array
) -> Array:
    compute, tile = dtypes.computed_in(dtype), _tile_for(x.shape)
    identity = 0
    if function is not kernels.sums:
        require(x.shape[axis] > 0, "an empty axis has no maximum or minimum")
        is_real, is_lowest = compute.is_floating_point, function is kernels.maxima
        limits = None if is_real else torch.iinfo(compute)
        lowest, highest = (-torch.inf, torch.inf) if is_real else (limits.min, limits.max)
        identity = lowest if is_lowest else highest
    is_plain = term is kernels.itself or dtype.is_floating_point
    read_as = compute if is_plain else dtypes.computed_in(x.scalar)
    terms, how = (x, lines, term), (function, identity, read_as, compute, axis)
    if len(x.shape) == 1 and not known(x.shape[0] <= 16 * tile[0]):  # or one block would do it all
        count = min(ct.cdiv(max(x.shape[0], 1), 4 * tile[0]), _PARTIAL_RESULTS)
        parts = _tilec.arrays.empty((count,), compute, x.library)
        _launch(kernels.reduce, (count * tile[0],), tile, parts, *terms, *how)
        terms, how = (parts, (), kernels.itself), (function, identity, compute, compute, axis)
    out = _tilec.arrays.empty((*x.shape[:axis], 1, *x.shape[axis + 1 :]), dtype, x.library)
    _launch(kernels.reduce, out.shape, tile, out, *terms, *how)
    return out


def reduce(
    x: Array, function: Any, dims: Any, keeps: bool, dtype: Any, term: Any = kernels.itself
) -> Array:
    rank = len(x.shape)
    axes = range(rank) if dims is None else [views.axis_of(d, rank) for d in _tilec.extents(dims)]
    if dims is None or rank == 0:
        result = _reduce_axis(x.reshape(-1), 0, function, dtype, term)
    else:
        result = x
        for axis in axes:
            wide = dtype if axis == axes[-1] else dtypes.computed_in(dtype)
            own = term if axis == axes[0] else kernels.itself
            result = _reduce_axis(result, axis, function, wide, own)
    kept = [axis for axis in range(rank) if keeps or axis not in axes]
    return result.view(tuple(1 if axis in axes else x.shape[axis] for axis in kept))


def place_of_extreme(x: Array, function: Any, dim: int | None, keeps: bool) -> Array:
    """The first place of the greatest or least element. NaN counts as that."""
    source = x.detach().reshape(-1) if dim is None else x.detach()
    axis = views.axis_of(0 if dim is None else dim, len(source.shape))
    extreme = _reduce_axis(source, axis, function, x.scalar).detach()
    found = _reduce_axis(source, axis, kernels.minima, torch.int64, kernels.place_if_equal, extreme)
    if keeps:
        return found.view((1,) * len(x.shape)) if dim is None else found
    return found.view((*source.shape[:axis], *source.shape[axis + 1 :]))


def softmax(x: Array, dim: int, dtype: Any) -> Array:
    source = x if x.shape else x.reshape(1)
    axis, compute = views.axis_of(dim, len(source.shape)), dtypes.computed_in(dtype)
    greatest = _reduce_axis(source.detach(), axis, kernels.maxima, compute).detach()
    total = _reduce_axis(source, axis, kernels.sums, compute, kernels.softmax_weight, greatest)
    out = _tilec.arrays.empty(source.shape, dtype, x.library)
    return store(out, kernels.softmax, (source, greatest, total), compute).view(x.shape)


def cumsum(x: Array, dim: int, out: Array) -> Array:
    axis, tile = views.axis_of(dim, len(x.shape)), _tile_for(x.shape)
    lines = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
    _launch(kernels.cumsum, lines, tile, out, x, dtypes.computed_in(out.scalar), axis)
    return out


def cat(arrays: Any, dim: int) -> Array:
    parts = tuple(arrays)
    first = parts[0]
    axis, dtype = views.axis_of(dim, len(first.shape)), dtypes.common(parts, first.library)
    lengths = [part.shape[axis] for part in parts]
    shape = (*first.shape[:axis], sum(lengths), *first.shape[axis + 1 :])
    out = _tilec.arrays.empty(shape, dtype, first.library)
    for goal, part in zip(views.split(out, lengths, axis), parts, strict=True):
        require(goal.shape == part.shape, "cannot join shapes ", first.shape, " and ", part.shape)
        assign(goal, part)
    return out


def pad(x: Array, widths: Any, value: Any) -> Array:
    """`widths` has what comes before and after each axis, from the last axis on."""
    shape = list(x.shape)
    for place in range(len(widths) // 2):
        before, after = widths[2 * place], widths[2 * place + 1]
        require((before >= 0) & (after >= 0), "padding cannot be negative")
        shape[-1 - place] += before + after
    inside = out = _tilec.arrays.full(tuple(shape), value, x.scalar, x.library)
    for place in range(len(widths) // 2):
        axis = len(shape) - 1 - place
        inside = views.narrow(inside, axis, widths[2 * place], x.shape[axis])
    assign(inside, x)
    return out


def take_rows(table: Array, rows: Array) -> Array:
    flat = table.reshape(table.shape[0], views.count(table.shape[1:]))
    out = _tilec.arrays.empty((rows.numel(), flat.shape[1]), table.scalar, table.library)
    _launch(kernels.take_rows, out.shape, _tile_for(out.shape), out, flat, rows.reshape(-1))
    return out.view(rows.shape + table.shape[1:])


def take(x: Array, indices: tuple[Any, ...]) -> Array:
    """`x[i, j]`, where arrays of integers pick along the first axes."""
    if not all(_is_array(index) and dtypes.kind(index.scalar) == 1 for index in indices):
        _tilec.refuse("only arrays of integers, on the first axes, can pick elements")
    if len(indices) == 1:
        return take_rows(x, indices[0])
    rows = 0
    for extent, index in zip(x.shape, indices, strict=False):
        rows = rows * extent + apply(kernels.where, index < 0, index + extent, index).long()
    return take_rows(x.flatten(0, len(indices) - 1), rows)


def assign_where(x: Array, mask: Any, value: Any) -> None:
    if not _is_array(mask) or mask.scalar != torch.bool or (_is_array(value) and value.shape):
        _tilec.refuse("elements that an array picks can be assigned only as `x[mask] = number`")
    require(mask.shape == x.shape[: mask.ndim], "a mask of ", mask.shape, " for ", x.shape)
    wide = mask.view(*mask.shape, *(1,) * (x.ndim - mask.ndim))
    store(x, kernels.where, (wide, value, x), x.scalar)


def bincount(x: Array, least: int) -> Array:
    length = least
    if x.shape[0] > 0:
        length = max(x.amax().item() + 1, least)
    counts = _tilec.arrays.full((length,), 0, torch.int64, x.library)
    _launch(kernels.count_values, x.shape, (_TILE_ELEMENTS,), counts, x)
    return counts


def matmul(a: Array, b: Array) -> Array:
    left = views.unsqueeze(a, 0) if len(a.shape) == 1 else a
    right = views.unsqueeze(b, 1) if len(b.shape) == 1 else b
    fits = (left.shape[-1] == right.shape[-2]) & (a.scalar == b.scalar)
    require(fits, "cannot multiply ", a.scalar, " of ", a.shape, " by ", b.scalar, " of ", b.shape)
    batch = views.broadcast_shape(left.shape[:-2], right.shape[:-2])
    rows, columns, number = left.shape[-2], right.shape[-1], views.count(batch)
    out = _tilec.arrays.empty((number, rows, columns), a.scalar, a.library)
    factors = [x.expand(batch + x.shape[-2:]).reshape(number, *x.shape[-2:]) for x in (left, right)]
    _launch(kernels.matmul, out.shape, (1, 128, 128), out, *factors, dtypes.computed_in(a.scalar))
    shape = batch + a.shape[-2:-1] + (() if len(b.shape) == 1 else (columns,))
    return replace(out, shape=shape, steps=views.compact_steps(shape))
