# ruff: noqa: F811
"""Queries of triangle meshes. A handle leads to a mesh in Warp's layout.

Each search finds only a face. What the query gives is then computed from that face, so that its
gradient has no loop to go through.
"""

from typing import Any

import warp as wp

TREE_OFFSET = 200
DEEPEST = 64
FEWEST_LISTED = 512
FACES_PER_THREAD = 8
Output = wp.ref[Any]


@wp.struct
class Mesh:
    points: wp.array[wp.vec3]
    velocities: wp.array[wp.vec3]
    indices: wp.array[int]
    face_lowers: wp.uint64
    face_uppers: wp.uint64
    moments: wp.uint64
    num_points: int
    num_faces: int
    tree: wp._Tree
    context: wp.uint64
    average_edge_length: float


@wp.struct
class _Moments:
    """What a node's triangles look like from afar."""

    centre: wp.vec3
    area_normal: wp.vec3
    unused: wp.vector(29, float)
    radius_squared: float


@wp.struct
class MeshQueryPoint:
    result: wp.bool
    sign: float
    face: int
    u: float
    v: float


@wp.struct
class MeshQueryRay:
    result: wp.bool
    sign: float
    face: int
    t: float
    u: float
    v: float
    normal: wp.vec3


@wp.func
def mesh_get(id: wp.uint64) -> Any:
    return wp._at(wp._structure(id, "Mesh"), Mesh)


def _tree_in(address: Any) -> Any:
    return address + TREE_OFFSET


@wp.func
def mesh_get_bvh(id: wp.uint64) -> wp.uint64:
    return _tree_in(wp._structure(id, "Mesh"))


@wp.func
def mesh_get_group_root(id: wp.uint64, group: int) -> int:
    return wp.bvh_get_group_root(mesh_get_bvh(id), group)


def _vertex(mesh: Any, values: Any, corner: Any) -> Any:
    """As in Warp, a mesh's arrays are taken to be contiguous."""
    return wp._at(values.ptr, wp.vec3, wp._at(mesh.indices.ptr, int, corner))


def _indices(mesh: Any, face: Any) -> Any:
    return wp._components(wp._at(mesh.indices.ptr, wp.vec3i, face))


def _corners(mesh: Any, face: Any, values: Any = None) -> Any:
    values = mesh.points if values is None else values
    return [wp._at(values.ptr, wp.vec3, index) for index in _indices(mesh, face)]


def _blend(corners: Any, u: Any, v: Any) -> Any:
    return corners[0] * u + corners[1] * v + corners[2] * (1 - u - v)


def _area_normal(corners: Any) -> Any:
    return wp.cross(corners[1] - corners[0], corners[2] - corners[0])


@wp.func
def mesh_get_index(id: wp.uint64, index: int) -> int:
    mesh = mesh_get(id)
    return mesh.indices[index] if mesh.indices else wp.int32(-1)


@wp.func
def mesh_get_point(id: wp.uint64, index: int) -> wp.vec3:
    mesh = mesh_get(id)
    return _vertex(mesh, mesh.points, index) if mesh.points else wp.vec3()


@wp.func
def mesh_get_velocity(id: wp.uint64, index: int) -> wp.vec3:
    mesh = mesh_get(id)
    return _vertex(mesh, mesh.velocities, index) if mesh.velocities else wp.vec3()


@wp.func
def mesh_eval_position(id: wp.uint64, face: int, bary_u: float, bary_v: float) -> wp.vec3:
    mesh = mesh_get(id)
    return _blend(_corners(mesh, face), bary_u, bary_v) if mesh.points else wp.vec3()


@wp.func
def mesh_eval_velocity(id: wp.uint64, face: int, bary_u: float, bary_v: float) -> wp.vec3:
    mesh = mesh_get(id)
    if not mesh.velocities:
        return wp.vec3()
    return _blend(_corners(mesh, face, mesh.velocities), bary_u, bary_v)


@wp.func
def mesh_eval_face_normal(id: wp.uint64, face: int) -> wp.vec3:
    mesh = mesh_get(id)
    return wp.normalize(_area_normal(_corners(mesh, face))) if mesh.points else wp.vec3()


def _search(mesh: Any, root: Any, bound: Any, visit: Any, limit: Any, state: Any) -> Any:
    """Folds `limit, state = visit(face, limit, state)` over the faces, from the nearest box on.
    `bound(low, high)` is the least that a box can hold, and one beyond `limit` is passed over."""
    tree = mesh.tree
    nodes, root = wp._nodes(tree), wp._root_of(tree, root)
    stack, bounds, waiting = wp.empty(DEEPEST, wp.uint64), wp.empty(DEEPEST, float), wp.uint32(0)

    def resumed(goes_on: Any, links: Any, waiting: Any, limit: Any) -> Any:
        while ~goes_on & (waiting > 0):
            waiting -= 1
            goes_on, both = bounds[waiting] < limit, stack[waiting]
            links = wp.uint32(both), wp.uint32(both >> 32)
        return goes_on, links, waiting

    # A node is known by its links, which are read with its box.
    goes_on, links = root >= 0, (wp.uint32(0), wp.uint32(0))
    if goes_on:
        links = tuple([half.link for half in wp._halves(nodes, root)])
    while goes_on:
        # All the threads of a warp go down to a leaf, and then test their faces together.
        while goes_on & ~wp._links(*links)[0]:
            later = [wp.int32(wp._halves(nodes, child)[1].link) for child in links]
            children = [
                wp._halves(nodes, i) for i in (wp._foresee(wp.int32(links[0]), *later), links[1])
            ]
            a, b = [(bound(low.point, high.point), low.link, high.link) for low, high in children]
            near, far = wp.where(a[0] < b[0], (a, b), (b, a))
            if far[0] < limit:
                wp._expect(waiting < DEEPEST, "the tree is too deep")
                bounds[waiting], stack[waiting] = (
                    far[0],
                    wp.uint64(far[2]) << 32 | wp.uint64(far[1]),
                )
                waiting += 1
            goes_on, links, waiting = resumed(near[0] < limit, near[1:], waiting, limit)
        if goes_on:
            for item in range(*wp._links(*links)[1:]):
                limit, state = visit(wp._at(tree.order, int, item), limit, state)
        goes_on, links, waiting = resumed(wp.bool(False), links, waiting, limit)
    return state


def _is_listed(mesh: Any) -> bool:
    """Whether a CPU would repay the work of widening this tree. The choice may decide between equal
    faces, so it depends on nothing that differs between a kernel and its gradient."""
    is_large = (mesh.num_faces >= FEWEST_LISTED) & (mesh.num_points >= 2)
    return (
        wp._on_cpu() & is_large & (wp._thread_count() * FACES_PER_THREAD >= float(mesh.num_faces))
    )


def _list(handle: Any, root: Any, target: Any, visit: Any, limit: Any, state: Any) -> Any:
    """The same fold on a CPU, whose runtime tests many boxes at once. `target` is a class of
    cpu/mesh_bounds.hpp, and its arguments."""
    mesh, search = wp._structure(handle, "Mesh"), wp.empty(1, wp.uint64)
    root, kind = wp._root_of(wp._at(mesh, Mesh).tree, root), f"<tilec::cpu::{target[0]}>"
    wp._call("tilec::cpu::start_search" + kind, search, mesh, root, *target[1:])
    face = wp.int32(0)
    while face >= 0:
        face = wp._call("tilec::cpu::next_face" + kind, search, limit, gives=wp.int32)
        if face >= 0:
            limit, state = visit(face, limit, state)
    wp._expect(face == -1, "the tree is too deep, or there is no memory to search it")
    return state


# ---- Points


def _closest_weights(corners: Any, point: Any) -> Any:
    """The weights of the first two corners in the triangle's closest point, by Voronoi region."""
    a, b, c = corners
    (ab_a, ab_b, ab_c), (ac_a, ac_b, ac_c) = [
        [wp.dot(edge, point - corner) for corner in corners] for edge in (b - a, c - a)
    ]
    of_a, of_b, of_c = (
        ab_b * ac_c - ab_c * ac_b,
        ab_c * ac_a - ab_a * ac_c,
        ab_a * ac_b - ab_b * ac_a,
    )
    if (ab_a <= 0) & (ac_a <= 0):
        return wp.vec2(1, 0)
    if (ab_b >= 0) & (ac_b <= ab_b):
        return wp.vec2(0, 1)
    if (of_c <= 0) & (ab_a >= 0) & (ab_b <= 0):
        along = ab_a / (ab_a - ab_b)
        return wp.vec2(1 - along, along)
    if (ac_c >= 0) & (ab_c <= ac_c):
        return wp.vec2(0, 0)
    if (of_b <= 0) & (ac_a >= 0) & (ac_c <= 0):
        return wp.vec2(1 - ac_a / (ac_a - ac_c), 0)
    if (of_a <= 0) & (ac_b >= ab_b) & (ab_c >= ac_c):
        return wp.vec2(0, 1 - (ac_b - ab_b) / ((ac_b - ab_b) + (ab_c - ac_c)))
    return wp.vec2(of_a, of_b) / (of_a + of_b + of_c)


def _is_sliver(corners: Any) -> bool:
    size = wp._total([wp.length_sq(corners[i] - corners[i - 1]) for i in range(3)])
    return wp.length_sq(_area_normal(corners)) < 1e-12 * size * size


def _distance_squared(corners: Any, point: Any) -> Any:
    return wp.length_sq(_blend(corners, *_closest_weights(corners, point)) - point)


def _is_beyond(corners: Any, point: Any, squared: Any) -> bool:
    """Whether a plane shows that all of a triangle is further than the root of this. For most that
    a search meets it does, and in far fewer steps than their distance takes."""
    offsets = [corner - point for corner in corners]
    depths = [wp.dot(offsets[0], offset) for offset in offsets]
    least = wp._fold(wp._below, depths)
    return least * abs(least) > squared * depths[0] * (1 + 2.0**-16)


def _is_near_face(handle: Any, face: Any, point: Any, radius: Any) -> bool:
    return _distance_squared(_corners(wp._at(handle, Mesh), face), point) <= radius * radius


def _around(handle: Any, mesh: Any, point: Any, *fold: Any) -> Any:
    def bound(low: Any, high: Any) -> Any:
        return wp._gap_squared(point, low, high)

    if not _is_listed(mesh):
        return _search(mesh, -1, bound, *fold)
    return _list(handle, -1, ("NearPoint", *point), *fold)


def _closest(handle: Any, point: Any, max_dist: Any, sign_of: Any) -> Any:
    mesh = mesh_get(handle)

    def visit(face: Any, limit: Any, best: Any) -> Any:
        corners = _corners(mesh, face)
        if _is_beyond(corners, point, limit):
            return limit, best
        squared = _distance_squared(corners, point)
        if squared < limit and not _is_sliver(corners):
            return squared, face
        return limit, best

    face = _around(handle, mesh, point, visit, max_dist * max_dist, wp.int32(-1))
    if face < 0:
        return MeshQueryPoint()
    corners = _corners(mesh, face)
    u, v = _closest_weights(corners, point)
    # Through an integer, since a side has no slope.
    sign = wp.float32(wp.int32(sign_of(mesh, _blend(corners, u, v))))
    return MeshQueryPoint(True, sign, face, u, v)


def _side(is_inside: Any) -> Any:
    return wp.where(is_inside, wp.int32(-1), 1)


@wp.func
def mesh_query_point_no_sign(id: wp.uint64, point: wp.vec3, max_dist: float) -> Any:
    return _closest(id, point, max_dist, lambda mesh, closest: 0)


@wp.func
def mesh_query_point(id: wp.uint64, point: wp.vec3, max_dist: float) -> Any:
    """A point is inside if the rays along two of the axes first meet the back of a face."""

    def sign_of(mesh: Any, closest: Any) -> Any:
        votes = wp.int32(0)
        for axis in range(wp.int32(3)):
            direction = wp.identity(3, float)[axis]
            hit = mesh_query_ray(id, point, direction, wp.float32(wp.inf))
            votes += wp.int32(hit.result & (hit.sign < 0))
        return _side(votes >= 2)

    return _closest(id, point, max_dist, sign_of)


@wp.func
def mesh_query_point_sign_parity(
    id: wp.uint64,
    point: wp.vec3,
    max_dist: float,
    n_sample: int = 1,
    perturbation_scale: float = 0.1,
) -> Any:
    def sign_of(mesh: Any, closest: Any) -> Any:
        votes, state = wp.int32(0), wp.rand_init(42)
        for _ in range(n_sample):
            direction = wp.vec3(1)
            for axis in range(3):
                direction[axis] += wp.randf(state, -perturbation_scale, perturbation_scale)
            votes += mesh_query_ray_count_intersections(id, point, direction) & 1
        return _side(2 * votes >= n_sample)

    return _closest(id, point, max_dist, sign_of)


def _angle_around(corners: Any, point: Any, margin: Any) -> Any:
    """How much of the turn around one of its points a triangle fills."""
    angle = wp.float32(wp.tau)
    for i in range(3):
        edge, offset = corners[i - 1] - corners[i], point - corners[i]
        is_on_edge = wp.length_sq(wp.cross(edge, offset)) < margin * margin * wp.length_sq(edge)
        angle = wp.where(is_on_edge, wp.pi, angle)
    for i in reversed(range(3)):
        if wp.length_sq(point - corners[i]) < margin * margin:
            angle = wp.acos(wp.dot(*[wp.normalize(corners[i - j] - corners[i]) for j in (1, 2)]))
    return angle


@wp.func
def mesh_query_point_sign_normal(
    id: wp.uint64, point: wp.vec3, max_dist: float, epsilon: float = 1e-3
) -> Any:
    """By the normals of all the faces that are about as close, weighted by their angles."""

    def sign_of(mesh: Any, closest: Any) -> Any:
        margin = mesh.average_edge_length * epsilon
        reach = wp.length(point - closest) + margin

        def visit(face: Any, limit: Any, normal: Any) -> Any:
            corners = _corners(mesh, face)
            own = _blend(corners, *_closest_weights(corners, point))
            if wp.length_sq(own - point) <= limit and not _is_sliver(corners):
                normal += wp.normalize(_area_normal(corners)) * _angle_around(corners, own, margin)
            return limit, normal

        normal = _around(id, mesh, point, visit, reach * reach * (1 + 1e-6), wp.vec3())
        return _side(not wp.dot(normal, point - closest) > 0)

    return _closest(id, point, max_dist, sign_of)


def _solid_angle(corners: Any, point: Any) -> Any:
    """By the formula of Van Oosterom and Strackee."""
    a, b, c = [wp.normalize(corner - point) for corner in corners]
    volume = wp.dot(a, wp.cross(b - a, c - a))
    angle = 2 * wp.atan2(volume, 1 + wp.dot(a, b) + wp.dot(a, c) + wp.dot(b, c))
    return wp.where(volume == 0, 0, angle)


@wp.func
def mesh_query_point_sign_winding_number(
    id: wp.uint64, point: wp.vec3, max_dist: float, accuracy: float = 2.0, threshold: float = 0.5
) -> Any:
    """A far node counts as a dipole. Far is twice what Warp, which adds further terms, takes."""

    def sign_of(mesh: Any, closest: Any) -> Any:
        tree, nodes, angle = mesh.tree, wp._nodes(mesh.tree), wp.float32(0)
        root = node = wp._root_of(tree, -1)
        while node >= 0:
            is_leaf, left, right = wp._links_of(nodes, node)
            is_far = wp.bool(False)
            if is_leaf:
                for item in range(left, right):
                    angle += _solid_angle(_corners(mesh, wp._at(tree.order, int, item)), point)
            else:
                moments = wp._at(mesh.moments, _Moments, node)
                offset = moments.centre - point
                squared = wp.length_sq(offset)
                is_far = squared > 4 * accuracy * accuracy * moments.radius_squared
                if is_far:
                    angle += wp.dot(offset, moments.area_normal) / (squared * wp.sqrt(squared))
            node = wp._node_after(tree, nodes, node, root) if is_leaf | is_far else right
        return _side(angle / (4 * wp.pi) > threshold)

    if mesh_get(id).moments == 0:
        return mesh_query_point(id, point, max_dist)
    return _closest(id, point, max_dist, sign_of)


@wp.func
def mesh_query_furthest_point_no_sign(id: wp.uint64, point: wp.vec3, min_dist: float) -> Any:
    """The search is for the least of the negated squares."""
    mesh = mesh_get(id)

    def bound(low: Any, high: Any) -> Any:
        return -wp.length_sq(wp._max(abs(point - low), abs(point - high)))

    def visit(face: Any, limit: Any, best: Any) -> Any:
        corners = _corners(mesh, face)
        if not _is_sliver(corners):
            for i in range(3):
                negated = -wp.length_sq(corners[i] - point)
                limit, best = wp.where(negated < limit, (negated, 3 * face + i), (limit, best))
        return limit, best

    best = _search(mesh, -1, bound, visit, -min_dist * min_dist, wp.int32(-1))
    if best < 0:
        return MeshQueryPoint()
    return MeshQueryPoint(True, 0, best / 3, wp.float32(best % 3 == 0), wp.float32(best % 3 == 1))


# ---- Rays


def _shear_of(direction: Any) -> Any:
    """The map that takes a ray's direction to (0, 0, 1), and keeps the faces' windings: an order
    of the axes, and their scales."""
    z = wp.int32(wp.argmax(abs(direction)))
    x, y = wp.where(direction[z] < 0, ((z + 2) % 3, (z + 1) % 3), ((z + 1) % 3, (z + 2) % 3))
    return (x, y, z), wp.vec3(direction[x], direction[y], 1) / direction[z]


def _crossing(moved: Any, scale: Any) -> Any:
    """The watertight test of Woop, Benthin and Wald, for corners that are measured from the ray's
    start, in the shear's order. It gives whether the line meets the triangle, when, the weights of
    the first two corners, and a number that is negative from behind."""
    flat = [[wp.float64(p[i] - scale[i] * p[2]) for i in range(2)] for p in moved]
    areas = [
        wp.float32(flat[i - 1][0] * flat[i - 2][1] - flat[i - 1][1] * flat[i - 2][0])
        for i in range(3)
    ]
    whole = wp._total(areas)
    is_within = (wp._fold(wp._below, areas) >= 0) | (wp._fold(wp._above, areas) <= 0)
    t = wp._total([area * p[2] for area, p in zip(areas, moved, strict=True)]) * scale[2] / whole
    return is_within & (whole != 0), t, areas[0] / whole, areas[1] / whole, whole


def _crossings(mesh: Any, start: Any, direction: Any) -> Any:
    """`_crossing` as a function of a face."""
    axes, scale = _shear_of(direction)
    columns = [(mesh.points.ptr + wp.uint64(4 * axis), start[axis]) for axis in axes]

    def moved(index: Any) -> Any:
        return [wp._at(column, wp.vec3, index)[0] - origin for column, origin in columns]

    return lambda face: _crossing([moved(index) for index in _indices(mesh, face)], scale)


def _along_ray(handle: Any, mesh: Any, ray: Any, root: Any, on_hit: Any, *first: Any) -> Any:
    start, direction = ray
    crossing = _crossings(mesh, start, direction)

    def visit(face: Any, limit: Any, state: Any) -> Any:
        is_hit, t, *_ = crossing(face)
        return wp.where(
            is_hit & (t >= 0) & (t < limit), on_hit(face, t, limit, state), (limit, state)
        )

    if not _is_listed(mesh):
        return _search(mesh, root, wp._early_entry(start, wp._slowness(direction)), visit, *first)
    axes, scale = _shear_of(direction)
    target = ("AlongRay", *start, *direction, *axes, scale[0], scale[1])
    return _list(handle, root, target, visit, *first)


@wp.func
def mesh_query_ray(
    id: wp.uint64, start: wp.vec3, dir: wp.vec3, max_t: float, root: int = -1
) -> Any:
    mesh, none = mesh_get(id), wp.int32(-1)
    face = _along_ray(id, mesh, (start, dir), root, lambda face, t, *_: (t, face), max_t, none)
    if face < 0:
        return MeshQueryRay()
    _, t, u, v, sign = _crossings(mesh, start, dir)(face)
    return MeshQueryRay(True, sign, face, t, u, v, wp.normalize(_area_normal(_corners(mesh, face))))


@wp.func
def mesh_query_ray_anyhit(
    id: wp.uint64, start: wp.vec3, dir: wp.vec3, max_t: float, root: int = -1
) -> bool:
    ended = (wp.float32(-wp.inf), wp.bool(True))
    return _along_ray(id, mesh_get(id), (start, dir), root, lambda *_: ended, max_t, wp.bool(False))


@wp.func
def mesh_query_ray_count_intersections(
    id: wp.uint64, start: wp.vec3, dir: wp.vec3, root: int = -1
) -> int:
    def counted(face: Any, t: Any, limit: Any, count: Any) -> Any:
        return limit, count + 1

    return _along_ray(
        id, mesh_get(id), (start, dir), root, counted, wp.float32(wp.inf), wp.int32(0)
    )


# ---- Boxes and spheres


@wp.func
def mesh_query_aabb(id: wp.uint64, low: wp.vec3, high: wp.vec3) -> Any:
    return wp.bvh_query_aabb(mesh_get_bvh(id), low, high)


@wp.func
def mesh_query_sphere(id: wp.uint64, center: wp.vec3, radius: float) -> Any:
    query = wp.bvh_query_sphere(mesh_get_bvh(id), center, radius)
    query.mesh = wp._structure(id, "Mesh")
    return query


@wp.func
def mesh_query_next(query: wp.ref[wp.BvhQuery], index: wp.ref[int]) -> bool:
    return wp.bvh_query_next(query, index)


@wp.func
def mesh_query_aabb_next(query: wp.ref[wp.BvhQuery], index: wp.ref[int]) -> bool:
    return wp.bvh_query_next(query, index)


# ---- The older forms, which leave their outputs alone if they find nothing.


def _found(hit: Any, *old: Any) -> Any:
    new = (hit.sign, hit.face, hit.u, hit.v)[-len(old) :]
    return (hit.result, *wp.where(hit.result, new, old))


@wp.func
def mesh_query_point(
    id: wp.uint64,
    point: wp.vec3,
    max_dist: float,
    inside: Output,
    face: Output,
    bary_u: Output,
    bary_v: Output,
) -> bool:
    hit = mesh_query_point(id, point, max_dist)
    result, inside, face, bary_u, bary_v = _found(hit, inside, face, bary_u, bary_v)
    return result


@wp.func
def mesh_query_point_no_sign(
    id: wp.uint64, point: wp.vec3, max_dist: float, face: Output, bary_u: Output, bary_v: Output
) -> bool:
    hit = mesh_query_point_no_sign(id, point, max_dist)
    result, face, bary_u, bary_v = _found(hit, face, bary_u, bary_v)
    return result


@wp.func
def mesh_query_furthest_point_no_sign(
    id: wp.uint64, point: wp.vec3, min_dist: float, face: Output, bary_u: Output, bary_v: Output
) -> bool:
    hit = mesh_query_furthest_point_no_sign(id, point, min_dist)
    result, face, bary_u, bary_v = _found(hit, face, bary_u, bary_v)
    return result


@wp.func
def mesh_query_point_sign_normal(
    id: wp.uint64,
    point: wp.vec3,
    max_dist: float,
    inside: Output,
    face: Output,
    bary_u: Output,
    bary_v: Output,
    epsilon: float = 1e-3,
) -> bool:
    hit = mesh_query_point_sign_normal(id, point, max_dist, epsilon)
    result, inside, face, bary_u, bary_v = _found(hit, inside, face, bary_u, bary_v)
    return result


@wp.func
def mesh_query_point_sign_parity(
    id: wp.uint64,
    point: wp.vec3,
    max_dist: float,
    inside: Output,
    face: Output,
    bary_u: Output,
    bary_v: Output,
    n_sample: int = 1,
    perturbation_scale: float = 0.1,
) -> bool:
    hit = mesh_query_point_sign_parity(id, point, max_dist, n_sample, perturbation_scale)
    result, inside, face, bary_u, bary_v = _found(hit, inside, face, bary_u, bary_v)
    return result


@wp.func
def mesh_query_point_sign_winding_number(
    id: wp.uint64,
    point: wp.vec3,
    max_dist: float,
    inside: Output,
    face: Output,
    bary_u: Output,
    bary_v: Output,
    accuracy: float = 2.0,
    threshold: float = 0.5,
) -> bool:
    hit = mesh_query_point_sign_winding_number(id, point, max_dist, accuracy, threshold)
    result, inside, face, bary_u, bary_v = _found(hit, inside, face, bary_u, bary_v)
    return result


@wp.func
def mesh_query_ray(
    id: wp.uint64,
    start: wp.vec3,
    dir: wp.vec3,
    max_t: float,
    t: Output,
    bary_u: Output,
    bary_v: Output,
    sign: Output,
    normal: Output,
    face: Output,
    root: int = -1,
) -> bool:
    hit = mesh_query_ray(id, start, dir, max_t, root)
    t, normal = wp.where(hit.result, (hit.t, hit.normal), (t, normal))
    result, sign, face, bary_u, bary_v = _found(hit, sign, face, bary_u, bary_v)
    return result
