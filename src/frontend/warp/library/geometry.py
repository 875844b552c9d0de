"""Queries on segments and triangles."""

from typing import Any

import warp as wp

Point = wp.vector(3, wp.Float)


def _nearest_on(origin: Any, direction: Any, point: Any, epsilon: Any) -> Any:
    """Where along a segment it is closest to a point."""
    square = wp.length_sq(direction)
    along = wp._quotient(
        wp.dot(point - origin, direction), wp.where(square > epsilon, square, 0), 0
    )
    return wp.clamp(along, type(along)(0), type(along)(1))


@wp.func
def closest_point_edge_edge(p1: Point, q1: Point, p2: Point, q2: Point, epsilon: wp.Float) -> Any:
    d1, d2, apart = q1 - p1, q2 - p2, p1 - p2
    a, b, e = wp.dot(d1, d1), wp.dot(d1, d2), wp.dot(d2, d2)
    # The closest points of the two lines, pulled into one segment and then into the other.
    crossing = wp._quotient(b * wp.dot(d2, apart) - e * wp.dot(d1, apart), a * e - b * b, 0)
    s = wp.where(a > epsilon, wp.clamp(crossing, type(a)(0), type(a)(1)), 0)
    t = _nearest_on(p2, d2, p1 + d1 * s, epsilon)
    if t <= 0 or t >= 1:
        s = _nearest_on(p1, d1, p2 + d2 * t, epsilon)
    return wp.vector(s, t, wp.length(p2 + d2 * t - (p1 + d1 * s)))


@wp.func
def intersect_tri_tri(v0: Point, v1: Point, v2: Point, u0: Point, u1: Point, u2: Point) -> int:
    """1 unless some axis separates the triangles."""
    first, second = wp.matrix_from_rows(v0, v1, v2), wp.matrix_from_rows(u0, u1, u2)
    sides = [[corners[(i + 1) % 3] - corners[i] for i in range(3)] for corners in (first, second)]
    normals = [wp.cross(own[0], own[1]) for own in sides]
    axes = [*normals, *[wp.cross(a, b) for a in sides[0] for b in sides[1]]]
    axes += [wp.cross(normals[i], side) for i in range(2) for side in sides[i]]  # if coplanar
    apart = wp.bool(False)
    for axis in axes:
        a, b = first * axis, second * axis
        apart |= (max(a) < min(b)) | (max(b) < min(a))
    return wp.int32(not apart)
