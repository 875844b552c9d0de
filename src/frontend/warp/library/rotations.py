# ruff: noqa: F811, RUF059
"""Quaternions, rigid transforms and spatial vectors."""

from typing import Any

import warp as wp

Vector3 = wp.vector(3, wp.Float)
Matrix33 = wp.matrix((3, 3), wp.Float)
Matrix44 = wp.matrix((4, 4), wp.Float)
Quaternion = wp.quaternion(wp.Float)
Transform = wp.transformation(wp.Float)
Spatial = wp.vector(6, wp.Float)


@wp.func
def _quat_multiply(a: Quaternion, b: Quaternion) -> Any:
    u, v = a[:3], b[:3]
    return wp.quaternion(a.w * v + b.w * u + wp.cross(u, v), a.w * b.w - wp.dot(u, v))


@wp.func
def quat_identity(dtype: Any = float) -> Any:
    return wp.quaternion(0, 0, 0, 1, dtype=dtype)


@wp.func
def quat_inverse(quat: Quaternion) -> Any:
    return wp.quaternion(-quat[:3], quat.w)


@wp.func
def quat_from_axis_angle(axis: Vector3, angle: wp.Float) -> Any:
    return wp.quaternion(axis * wp.sin(angle * 0.5), wp.cos(angle * 0.5))


@wp.func
def quat_to_axis_angle(quat: Quaternion) -> Any:
    axis = wp.normalize(quat[:3]) * wp.sign(quat.w)
    return axis, 2 * wp.atan2(wp.length(quat[:3]), abs(quat.w))


@wp.func
def quat_to_axis_angle(quat: Quaternion, axis: wp.ref[Vector3], angle: wp.ref[wp.Float]) -> None:
    axis, angle = quat_to_axis_angle(quat)


@wp.func
def quat_rotate(quat: Quaternion, vec: Vector3) -> Any:
    u, w = quat[:3], quat.w
    return vec * (2 * w * w - 1) + u * (2 * wp.dot(u, vec)) + wp.cross(u, vec) * w * 2


@wp.func
def quat_rotate_inv(quat: Quaternion, vec: Vector3) -> Any:
    return quat_rotate(quat_inverse(quat), vec)


@wp.func
def quat_slerp(a: Quaternion, b: Quaternion, t: wp.Float) -> Any:
    turn = quat_inverse(a) * b
    sine, cosine = wp.length(turn[:3]), abs(turn.w)
    half_angle = t * wp.atan2(sine, cosine)
    # Between equal rotations there is no axis, but this ratio has a limit.
    ratio = wp._quotient(wp.sin(half_angle), sine, wp._quotient(t, cosine, 0))
    return a * wp.quaternion(turn[:3] * (ratio * wp.sign(turn.w)), wp.cos(half_angle))


@wp.func
def quat_to_matrix(quat: Quaternion) -> Any:
    u, w = quat[:3], quat.w
    return wp.diag(type(u)(2 * w * w - 1)) + wp.outer(u, u * 2) + wp.skew(u * w * 2)


def _from_diagonal(m: Any, i: int) -> Any:
    """The rotation, computed from its component `i`, which is the largest."""
    j, k = (i + 1) % 3, (i + 2) % 3
    root = wp.sqrt(m[i, i] - (m[j, j] + m[k, k]) + 1)
    q = wp.quaternion(dtype=m.dtype)
    q[i] = root * 0.5
    q[j] = (m[i, j] + m[j, i]) * (0.5 / root)
    q[k] = (m[k, i] + m[i, k]) * (0.5 / root)
    q.w = (m[k, j] - m[j, k]) * (0.5 / root)
    return q


@wp.func
def quat_from_matrix(mat: wp.matrix((Any, Any), wp.Float)) -> Any:
    is_known = wp._is(mat, Matrix33) or wp._is(mat, Matrix44)
    wp._require(is_known, "a rotation is a 3 by 3 or a 4 by 4 matrix, not ", type(mat))
    m = mat[:3, :3]
    if wp.trace(m) >= 0:
        root = wp.sqrt(wp.trace(m) + 1)
        axis = wp.vector(m[2, 1] - m[1, 2], m[0, 2] - m[2, 0], m[1, 0] - m[0, 1])
        q = wp.quaternion(axis * (0.5 / root), root * 0.5)
    elif m[2, 2] > max(m[0, 0], m[1, 1]):
        q = _from_diagonal(m, 2)
    elif m[1, 1] > m[0, 0]:
        q = _from_diagonal(m, 1)
    else:
        q = _from_diagonal(m, 0)
    return wp.normalize(q)


@wp.func
def quat_rpy(roll: wp.Float, pitch: wp.Float, yaw: wp.Float) -> Any:
    cr, cp, cy = [wp.cos(angle * 0.5) for angle in (roll, pitch, yaw)]
    sr, sp, sy = [wp.sin(angle * 0.5) for angle in (roll, pitch, yaw)]
    return wp.quaternion(
        cy * sr * cp - sy * cr * sp,
        cy * cr * sp + sy * sr * cp,
        sy * cr * cp - cy * sr * sp,
        cy * cr * cp + sy * sr * sp,
    )


@wp.func
def quat_to_rpy(q: Quaternion) -> Any:
    x, y, z, w = q
    return wp.vector(
        wp.atan2(2 * (w * x + y * z), 1 - 2 * (x * x + y * y)),
        wp.asin(2 * (w * y - z * x)),
        wp.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z)),
    )


@wp.func
def quat_from_euler(e: Vector3, i: int, j: int, k: int) -> Any:
    axes = wp.identity(3, e.dtype)
    first, second, third = [quat_from_axis_angle(axes[n], e[n]) for n in (i, j, k)]
    return third * (second * first)


@wp.func
def quat_to_euler(q: Quaternion, i: int, j: int, k: int) -> Any:
    """By the method of Bernardes and Viollet. Each angle is stored at its axis."""
    distinct = i != k
    k = 3 - i - j
    parity = q.dtype((i - j) * (j - k) * (k - i)) / 2
    a, b, c, d = q.w, q[i], q[j], q[k] * parity
    if distinct:
        a, b, c, d = a - c, b + d, c + a, d - b
    tilt = wp.acos(2 * (a * a + b * b) / (a * a + b * b + c * c + d * d) - 1)
    half_sum, half_difference = wp.atan2(b, a), wp.atan2(d, c)
    first, last = half_sum - half_difference, half_sum + half_difference
    if tilt < 1e-6 or tilt > wp.pi - 1e-6:  # the first and the last axis coincide
        first, last = q.dtype(0), 2 * wp.where(tilt < 1, half_sum, half_difference)
    angles = wp.vector(length=3, dtype=q.dtype)
    angles[i] = first
    angles[j] = wp.where(distinct, tilt - wp.half_pi, tilt)
    angles[k] = wp.where(distinct, last * parity, last)
    return angles


@wp.func
def quat_between_vectors(a: Vector3, b: Vector3) -> Any:
    a, b = wp.normalize(a), wp.normalize(b)
    return wp.normalize(wp.quaternion(wp.cross(a, b), 1 + wp.dot(a, b)))


@wp.func
def quat_twist(axis: Vector3, q: Quaternion) -> Any:
    return wp.normalize(wp.quaternion(axis * wp.dot(q[:3], axis), q.w))


@wp.func
def quat_twist_angle_signed(axis: Vector3, q: Quaternion) -> Any:
    return 2 * wp.atan2(wp.dot(axis, q[:3]), q.w)


@wp.func
def quat_twist_angle(axis: Vector3, q: Quaternion) -> Any:
    return abs(quat_twist_angle_signed(axis, q))


@wp.func
def transform_identity(dtype: Any = float) -> Any:
    return wp.transformation(0, 0, 0, 0, 0, 0, 1, dtype=dtype)


@wp.func
def transform_get_translation(xform: Transform) -> Any:
    return xform.p


@wp.func
def transform_get_rotation(xform: Transform) -> Any:
    return xform.q


@wp.func
def transform_set_translation(xform: wp.ref[Transform], p: Vector3) -> None:
    xform.p = p


@wp.func
def transform_set_rotation(xform: wp.ref[Transform], q: Quaternion) -> None:
    xform.q = q


@wp.func
def transform_multiply(a: Transform, b: Transform) -> Any:
    return wp.transformation(quat_rotate(a.q, b.p) + a.p, a.q * b.q)


@wp.func
def transform_inverse(xform: Transform) -> Any:
    return wp.transformation(-quat_rotate_inv(xform.q, xform.p), quat_inverse(xform.q))


@wp.func
def transform_vector(xform: Transform, vec: Vector3) -> Any:
    return quat_rotate(xform.q, vec)


@wp.func
def transform_vector(mat: Matrix44, vec: Vector3) -> Any:
    return mat[:3, :3] * vec


@wp.func
def transform_point(xform: Transform, point: Vector3) -> Any:
    return xform.p + quat_rotate(xform.q, point)


@wp.func
def transform_point(mat: Matrix44, point: Vector3) -> Any:
    return mat[:3, :3] * point + mat[:3, 3]


@wp.func
def transform_compose(position: Vector3, rotation: Quaternion, scale: Vector3) -> Any:
    turn = quat_to_matrix(rotation)
    m = wp.identity(4, position.dtype)
    for column in range(3):
        m[:3, column] = turn[:, column] * scale[column]
    m[:3, 3] = position
    return m


@wp.func
def transform_decompose(m: Matrix44) -> Any:
    columns = [m[:3, i] for i in range(3)]
    turn = wp.matrix_from_cols(*[wp.normalize(column) for column in columns])
    return m[:3, 3], quat_from_matrix(turn), wp.vector(*[wp.length(column) for column in columns])


@wp.func
def transform_to_matrix(xform: Transform) -> Any:
    return transform_compose(xform.p, xform.q, type(xform.p)(1))


@wp.func
def transform_from_matrix(mat: Matrix44) -> Any:
    return wp.transformation(mat[:3, 3], quat_from_matrix(mat))


@wp.func
def transform_twist(t: Transform, x: Spatial) -> Any:
    angular = quat_rotate(t.q, x[:3])
    return type(x)(angular, quat_rotate(t.q, x[3:]) + wp.cross(t.p, angular))


@wp.func
def transform_wrench(t: Transform, x: Spatial) -> Any:
    force = quat_rotate(t.q, x[3:])
    return type(x)(quat_rotate(t.q, x[:3]) + wp.cross(t.p, force), force)


@wp.func
def velocity_at_point(qd: Spatial, r: Vector3) -> Any:
    return qd[3:] + wp.cross(qd[:3], r)


@wp.func
def spatial_top(svec: Spatial) -> Any:
    return svec[:3]


@wp.func
def spatial_bottom(svec: Spatial) -> Any:
    return svec[3:]


@wp.func
def spatial_dot(a: Spatial, b: Spatial) -> Any:
    return wp.dot(a, b)


@wp.func
def spatial_cross(a: Spatial, b: Spatial) -> Any:
    return type(a)(wp.cross(a[:3], b[:3]), wp.cross(a[3:], b[:3]) + wp.cross(a[:3], b[3:]))


@wp.func
def spatial_cross_dual(a: Spatial, b: Spatial) -> Any:
    return type(a)(wp.cross(a[:3], b[:3]) + wp.cross(a[3:], b[3:]), wp.cross(a[:3], b[3:]))


@wp.func
def spatial_adjoint(r: Matrix33, s: Matrix33) -> Any:
    m = wp.matrix(shape=(6, 6), dtype=r.dtype)
    m[:3, :3] = r
    m[3:, 3:] = r
    m[3:, :3] = s
    return m
