"""Saves what Warp's library gives for seeded inputs, under whichever compiler runs this file."""

import sys

import numpy as np
import warp as wp

wp.set_module_options({"enable_backward": False})


@wp.kernel
def streams(_: wp.array2d[wp.vec3], out: wp.array2d[wp.vec4]):
    i = wp.tid()
    state = wp.rand_init(-3, i)
    out[i, 0] = wp.vec4(wp.randf(state), float(wp.randi(state, -5, 9)), 0.0, 0.0)
    out[i, 1].x = float(wp.randu(state) % wp.uint32(1 << 20))
    out[i, 2].x = float(wp.poisson(state, 0.25 * float(i)))
    out[i, 3] = wp.vec4(*wp.sample_unit_cube(state), wp.randf(state))


@wp.kernel
def samples(_: wp.array2d[wp.vec3], out: wp.array2d[wp.vec4]):
    i = wp.tid()
    state = wp.rand_init(i)
    out[i, 0] = wp.vec4(*wp.sample_triangle(state), *wp.sample_unit_ring(state))
    out[i, 1] = wp.vec4(*wp.sample_unit_disk(state), *wp.sample_unit_square(state))
    out[i, 2] = wp.vec4(*wp.sample_unit_sphere(state), wp.randf(state, -2.0, 3.0))
    out[i, 3] = wp.vec4(*wp.sample_unit_sphere_surface(state), wp.randn(state))
    out[i, 4] = wp.vec4(*wp.sample_unit_hemisphere(state), 0.0)
    out[i, 5] = wp.vec4(*wp.sample_unit_hemisphere_surface(state), 0.0)


@wp.kernel
def noises(x: wp.array2d[wp.vec3], out: wp.array2d[wp.vec4]):
    i = wp.tid()
    state = wp.rand_init(7)
    p = wp.vec4(*x[i, 0], x[i, 1].x) * 3.0
    out[i, 0] = wp.vec4(
        wp.noise(state, p.x), wp.noise(state, p[:2]), wp.noise(state, p[:3]), wp.noise(state, p)
    )
    out[i, 1] = wp.vec4(*wp.curlnoise(state, p[:3], wp.uint32(2)), wp.pnoise(state, p[:2], 2, 3))


@wp.kernel
def rotations(x: wp.array2d[wp.vec3], out: wp.array2d[wp.vec4]):
    i = wp.tid()
    a, b = x[i, 0], x[i, 1]
    q = wp.quat_rpy(a.x, a.y, a.z)
    first = i % 3
    second = (first + 1 + i / 3 % 2) % 3
    third = 3 - first - second
    out[i, 0] = wp.vec4(*wp.quat_to_rpy(q), wp.quat_twist_angle(wp.normalize(b), q))
    out[i, 1] = wp.vec4(*wp.quat_to_euler(q, first, second, third), wp.erfinv(wp.tanh(a.x)))
    out[i, 2] = wp.vec4(*wp.quat_from_euler(a, first, second, third))
    out[i, 3] = wp.vec4(*wp.quat_between_vectors(a, b))
    out[i, 4] = wp.vec4(*wp.quat_from_matrix(wp.quat_to_matrix(q * q)))
    twist = wp.transform_twist(wp.transform(b, q), wp.spatial_vector(a, x[i, 2]))
    out[i, 5] = wp.transform_wrench(wp.transform(a, q), twist)[1:5]


@wp.kernel
def geometry(x: wp.array2d[wp.vec3], out: wp.array2d[wp.vec4]):
    i = wp.tid()
    hit = wp.intersect_tri_tri(x[i, 0], x[i, 1], x[i, 2], x[i, 3], x[i, 4], x[i, 5])
    closest = wp.closest_point_edge_edge(x[i, 0], x[i, 1], x[i, 2], x[i, 3], 1.0e-6)
    out[i, 0] = wp.vec4(*closest, float(hit))
    m = wp.matrix_from_rows(x[i, 0], x[i, 1], x[i, 2])
    _u, sigma, _v = wp.svd3(m)
    _vectors, values = wp.eig3(m * wp.transpose(m))
    _q, r = wp.qr3(m)
    _u2, sigma2, _v2 = wp.svd2(m[:2, :2])
    out[i, 1] = wp.vec4(*sigma, sigma2.x)
    out[i, 2] = wp.vec4(wp.min(values), wp.max(values), 0.0, sigma2.y)
    out[i, 3] = wp.vec4(*wp.get_diag(r), r[0, 1])


def main(path):
    x = wp.array(np.random.default_rng(5).standard_normal((200, 6, 3)), dtype=wp.vec3, device="cpu")
    results = {}
    for kernel in (streams, samples, noises, rotations, geometry):
        out = wp.zeros((200, 6), dtype=wp.vec4, device="cpu")
        wp.launch(kernel, 200, [x, out], device="cpu")
        results[kernel.func.__name__] = out.numpy()
    np.savez(path, **results)


if __name__ == "__main__":
    main(sys.argv[1])
