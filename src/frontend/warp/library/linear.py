"""Vectors and matrices."""

from typing import Any

import warp as wp

Vector = wp.vector(Any, wp.Scalar)
Vector3 = wp.vector(3, wp.Scalar)
Matrix = wp.matrix((Any, Any), Any)


def _matrix(rows: int, columns: int, entry: Any) -> Any:
    entries = [entry(i, j) for i in range(rows) for j in range(columns)]
    return wp.matrix(*entries, shape=(rows, columns))


def _pairs(a: Any, b: Any) -> Any:
    wp._require(type(a) is type(b), "cannot combine ", type(a), " with ", type(b))
    return zip(wp._components(a), wp._components(b), strict=True)


def _order(a: Any) -> int:
    wp._require(a.shape[0] == a.shape[1], "the matrix must be square, not ", type(a))
    return a.shape[0]


@wp.func
def dot(a: Any, b: Any) -> Any:
    terms = [x * y for x, y in _pairs(a, b)]
    return wp._total(terms) if terms else a.dtype(0)


@wp.func
def ddot(a: Matrix, b: Matrix) -> Any:
    return dot(a, b)


@wp.func
def cw_mul(a: Any, b: Any) -> Any:
    return type(a)(*[x * y for x, y in _pairs(a, b)])


@wp.func
def cw_div(a: Any, b: Any) -> Any:
    return type(a)(*[x / y for x, y in _pairs(a, b)])


@wp.func
def cross(a: Vector3, b: Vector3) -> Any:
    return wp.vector(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x)


@wp.func
def skew(vec: Vector3) -> Any:
    x, y, z = vec
    return wp.matrix(0, -z, y, z, 0, -x, -y, x, 0, shape=(3, 3))


@wp.func
def outer(a: Vector, b: Vector) -> Any:
    return _matrix(len(a), len(b), lambda i, j: a[i] * b[j])


@wp.func
def length_sq(a: Any) -> Any:
    return dot(a, a)


def _squarable(a: Any) -> Any:
    """The vector in a dtype whose range holds its squares."""
    change = "the squares in a length of float16 are summed in float32"
    if a.dtype != wp.float16 or len(a) == 0 or not wp._has_change(20, change):
        return a
    return wp.vector(*[wp.float32(x) for x in wp._components(a)], length=a.length)


@wp.func
def length(a: Any) -> Any:
    wide = _squarable(a)
    return a.dtype(wp._root(dot(wide, wide)))


def _quotient(a: Any, divisor: Any, fallback: Any) -> Any:
    """`fallback` where the divisor is zero, with no infinity on the way to spoil a gradient."""
    return wp.where(divisor != 0, a / wp.where(divisor != 0, divisor, 1), fallback)


@wp.func
def normalize(a: Any) -> Any:
    is_rotation = wp._is(a, wp.quaternion(Any))
    if len(a) == 0:
        return a
    wide = _squarable(a)
    size = length(wide)
    fallback = type(wide)(0, 0, 0, 1) if is_rotation else type(wide)()
    unit = _quotient(wide, wp.where(size > 0, size, 0), fallback)
    return type(a)(*[a.dtype(x) for x in wp._components(unit)])


def _first(a: Any, wanted: Any) -> Any:
    index = wp.uint32(0)
    for i in reversed(range(len(a))):
        index = wp.where(a[i] == wanted, i, index)
    return index


@wp.func
def argmin(a: Vector) -> Any:
    return _first(a, wp.min(a))


@wp.func
def argmax(a: Vector) -> Any:
    return _first(a, wp.max(a))


@wp.func
def identity(n: Any, dtype: Any) -> Any:
    return _matrix(n, n, lambda i, j: wp._as_type(dtype)(i == j))


@wp.func
def diag(vec: Vector) -> Any:
    return _matrix(len(vec), len(vec), lambda i, j: vec[i] if i == j else 0)


@wp.func
def get_diag(mat: Matrix) -> Any:
    return wp.vector(*[mat[i, i] for i in range(_order(mat))])


@wp.func
def trace(a: Matrix) -> Any:
    return wp._total([*get_diag(a)])


@wp.func
def transpose(a: Matrix) -> Any:
    return _matrix(a.shape[1], a.shape[0], lambda i, j: a[j, i])


@wp.func
def matrix_from_rows(*rows: Any) -> Any:
    for row in rows:
        is_alike = wp._is(row, wp.vector(Any, Any)) and type(row) is type(rows[0])
        wp._require(is_alike, "the rows or columns of a matrix must be vectors of one type")
    return wp.matrix(*[x for row in rows for x in row], shape=(len(rows), len(rows[0])))


@wp.func
def matrix_from_cols(*columns: Any) -> Any:
    return transpose(matrix_from_rows(*columns))


def _without(items: Any, position: int) -> Any:
    return [*items[:position], *items[position + 1 :]]


def _cofactor(rows: Any, i: int, j: int) -> Any:
    if len(rows) == 1:
        return type(rows[0][0])(1)
    minor = _expansion([_without(row, j) for row in _without(rows, i)])
    return -minor if (i + j) % 2 else minor


def _expansion(rows: Any) -> Any:
    if len(rows) == 2:
        return rows[0][0] * rows[1][1] - rows[0][1] * rows[1][0]
    return wp._total([x * _cofactor(rows, 0, j) for j, x in enumerate(rows[0])])


def _wide_rows(a: Any) -> Any:
    """The rows of a small square matrix, in at least float32; as in Warp, float64 for 4 by 4."""
    wp._require(_order(a) <= 4, "the matrix must be at most 4 by 4, not ", type(a))
    wide = wp.float64 if a.dtype == wp.float64 or len(a) == 4 else wp.float32
    return [[wide(x) for x in row] for row in a]


@wp.func
def determinant(a: wp.matrix((Any, Any), wp.Float)) -> Any:
    return a.dtype(_expansion(_wide_rows(a)))


@wp.func
def inverse(a: wp.matrix((Any, Any), wp.Float)) -> Any:
    rows = _wide_rows(a)
    volume = _expansion(rows)
    scale = _quotient(type(volume)(1), volume, 0)
    return _matrix(len(a), len(a), lambda i, j: a.dtype(_cofactor(rows, j, i) * scale))


@wp.func
def inverse_approx(a: Any) -> Any:
    return inverse(a)


@wp.func
def norm_l1(v: Any) -> Any:
    return wp._total([abs(x) for x in v])


@wp.func
def norm_l2(v: Any) -> Any:
    return length(v)


@wp.func
def norm_huber(v: Any, delta: Any = 1.0) -> Any:
    square = dot(v, v)
    return wp.where(square <= delta * delta, square / 2, delta * (wp._root(square) - delta / 2))


@wp.func
def norm_pseudo_huber(v: Any, delta: Any = 1.0) -> Any:
    return delta * wp.sqrt(1 + dot(v, v) / (delta * delta))


@wp.func
def smooth_normalize(v: Any, delta: Any = 1.0) -> Any:
    return v / norm_pseudo_huber(v, delta)
