"""Factorisations of tiles that exchange rows as they go, with the pivots that LAPACK chooses."""

from typing import Any

import warp as wp

Matrix = wp.tile[wp.Float, Any, Any]


def _check(a: Any) -> int:
    is_wide = a.dtype == wp.float32 or a.dtype == wp.float64
    wp._require(is_wide, "only tiles of float32 and float64 can be factorised, not ", type(a))
    return wp._order(a)


def _row(a: Any, k: Any) -> Any:
    return wp.tile_broadcast(wp.tile_view(a, (k, 0), (1, len(a))), a.shape)


def _exchange_rows(a: Any, first: Any, second: Any) -> Any:
    def pick(x: Any, of_first: Any, of_second: Any, i: Any) -> Any:
        return wp.where(i == first, of_second, wp.where(i == second, of_first, x))

    return wp.tile_map(pick, a, _row(a, first), _row(a, second), wp._coordinate(a.shape, 0))


def _largest_below(a: Any, column: Any, first: Any, skipped: Any = -1) -> Any:
    """The largest magnitude in a column from row `first` on, and the first row that has it."""
    n = len(a)
    entries, rows = wp.tile_reshape(wp.tile_view(a, (0, column), (n, 1)), n), wp._coordinate(n, 0)

    def magnitude(x: Any, i: Any) -> Any:
        return wp.where((i >= first) & (i != skipped), max(abs(x), type(x)(0)), -1)

    sizes = wp.tile_map(magnitude, entries, rows)
    return max(wp.tile_max(sizes)[0], a.dtype(0)), wp.tile_argmax(sizes)[0]


def _noted(pivots: Any, first: Any, last: Any, pivot: Any) -> Any:
    places = wp._coordinate(len(pivots), 0)
    return wp.tile_map(lambda x, i: wp.where((i >= first) & (i <= last), pivot, x), pivots, places)


def _eliminate_below(a: Any, k: Any) -> Any:
    """Puts the multipliers in column `k`, and takes row `k` from those below it."""
    pivot = a[k, k]

    def update(x: Any, left: Any, above: Any, i: Any, j: Any) -> Any:
        multiplier = wp._quotient(left, pivot, left)
        return wp.where((i <= k) | (j < k), x, wp.where(j == k, multiplier, x - multiplier * above))

    return wp.tile_map(update, a, wp._column(a, k, a.shape), _row(a, k), *wp._coordinates(a.shape))


@wp.func
def tile_lu(A: Matrix) -> Any:
    n = _check(A)
    a, pivots, info = wp._snapshot(A), wp.tile_zeros(n, int), wp.int32(0)
    for k in range(wp.int32(n)):
        size, row = _largest_below(a, k, k)
        info = wp.where((info == 0) & (size == 0), k + 1, info)
        a, pivots = _eliminate_below(_exchange_rows(a, k, row), k), _noted(pivots, k, k, row)
    return a, pivots, wp._full(1, info)


def _eliminate_pair(a: Any, k: Any) -> Any:
    """As `_eliminate_below`, for the symmetric block of rows `k` and `k` + 1."""
    off = a[k + 1, k]
    # The pivots keep `first` and `left / off` below one, so that nothing overflows on the way.
    first, second = a[k, k] / off, a[k + 1, k + 1]
    volume = first * second / off - 1

    def update(x: Any, left: Any, right: Any, above: Any, below: Any, i: Any, j: Any) -> Any:
        p, q = (second * (left / off) - right) / off / volume, (first * right - left) / off / volume
        new = wp.where(j == k, p, wp.where(j == k + 1, q, x - p * above - q * below))
        return wp.where((i <= k + 1) | (j < k), x, new)

    columns = [wp._column(a, at, a.shape) for at in (k, k + 1)]
    return wp.tile_map(update, a, *columns, _row(a, k), _row(a, k + 1), *wp._coordinates(a.shape))


def _mirrored(a: Any) -> Any:
    places = wp._coordinates(a.shape)
    return wp.tile_map(lambda x, y, i, j: wp.where(j <= i, x, y), a, wp.tile_transpose(a), *places)


@wp.func
def tile_ldlt(A: Matrix, fill_mode: Any = "lower") -> Any:
    """By the method of Bunch and Kaufman."""
    n, alpha = _check(A), (1 + 17**0.5) / 8
    a, pivots, info = _mirrored(wp._lower(A, fill_mode)), wp.tile_zeros(n, int), wp.int32(0)
    done = wp.int32(0)
    for k in range(wp.int32(n)):
        if k == done:
            diagonal = abs(a[k, k])
            size, row = _largest_below(a, k, k + 1)
            rival, _ = _largest_below(a, row, k, row)
            stays = (diagonal >= alpha * size) | (diagonal > alpha * size * (size / rival))
            is_pair = ~stays & (abs(a[row, row]) < alpha * rival)
            row, last = wp.where(stays, k, row), k + wp.int32(is_pair)
            info = wp.where((info == 0) & (diagonal == 0) & (size == 0), k + 1, info)
            a = _exchange_rows(wp.tile_transpose(_exchange_rows(a, last, row)), last, row)
            a = wp._snapshot(wp.tile_transpose(a))
            a = _mirrored(_eliminate_pair(a, k) if is_pair else _eliminate_below(a, k))
            pivots = _noted(pivots, k, last, wp.where(is_pair, -row - 1, row))
            done = last + 1
    return wp._snapshot(wp._lower(wp._triangle(a), fill_mode)), pivots, wp._full(1, info)
