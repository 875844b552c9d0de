# ruff: noqa: F811, RUF059
"""QR, eigenvalue and singular value decompositions of small matrices.

All are made of plane rotations whose angles are smooth in the entries, so that differentiating the
steps gives the gradient of the result.
"""

from typing import Any

import warp as wp

Matrix22 = wp.matrix((2, 2), wp.Float)
Matrix33 = wp.matrix((3, 3), wp.Float)
Output = wp.ref[Any]


def _planes(n: int) -> Any:
    return [(p, q) for p in range(n) for q in range(p + 1, n)]


def _turned(rows: Any, p: int, q: int, cosine: Any, sine: Any) -> Any:
    rows[p], rows[q] = cosine * rows[p] + sine * rows[q], cosine * rows[q] - sine * rows[p]
    return rows


def _triangulate(a: Any) -> Any:
    """Givens: a rotation Q and an upper triangle R, whose diagonal is positive up to the last."""
    basis = wp.identity(len(a), a.dtype)
    for p, q in _planes(len(a)):
        size = wp.length(wp.vector(a[p, p], a[q, p]))
        cosine, sine = wp._quotient(a[p, p], size, 1), wp._quotient(a[q, p], size, 0)
        a, basis = _turned(a, p, q, cosine, sine), _turned(basis, p, q, cosine, sine)
        a[q, p] = 0
    return wp.transpose(basis), a


def _diagonalise(a: Any) -> Any:
    """Jacobi: the eigenvectors of a symmetric matrix as columns, and its falling eigenvalues."""
    basis = wp.identity(len(a), a.dtype)
    for _ in range(wp.int32(6 if len(a) > 2 else 1)):
        for p, q in _planes(len(a)):
            gap, twice = a[p, p] - a[q, q], a[p, q] + a[q, p]
            tangent = wp._quotient(twice, gap + wp.sign(gap) * wp.length(wp.vector(gap, twice)), 0)
            cosine = 1 / wp.sqrt(1 + tangent * tangent)
            turn = (p, q, cosine, tangent * cosine)
            a, basis = _turned(wp.transpose(_turned(a, *turn)), *turn), _turned(basis, *turn)
    values = wp.get_diag(a)
    for p, q in _planes(len(a)):
        if values[p] < values[q]:
            values[p], values[q] = values[q], values[p]
            basis[p], basis[q] = basis[q], -basis[p]
    return wp.transpose(basis), values


def _singular(a: Any) -> Any:
    """Rotations U and V, and falling singular values; the last has the determinant's sign."""
    scale = wp._fold(wp._max, [abs(x) for x in wp._components(a)])
    unit = wp._quotient(a, scale, a)
    v, _ = _diagonalise(wp.transpose(unit) * unit)
    u, r = _triangulate(unit * v)
    return u, wp.get_diag(r) * scale, v


def _in_wide_floats(decompose: Any, a: Any, wide: Any) -> Any:
    def convert(x: Any, dtype: Any) -> Any:
        if wp._is(x, wp.vector(Any, Any)):
            return wp.vector(x, dtype=dtype)
        return wp.matrix(x, dtype=dtype)

    parts = decompose(convert(a, wp.float64 if a.dtype == wp.float64 else wide))
    return tuple(convert(part, a.dtype) for part in parts)


@wp.func
def qr3(A: Matrix33) -> Any:
    return _in_wide_floats(_triangulate, A, wp.float32)


@wp.func
def eig3(A: Matrix33) -> Any:
    return _in_wide_floats(_diagonalise, A, wp.float32)


@wp.func
def svd3(A: Matrix33) -> Any:
    return _in_wide_floats(_singular, A, wp.float32)


@wp.func
def svd2(A: Matrix22) -> Any:
    u, sigma, v = _in_wide_floats(_singular, A, wp.float32)
    u[:, 1] = u[:, 1] * wp.sign(sigma[1])
    return u, abs(sigma), v


@wp.func
def qr3(A: Matrix33, Q: Output, R: Output) -> None:
    Q, R = qr3(A)


@wp.func
def eig3(A: Matrix33, Q: Output, d: Output) -> None:
    Q, d = eig3(A)


@wp.func
def svd3(A: Matrix33, U: Output, sigma: Output, V: Output) -> None:
    U, sigma, V = svd3(A)


@wp.func
def svd2(A: Matrix22, U: Output, sigma: Output, V: Output) -> None:
    U, sigma, V = svd2(A)
