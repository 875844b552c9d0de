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


def _eliminate(a: Any, k: Any) -> Any:
    """Makes column `k` that of the factor, and takes its square from the columns after it."""
    column = wp.tile_view(a, (0, k), (len(a), 1)) / wp.sqrt(a[k, k])
    across = wp.tile_broadcast(column, a.shape)

    def update(x: Any, left: Any, right: Any, i: Any, j: Any) -> Any:
        return wp.where(j == k, left, wp.where((j > k) & (j <= i), x - left * right, x))

    return wp.tile_map(update, a, across, wp.tile_transpose(across), *wp._coordinates(a.shape))


@wp.func
def tile_cholesky(A: Matrix, fill_mode: Any = "lower") -> Any:
    factor = _triangle(_lower(A, fill_mode))
    for k in range(wp.int32(wp._order(A))):
        factor = _eliminate(factor, k)
    return wp._snapshot(_lower(factor, fill_mode))


def _substitute(triangle: Any, x: Any, k: Any, is_lower: bool) -> Any:
    """Solves for row `k`, and takes it from the rows that remain."""
    row = wp.tile_broadcast(wp.tile_view(x, (k, 0), (1, x.shape[1])) / triangle[k, k], x.shape)

    def update(value: Any, solved: Any, weight: Any, i: Any) -> Any:
        remains = i > k if is_lower else i < k
        return wp.where(i == k, solved, value - wp.where(remains, weight, 0) * solved)

    return wp.tile_map(update, x, row, _column(triangle, k, x.shape), wp._coordinate(x.shape, 0))


def _solve(triangle: Any, y: Any, is_lower: bool) -> Any:
    n = wp._order(triangle)
    fits = len(y) == n and len(y.shape) <= 2 and y.dtype == triangle.dtype
    wp._require(fits, "cannot solve ", type(triangle), " for ", type(y))
    x = wp._snapshot(wp.tile_reshape(y, (n, -1)))
    for step in range(wp.int32(n)):
        x = _substitute(triangle, x, step if is_lower else n - 1 - step, is_lower)
    return wp._snapshot(wp.tile_reshape(x, y.shape))


@wp.func
def tile_lower_solve(L: Matrix, y: Tile) -> Any:
    return _solve(L, y, True)


@wp.func
def tile_upper_solve(U: Matrix, z: Tile) -> Any:
    return _solve(U, z, False)


@wp.func
def tile_cholesky_solve(L: Matrix, y: Any = None, fill_mode: Any = "lower", x: Any = None) -> Any:
    """Warp used to call the right-hand side `x`."""
    lower = _lower(L, fill_mode)
    return _solve(wp.tile_transpose(lower), _solve(lower, x if y is None else y, True), False)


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


# ---- Fourier transforms, after Stockham. A tile of shape (batch, done, rest) holds, for each m in
# ---- range(rest), the transform of length `done` of the samples m, m + rest, m + 2 rest, ...


def _twiddled(x: Any, steps: Any, period: int, sign: int) -> Any:
    """`x` with each position k along axis 1 turned by steps[k] / period of a circle."""

    def unit(step: Any) -> Any:
        angle = x.dtype.dtype(step) * (sign * wp.tau / period)
        return wp.vector(wp.cos(angle), wp.sin(angle))

    def multiply(a: Any, b: Any) -> Any:
        return wp.vector(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x)

    return wp.tile_map(multiply, x, wp._along(wp.tile_map(unit, steps), x.shape, 1))


def _merge_two(x: Any, sign: int) -> Any:
    _, done, rest = x.shape
    even, odd = x[:, :, : rest // 2], x[:, :, rest // 2 :]
    if done > 1:
        odd = _twiddled(odd, wp._coordinate(done, 0), 2 * done, sign)
    return wp._concatenate(even + odd, even - odd, 1)


def _merge_many(x: Any, radix: int, sign: int) -> Any:
    batch, done, rest = x.shape
    length, width = done * radix, rest // radix
    total = wp.tile_zeros((batch, length, width), x.dtype)
    for j in range(wp.int32(radix)):
        part = wp.tile_view(x, (0, 0, j * width), (batch, done, width))
        part = wp.tile_reshape(part, (batch, 1, done, width))
        part = wp.tile_reshape(wp.tile_broadcast(part, (batch, radix, done, width)), total.shape)
        total = total + _twiddled(part, wp._coordinate(length, 0) * j % length, length, sign)
    return total


def _transform(x: Any, sign: int) -> Any:
    rest = x.shape[2]
    if rest == 1:
        return x
    if rest % 2 == 0:
        return _transform(_merge_two(x, sign), sign)
    radix = wp.static(min(p for p in range(3, rest + 1, 2) if rest % p == 0))
    return _transform(_merge_many(x, radix, sign), sign)


def _fourier(inout: Any, sign: int) -> None:
    rows = wp.tile_reshape(inout, (-1, 1, inout.shape[-1]))
    wp.tile_assign(inout, wp.tile_reshape(_transform(rows, sign), inout.shape))


@wp.func
def tile_fft(inout: wp.tile[wp.vector(2, wp.Float)]) -> None:
    _fourier(inout, -1)


@wp.func
def tile_ifft(inout: wp.tile[wp.vector(2, wp.Float)]) -> None:
    _fourier(inout, 1)


# ---- Sorting: a bitonic network over pairs of a key and its first position.


def _precedes(a: Any, b: Any, count: int) -> bool:
    """A strict order that is stable, and puts NaN and then the padding last."""

    def below(x: Any, y: Any) -> bool:
        return (x < y) | ((x == x) & (y != y))

    by_key = (a[1] < count) & (b[1] < count) & (below(a[0], b[0]) | below(b[0], a[0]))
    return wp.where(by_key, below(a[0], b[0]), a[1] < b[1])


def _exchange(pairs: Any, run: Any, distance: Any, count: int) -> Any:
    stored = wp._in_memory(pairs)

    def pick(own: Any, i: Any) -> Any:
        other = stored[wp.uint32(i ^ distance)]
        wants_first = ((i & distance) == 0) == ((i & run) == 0)
        return wp.where(_precedes(own, other, count) == wants_first, own, other)

    return wp.tile_map(pick, pairs, wp._coordinate(len(pairs), 0))


@wp.func
def tile_sort(keys: wp.tile[wp.Scalar], values: Tile) -> None:
    wp._require(keys.shape == values.shape, "there must be one value for each key")
    count = keys.size
    stages = wp.static(min(bits for bits in range(32) if 1 << bits >= count))
    old_keys, old_values = [wp._in_memory(wp._snapshot(wp._flat(t))) for t in (keys, values)]
    pairs = wp.tile_map(lambda i: (old_keys[min(i, count - 1)], i), wp._coordinate(1 << stages, 0))
    for stage in range(wp.int32(stages)):
        for step in range(stage, -1, -1):
            pairs = _exchange(pairs, 2 << stage, 1 << step, count)
    order = wp.tile_reshape(wp.tile_map(lambda pair: wp.uint32(pair[1]), pairs[:count]), keys.shape)
    wp.tile_assign(keys, wp.tile_map(lambda i: old_keys[i], order))
    wp.tile_assign(values, wp.tile_map(lambda i: old_values[i], order))
