# ruff: noqa: F811, RUF059
"""QR, eigenvalue and singular value decompositions of small matrices.

All are made of plane rotations. Their angles are not smooth where values repeat, as they do in any
elastic body at rest, so each decomposition has a gradient in closed form.

That gradient divides by the gaps between the values. A function of the values alone, or of the
rotation U V^T, has nothing to divide. One such as U f(S) V^T needs the limit of 0 / 0, so where a
kernel mixes values and vectors, the backward pass sees repeated values moved slightly apart.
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


def _least_normal(dtype: Any) -> float:
    return 2.0 ** (-1022 if dtype == wp.float64 else -126)


def _direction(x: Any, y: Any) -> Any:
    """The cosine and the sine of the angle of (x, y), which is zero if the squares underflow."""
    square = x * x + y * y
    is_zero = square < _least_normal(type(x))
    scale = wp._rsqrt(wp.where(is_zero, 1, square))
    return wp.where(is_zero, 1, x * scale), wp.where(is_zero, 0, y * scale)


def _scaled(a: Any) -> Any:
    """A multiple of `a` whose squares neither overflow nor vanish, and the factor back to `a`."""
    least = a.dtype(_least_normal(a.dtype))
    scale = wp.clamp(_largest(a), least, 1 / least)
    return a * (1 / scale), scale


def _triangulate(a: Any) -> Any:
    """Givens: a rotation Q and an upper triangle R, whose diagonal is positive up to the last."""
    basis = wp.identity(len(a), a.dtype)
    for p, q in _planes(len(a)):
        turn = (p, q, *_direction(a[p, p], a[q, p]))
        a, basis = _turned(a, *turn), _turned(basis, *turn)
        a[q, p] = 0
    return wp.transpose(basis), a


def _annul(a: Any, basis: Any, p: int, q: int) -> Any:
    """Turns a symmetric matrix by the least angle that makes element (p, q) zero."""
    gap = a[p, p] - a[q, q]
    of_twice = _direction(abs(gap), wp.where(gap < 0, -a[p, q], a[p, q]) * 2)
    square = of_twice[0] / 2 + 0.5
    secant = wp._rsqrt(square)
    cosine, sine = square * secant, of_twice[1] / 2 * secant
    shift = sine * secant * a[p, q]
    a[p, p], a[q, q], a[p, q], a[q, p] = a[p, p] + shift, a[q, q] - shift, 0, 0
    for r in [r for r in range(len(a)) if r not in (p, q)]:
        a[p, r], a[q, r] = cosine * a[p, r] + sine * a[q, r], cosine * a[q, r] - sine * a[p, r]
        a[r, p], a[r, q] = a[p, r], a[q, r]
    return a, _turned(basis, p, q, cosine, sine)


def _diagonalise(a: Any) -> Any:
    """Jacobi: the falling eigenvalues of a symmetric matrix, and its eigenvectors as columns."""
    basis = wp.identity(len(a), a.dtype)
    sweeps = 1 if len(a) == 2 else (5 if a.dtype == wp.float64 else 4)
    for _ in range(wp.int32(sweeps)):
        for p, q in _planes(len(a)):
            a, basis = _annul(a, basis, p, q)
    values = wp.get_diag(a)
    for p, q in _planes(len(a)):
        swaps = values[p] < values[q]
        values[p], values[q] = wp.where(swaps, (values[q], values[p]), (values[p], values[q]))
        basis[p], basis[q] = wp.where(swaps, (basis[q], -basis[p]), (basis[p], basis[q]))
    return values, wp.transpose(basis)


def _eigen(a: Any) -> Any:
    unit, scale = _scaled(a)
    values, basis = _diagonalise((unit + wp.transpose(unit)) / 2)
    return values * scale, basis


def _orthogonalise(a: Any) -> Any:
    unit, scale = _scaled(a)
    q, r = _triangulate(unit)
    return q, r * scale


def _singular(a: Any) -> Any:
    """Falling singular values, and rotations U and V. Of three values the last has the sign of the
    determinant; of two, U has."""
    unit, scale = _scaled(a)
    _, v = _diagonalise(wp.transpose(unit) * unit)
    u, r = _triangulate(unit * v)
    sigma = wp.get_diag(r) * scale
    if len(a) == 2:
        u[:, 1] = u[:, 1] * wp.sign(sigma[1])
        sigma = abs(sigma)
    return sigma, u, v


def _largest(a: Any) -> Any:
    return wp._fold(wp._max, [abs(x) for x in wp._components(a)])


def _epsilon(dtype: Any) -> float:
    return 2.0 ** {wp.float16: -10, wp.bfloat16: -7, wp.float32: -23, wp.float64: -52}[dtype]


def _apart(values: Any, epsilon: Any, is_singular: bool) -> Any:
    """Falling values, with the gaps at which rounding and the shift itself cost the same."""
    largest = _largest(values)
    signs = wp.sign(values) if is_singular else type(values)(1)
    values = wp.cw_mul(values, signs)

    def gap(i: int) -> Any:
        size = _largest(values[i : i + 2])
        is_noise = size <= largest * (16 * _epsilon(values.dtype))
        return wp.sqrt(epsilon) * wp.where(is_noise, wp.where(largest > 0, largest, 1), size)

    gaps = [gap(i) for i in range(len(values) - 1)]
    if len(values) == 3:
        values[1] = max(values[1], gaps[1]) if is_singular else values[1]
        values[2] = min(values[2], values[1] - gaps[1])
    values[0] = max(values[0], values[1] + gaps[0])
    return wp.cw_mul(values, signs)


def _pull(turns: Any, p: int, q: int, first: Any, second: Any, are_mixed: Any) -> Any:
    """What the adjoints of turns in one plane ask of the matrix, over the gap between two values.
    A torque or a gap that is only rounding asks nothing."""
    torque = wp._total([turn[p, q] / 4 - turn[q, p] / 4 for turn in turns])
    gap, rounding = second / 2 - first / 2, 4 * _epsilon(type(first))
    is_noise = abs(torque) <= rounding * wp._fold(wp._max, [_largest(turn) for turn in turns])
    is_noise |= abs(gap) <= rounding * max(abs(first), abs(second))
    return wp._quotient(torque, wp.where(is_noise & ~are_mixed, 0, gap), 0)


@wp.func
def _svd(a: Any, epsilon: Any, are_mixed: bool) -> Any:
    return _singular(a)


@wp.func_replay(_svd)
def _svd_apart(a: Any, epsilon: Any, are_mixed: bool) -> Any:
    sigma, u, v = _singular(a)
    return wp.where(are_mixed, _apart(sigma, epsilon, True), sigma), u, v


@wp.func_grad(_svd)
def _svd_gradient(
    a: Any, epsilon: Any, are_mixed: bool, of_sigma: Any, of_u: Any, of_v: Any
) -> None:
    sigma, u, v = _svd_apart(a, epsilon, are_mixed)
    left, right = wp.transpose(u) * of_u, wp.transpose(v) * of_v
    inner = wp.diag(of_sigma)
    for p, q in _planes(len(a)):
        together = _pull([left, right], p, q, sigma[p], sigma[q], are_mixed)
        opposed = _pull([left, -right], p, q, -sigma[p], sigma[q], are_mixed)
        inner[p, q], inner[q, p] = together + opposed, together - opposed
    wp.adjoint[a] += u * inner * wp.transpose(v)


@wp.func
def _eig(a: Any, epsilon: Any, are_mixed: bool) -> Any:
    return _eigen(a)


@wp.func_replay(_eig)
def _eig_apart(a: Any, epsilon: Any, are_mixed: bool) -> Any:
    values, basis = _eigen(a)
    return wp.where(are_mixed, _apart(values, epsilon, False), values), basis


@wp.func_grad(_eig)
def _eig_gradient(a: Any, epsilon: Any, are_mixed: bool, of_values: Any, of_basis: Any) -> None:
    values, basis = _eig_apart(a, epsilon, are_mixed)
    turn, inner = wp.transpose(basis) * of_basis, wp.diag(of_values)
    for p, q in _planes(len(a)):
        inner[p, q] = inner[q, p] = _pull([turn], p, q, values[p], values[q], are_mixed)
    wp.adjoint[a] += basis * inner * wp.transpose(basis)


@wp.func
def _qr(a: Any) -> Any:
    return _orthogonalise(a)


@wp.func_grad(_qr)
def _qr_gradient(a: Any, of_q: Any, of_r: Any) -> None:
    """It never divides by the last pivot, so it holds for a matrix of rank two as well."""
    q, r = _orthogonalise(a)
    inner = wp._matrix(3, 3, lambda i, j: of_r[i, j] if i <= j else 0)
    turn = wp.transpose(q) * of_q - inner * wp.transpose(r)
    turn = turn - wp.transpose(turn)
    second = wp._quotient(turn[2, 1], r[1, 1], 0)
    inner[2, 1] = second
    inner[1, 0] = wp._quotient(turn[1, 0], r[0, 0], 0)
    inner[2, 0] = wp._quotient(turn[2, 0] - second * r[0, 1], r[0, 0], 0)
    wp.adjoint[a] += q * inner


def _in_wide_floats(decompose: Any, a: Any) -> Any:
    def convert(x: Any, dtype: Any) -> Any:
        if wp._is(x, wp.vector(Any, Any)):
            return wp.vector(x, dtype=dtype)
        return wp.matrix(x, dtype=dtype)

    parts = decompose(convert(a, wp.float64 if a.dtype == wp.float64 else wp.float32))
    return tuple(convert(part, a.dtype) for part in parts)


def _spectrum(decompose: Any, a: Any) -> Any:
    """The compiler sets `are_mixed` once it has seen the whole kernel."""
    return _in_wide_floats(lambda wide: decompose(wide, wide.dtype(_epsilon(a.dtype)), True), a)


@wp.func
def qr3(A: Matrix33) -> Any:
    return _in_wide_floats(_qr, A)


@wp.func
def eig3(A: Matrix33) -> Any:
    values, basis = _spectrum(_eig, A)
    return basis, values


@wp.func
def svd3(A: Matrix33) -> Any:
    sigma, u, v = _spectrum(_svd, A)
    return u, sigma, v


@wp.func
def svd2(A: Matrix22) -> Any:
    sigma, u, v = _spectrum(_svd, A)
    return u, sigma, v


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
