"""Searches of meshes whose trees the test lays out."""

import warp as wp


@wp.kernel(enable_backward=False)
def search(
    meshes: wp.array[wp.uint64],
    at: wp.array[wp.vec3],
    to: wp.array[wp.vec3],
    out: wp.array2d[float],
):
    i = wp.tid()
    if i >= len(at):
        return
    mesh = meshes[i % len(meshes)]
    near = wp.mesh_query_point_no_sign(mesh, at[i], 1.0e6)
    out[i, 0] = wp.length(wp.mesh_eval_position(mesh, near.face, near.u, near.v) - at[i])
    out[i, 1] = wp.mesh_query_ray(mesh, at[i], to[i], 1.0e6).t
    out[i, 2] = float(wp.mesh_query_ray_count_intersections(mesh, at[i], to[i]))
    out[i, 3] = float(wp.mesh_query_ray_anyhit(mesh, at[i], to[i], 1.0))
