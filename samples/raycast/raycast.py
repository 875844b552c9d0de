"""Renders a mesh with a shadow, from a ray for each pixel and another towards the light."""

import warp as wp

EYE = wp.vec3(0.0, 0.0, 4.0)
LIGHT = wp.normalize(wp.vec3(-0.6, 0.7, 0.5))
FAR = 100.0


@wp.kernel
def render(mesh: wp.uint64, depths: wp.array2d[float], colours: wp.array2d[wp.vec3]):
    row, column = wp.tid()
    side = float(depths.shape[0])
    x, y = (float(column) + 0.5) / side - 0.5, 0.5 - (float(row) + 0.5) / side
    direction = wp.normalize(wp.vec3(x, y, -1.0))
    hit = wp.mesh_query_ray(mesh, EYE, direction, FAR)
    depth, colour = 0.0, wp.vec3(0.08, 0.09, 0.12)
    if hit.result:
        normal = hit.normal * wp.sign(hit.sign)
        point = EYE + direction * hit.t + normal * 0.001
        light = wp.max(wp.dot(normal, LIGHT), 0.0)
        if wp.mesh_query_ray_anyhit(mesh, point, LIGHT, FAR):
            light = 0.0
        depth, colour = hit.t, wp.vec3(0.95, 0.6, 0.3) * (0.2 + 0.8 * light)
    depths[row, column] = depth
    colours[row, column] = colour
