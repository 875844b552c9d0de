"""Linear algebra, Fourier transforms and sorting on tiles."""

from typing import Any

import warp as wp

Tile = wp.tile
Matrix = wp.tile[wp.Float, Any, Any]


def _is_number(value: Any, number: int) -> bool:
    return wp._is_constant(value) and value == number


def _check_precision(precision: Any, *tiles: Any) -> None:
    """ "tf32" allows rounded factors, and does not demand them."""
    wp._require(precision in ("default", "tf32"), '`precision` must be "default" or "tf32"')
    fits = precision == "default" or all(t.dtype == wp.float32 for t in tiles)
    wp._require(fits, 'precision="tf32" needs tiles of float32')


@wp.func
def tile_matmul(a: Tile, b: Tile, alpha: Any = 1.0, precision: Any = "default") -> Any:
    _check_precision(precision, a, b)
    product = wp._multiply(a, b, wp.tile_zeros((a.shape[0], b.shape[-1]), a.dtype))
    return product * a.dtype(alpha)


@wp.func
def tile_matmul(  # noqa: F811
    a: Tile, b: Tile, out: Tile, alpha: Any = 1.0, beta: Any = 1.0, precision: Any = "default"
) -> None:
    _check_precision(precision, a, b, out)
    zeros = wp.tile_zeros(out.shape, out.dtype)
    start = zeros if _is_number(beta, 0) else out * out.dtype(beta)
    change = "a `beta` of zero ignores infinities and NaN in the output"
    if not wp._is_constant(beta) and wp._has_change(19, change):
        start = wp.tile_map(lambda x, scale: wp.where(scale == 0, 0, x), start, out.dtype(beta))
    if _is_number(alpha, 1):
        wp.tile_assign(out, wp._multiply(a, b, start))
    else:
        wp.tile_assign(out, wp._multiply(a, b, zeros) * out.dtype(alpha) + start)


@wp.func
def tile_diag_add(a: Tile, d: Tile) -> Any:
    n = wp._order(a)
    wp._require(d.shape == (n,), "the diagonal must have ", n, " elements")
    places = wp._coordinates((n, n))
    diagonal = wp._along(d, (n, n), 0)
    return wp.tile_map(lambda x, y, i, j: wp.where(i == j, x + y, x), a, diagonal, *places)


def _column(a: Any, k: Any, shape: Any) -> Any:
    return wp.tile_broadcast(wp.tile_view(a, (0, k), (a.shape[0], 1)), shape)


def _lower(a: Any, fill_mode: str) -> Any:
    wp._require(fill_mode in ("lower", "upper"), '`fill_mode` must be "lower" or "upper"')
    return a if fill_mode == "lower" else wp.tile_transpose(a)


def _triangle(a: Any) -> Any:
    return wp.tile_map(lambda x, i, j: wp.where(j <= i, x, 0), a, *wp._coordinates(a.shape))


def _wide(t: Any) -> Any:
    return wp.tile_astype(t, wp.float64 if t.dtype == wp.float64 else wp.float32)


@wp.func
def tile_cholesky(A: Matrix, fill_mode: Any = "lower") -> Any:
    wp._order(A)
    factor = wp.tile_astype(wp._cholesky(_wide(_lower(A, fill_mode))), A.dtype)
    return wp._snapshot(_lower(factor, fill_mode))


def _solve(lower: Any, y: Any, *transposes: bool) -> Any:
    """Solves by the lower triangle or by its transpose, for each of `transposes` in turn."""
    n = wp._order(lower)
    fits = len(y) == n and len(y.shape) <= 2 and y.dtype == lower.dtype
    wp._require(fits, "cannot solve ", type(lower), " for ", type(y))
    x = _wide(wp.tile_reshape(y, (n, -1)))
    for transposed in transposes:
        x = wp._substitute(_wide(lower), x, transposed=transposed)
    return wp.tile_astype(wp.tile_reshape(x, y.shape), y.dtype)


@wp.func
def tile_lower_solve(L: Matrix, y: Tile) -> Any:
    return _solve(L, y, False)


@wp.func
def tile_upper_solve(U: Matrix, z: Tile) -> Any:
    return _solve(wp.tile_transpose(U), z, True)


@wp.func
def tile_cholesky_solve(L: Matrix, y: Any = None, fill_mode: Any = "lower", x: Any = None) -> Any:
    """Warp used to call the right-hand side `x`."""
    return _solve(_lower(L, fill_mode), x if y is None else y, False, True)


@wp.func
def tile_cholesky_inplace(A: Matrix, fill_mode: Any = "lower", zero_opposite: Any = True) -> None:
    wp._require(wp._is_constant(zero_opposite), "`zero_opposite` must be known at compile time")
    factor = tile_cholesky(A, fill_mode)
    if not zero_opposite:
        places = wp._coordinates(A.shape)
        rows, columns = places if fill_mode == "lower" else reversed(places)
        factor = wp.tile_map(
            lambda x, old, i, j: wp.where(j <= i, x, old), factor, A, rows, columns
        )
    wp.tile_assign(A, factor)


@wp.func
def tile_lower_solve_inplace(L: Matrix, y: Tile) -> None:
    wp.tile_assign(y, tile_lower_solve(L, y))


@wp.func
def tile_upper_solve_inplace(U: Matrix, z: Tile) -> None:
    wp.tile_assign(z, tile_upper_solve(U, z))


@wp.func
def tile_cholesky_solve_inplace(L: Matrix, y: Tile, fill_mode: Any = "lower") -> None:
    wp.tile_assign(y, tile_cholesky_solve(L, y, fill_mode))


def _fourier(inout: Any, inverts: bool) -> None:
    """The inverse is the same transform, with the real and imaginary parts exchanged."""

    def converted(t: Any, dtype: Any) -> Any:
        first, second = (1, 0) if inverts else (0, 1)
        return wp.tile_map(lambda z: wp.vector(dtype(z[first]), dtype(z[second])), t)

    own = inout.dtype.dtype
    rows = wp.tile_reshape(inout, (-1, inout.shape[-1]))
    rows = wp._transform(converted(rows, wp.float64 if own == wp.float64 else wp.float32))
    wp.tile_assign(inout, wp.tile_reshape(converted(rows, own), inout.shape))


@wp.func
def tile_fft(inout: wp.tile[wp.vector(2, wp.Float)]) -> None:
    _fourier(inout, False)


@wp.func
def tile_ifft(inout: wp.tile[wp.vector(2, wp.Float)]) -> None:
    _fourier(inout, True)


def _sort_key(x: Any) -> Any:
    """An unsigned integer in the same order, with the zeros equal and NaN last."""
    is_long = type(x) in (wp.float64, wp.int64, wp.uint64)
    key, real = (wp.uint64, wp.float64) if is_long else (wp.uint32, wp.float32)
    sign = key(1) << key(63 if is_long else 31)
    if wp._is(x, wp.Int):
        return key(x) if type(x) in (wp.uint8, wp.uint16, key) else key(x) ^ sign
    size = wp.cast(abs(real(x)), key)
    return wp.where(x != x, ~key(0), wp.where(x < 0, sign - size, sign + size))


@wp.func
def tile_sort(keys: wp.tile[wp.Scalar], values: Tile) -> None:
    wp._require(keys.shape == values.shape, "there must be one value for each key")
    old_keys, old_values = [wp._in_memory(wp._snapshot(wp._flat(t))) for t in (keys, values)]
    order = wp._sort_order(wp.tile_map(_sort_key, wp._flat(keys)))
    order = wp.tile_reshape(wp.tile_astype(order, wp.uint32), keys.shape)
    wp.tile_assign(keys, wp.tile_map(lambda i: old_keys[i], order))
    wp.tile_assign(values, wp.tile_map(lambda i: old_values[i], order))
