"""Queries of Warp's spatial structures, whose results are saved for comparing two compilers:
`spatial.py FILE [DEVICE]`."""

import sys

import numpy as np
import warp as wp

wp.set_device([*sys.argv, "cpu"][2])
wp.set_module_options({"enable_backward": False})
COUNT = 64
rng = np.random.default_rng(12)
Rows = wp.array2d[float]


def bumpy_ball(rings=12, sectors=16):
    tilt, turn = np.meshgrid(np.linspace(0, np.pi, rings), np.arange(sectors) * 2 * np.pi / sectors)
    radius = 1 + 0.2 * np.sin(3 * turn) * np.sin(tilt) ** 2
    points = radius * [np.sin(tilt) * np.cos(turn), np.sin(tilt) * np.sin(turn), np.cos(tilt)]
    here = np.arange(rings * sectors).reshape(sectors, rings)
    there = np.roll(here, -1, 0)
    faces = [[here[:, :-1], here[:, 1:], there[:, 1:]], [here[:, :-1], there[:, 1:], there[:, :-1]]]
    indices = np.int32(faces).transpose(0, 2, 3, 1).ravel()
    vertices = wp.array(points.reshape(3, -1).T, dtype=wp.vec3)
    return wp.Mesh(vertices, wp.array(indices), vertices, support_winding_number=True)


@wp.kernel
def closest(mesh: wp.uint64, points: wp.array[wp.vec3], out: Rows):
    i = wp.tid()
    p = points[i]
    hit = wp.mesh_query_point(mesh, p, 0.6)
    if hit.result:
        out[i, 0] = hit.sign * wp.length(wp.mesh_eval_position(mesh, hit.face, hit.u, hit.v) - p)
        out[i, 1] = wp.mesh_eval_velocity(mesh, hit.face, hit.u, hit.v)[0]
    out[i, 2] = wp.mesh_query_point_sign_normal(mesh, p, 9.0).sign
    out[i, 3] = wp.mesh_query_point_sign_winding_number(mesh, p, 9.0).sign
    out[i, 4] = wp.mesh_query_point_sign_parity(mesh, p, 9.0).sign
    far = wp.mesh_query_furthest_point_no_sign(mesh, p, 0.0)
    out[i, 5] = wp.length(wp.mesh_eval_position(mesh, far.face, far.u, far.v) - p)
    out[i, 6] = wp.mesh_get(mesh).points[wp.mesh_get_index(mesh, i)][2]


@wp.kernel
def rays(mesh: wp.uint64, points: wp.array[wp.vec3], out: Rows):
    i = wp.tid()
    start, direction = points[i], wp.normalize(points[(i + 1) % COUNT] - points[i])
    hit = wp.mesh_query_ray(mesh, start, direction, 2.0)
    if hit.result:
        out[i, 0] = hit.t * wp.sign(hit.sign)
        out[i, 1] = float(hit.face) + hit.u + 2.0 * hit.v
        out[i, 2] = hit.normal[0] + wp.mesh_eval_face_normal(mesh, hit.face)[1]
    out[i, 3] = float(wp.mesh_query_ray_anyhit(mesh, start, direction, 0.5))
    out[i, 4] = float(wp.mesh_query_ray_count_intersections(mesh, start, direction))
    for face in wp.mesh_query_aabb(mesh, start - wp.vec3(0.3), start + wp.vec3(0.3)):
        out[i, 5] += float(face)


@wp.kernel
def boxes(tree: wp.uint64, points: wp.array[wp.vec3], out: Rows):
    i = wp.tid()
    root, box = wp.bvh_get_group_root(tree, i % 4), int(0)  # noqa: RUF046, UP018
    query = wp.bvh_query_aabb(tree, points[i], points[i] + wp.vec3(0.5), root)
    while wp.bvh_query_next(query, box):
        out[i, 0] = 0.5 * out[i, 0] + float(box)  # in Warp's order
    ray = wp.bvh_query_ray(tree, points[i], -points[i])
    while wp.bvh_query_next(ray, box, 0.7):
        out[i, 1] += float(box)


@wp.kernel
def neighbours(grid: wp.uint64, points: wp.array[wp.vec3], out: Rows):
    i = wp.tid()
    out[i, 0] = float(wp.hash_grid_point_id(grid, i))
    for j in wp.hash_grid_query(grid, points[i], 0.7):
        out[i, 1] = 0.5 * out[i, 1] + float(j)


@wp.kernel
def samples(volume: wp.uint64, points: wp.array[wp.vec3], out: Rows):
    i = wp.tid()
    uvw, slope = wp.volume_world_to_index(volume, points[i]), wp.vec3()
    out[i, 0] = wp.volume_sample_f(volume, uvw, wp.Volume.CLOSEST)
    out[i, 1] = wp.volume_sample_grad_f(volume, uvw, wp.Volume.LINEAR, slope)
    out[i, 2] = wp.dot(slope, wp.volume_index_to_world(volume, uvw))
    out[i, 3] = float(wp.volume_lookup_index(volume, int(uvw[0]), int(uvw[1]), int(uvw[2])))
    out[i, 4] = wp.volume_lookup_f(volume, 500 * i, 0, 0) + float(wp.volume_voxel_count(volume))


@wp.kernel
def picked(rows: wp.indexedarray(dtype=float, ndim=2), points: wp.array[wp.vec3], out: Rows):
    i = wp.tid()
    out[i, 0] = rows[i % rows.shape[0], i % rows.shape[1]] + rows[-1][0]


@wp.struct
class Pictures:
    line: wp.Texture1D
    plane: wp.Texture2D
    solid: wp.Texture3D


@wp.kernel
def textured(pictures: Pictures, points: wp.array[wp.vec3], out: Rows):
    i = wp.tid()
    p = points[i]
    out[i, 0] = wp.texture_sample(pictures.line, p[0], dtype=float)
    out[i, 1] = wp.texture_sample(pictures.plane, p[0], p[1], dtype=wp.vec4)[3]
    pair = wp.texture_sample(pictures.solid, 3.0 * p + wp.vec3(2.0), dtype=wp.vec2)
    out[i, 2] = pair[0]
    out[i, 3] = pair[1] + float(pictures.solid.depth)


@wp.kernel
def by_blocks(mesh: wp.uint64, points: wp.array[wp.vec3], out: Rows):
    i = wp.tid()
    query = wp.tile_mesh_query_aabb(mesh, points[i] - wp.vec3(0.6), points[i] + wp.vec3(0.6))
    while wp.tile_query_valid(query):
        face = wp.untile(wp.tile_mesh_query_aabb_next(query))
        if face >= 0:
            wp.atomic_add(out, i, 0, float(face))


points = wp.array(rng.uniform(-1.2, 1.2, (COUNT, 3)), dtype=wp.vec3)
mesh, grid = bumpy_ball(), wp.HashGrid(8, 4, 8)
tree = wp.Bvh(
    points,
    wp.array(points.numpy() + 0.6, dtype=wp.vec3),
    groups=wp.array(np.arange(COUNT) % 4, dtype=int),
)
grid.build(points, 0.5)
volume = wp.Volume.load_from_numpy(rng.random((20, 20, 20), np.float32), (-1, -1, -1), 0.1, 2.0)
table = wp.indexedarray(
    wp.array(rng.random((5, 3)), dtype=float), [wp.array([4, 0], dtype=int), None]
)
pictures, edges = Pictures(), wp.TextureAddressMode
pictures.line = wp.Texture1D(rng.integers(0, 256, 5, np.uint8), address_mode=edges.WRAP)
pictures.plane = wp.Texture2D(
    rng.random((3, 5, 4), np.float32), filter_mode=wp.TextureFilterMode.CLOSEST
)
pictures.solid = wp.Texture3D(
    rng.integers(0, 2**16, (3, 4, 5, 2), np.uint16), normalized_coords=False
)
results = {}
for kernel, first in (
    (closest, mesh.id),
    (rays, mesh.id),
    (boxes, tree.id),
    (neighbours, grid.id),
    (samples, volume.id),
    (picked, table),
    (textured, pictures),
    (by_blocks, mesh.id),
):
    out = wp.zeros((COUNT, 7))
    launch = wp.launch_tiled if kernel is by_blocks else wp.launch
    launch(kernel, dim=COUNT, inputs=[first, points, out], block_dim=32)
    results[kernel.key] = out.numpy()
np.savez(sys.argv[1], **results)
