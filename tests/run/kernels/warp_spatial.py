"""Queries of structures that C++ builds; see ../spatial.cpp."""

import warp as wp


@wp.kernel
def look(
    tree: wp.uint64, mesh: wp.uint64, grid: wp.uint64, at: wp.array[wp.vec3], out: wp.array2d[float]
):
    i = wp.tid()
    for box in wp.bvh_query_aabb(tree, at[i], at[i] + wp.vec3(0.5)):
        out[i, 0] += float(box + 1)
    for j in wp.hash_grid_query(grid, at[i], 0.6):
        if wp.length(at[j] - at[i]) < 0.6:
            out[i, 1] += float(j + 1)
    hit = wp.mesh_query_point_sign_normal(mesh, at[i], 100.0)
    out[i, 2] = hit.sign * wp.length(wp.mesh_eval_position(mesh, hit.face, hit.u, hit.v) - at[i])


@wp.kernel
def look_up(volume: wp.uint64, at: wp.array[wp.vec3i], out: wp.array2d[float]):
    i = wp.tid()
    voxel = at[i]
    out[i, 0] = wp.volume_lookup_f(volume, voxel.x, voxel.y, voxel.z)
    out[i, 1] = float(wp.volume_lookup_index(volume, voxel.x, voxel.y, voxel.z))


@wp.func_native("""
const auto near = wp::mesh_query_point_sign_normal(mesh, at, 100.0f);
const auto hit = wp::mesh_query_ray(mesh, at, along, 100.0f);
return {near.sign * wp::length(wp::mesh_eval_position(mesh, near.face, near.u, near.v) - at),
        wp::mesh_query_point_sign_parity(mesh, at, 100.0f).sign, hit.t};
""")
def by_snippet(mesh: wp.uint64, at: wp.vec3, along: wp.vec3) -> wp.vec3: ...


@wp.kernel
def probe(mesh: wp.uint64, at: wp.array[wp.vec3], along: wp.vec3, out: wp.array2d[wp.vec3]):
    """The distance, the side and the length of a ray: by kernel code, and then by a snippet."""
    i = wp.tid()
    near = wp.mesh_query_point_sign_normal(mesh, at[i], 100.0)
    distance = wp.length(wp.mesh_eval_position(mesh, near.face, near.u, near.v) - at[i])
    side = wp.mesh_query_point_sign_parity(mesh, at[i], 100.0).sign
    out[0, i] = wp.vec3(near.sign * distance, side, wp.mesh_query_ray(mesh, at[i], along, 100.0).t)
    out[1, i] = by_snippet(mesh, at[i], along)


@wp.kernel
def textured(
    line: wp.Texture1D, solid: wp.Texture3D, at: wp.array[wp.vec3], out: wp.array[wp.vec3]
):
    i = wp.tid()
    pair = wp.texture_sample(solid, at[i], dtype=wp.vec2)
    out[i] = wp.vec3(wp.texture_sample(line, at[i].x, dtype=float), pair.x, pair.y)
