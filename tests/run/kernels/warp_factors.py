"""Smooth functions of decompositions and of rotations, each weighted into one number."""

from typing import Any

import warp as wp


@wp.func
def corotated(f: Any, weights: Any):
    _u, sigma, _v = wp.svd3(f)
    strain = sigma - type(sigma)(f.dtype(1.0))
    dilation = strain[0] + strain[1] + strain[2]
    return wp.dot(strain, strain) + dilation * dilation


@wp.func
def rotation(f: Any, weights: Any):
    u, sigma, v = wp.svd3(f)
    return wp.ddot(weights, u * wp.transpose(v)) + sigma[0] + sigma[1] + sigma[2]


@wp.func
def rigidity(f: Any, weights: Any):
    u, _sigma, v = wp.svd3(f)
    gap = f - u * wp.transpose(v)
    return wp.ddot(gap, gap)


@wp.func
def cubed(f: Any, weights: Any):
    u, sigma, v = wp.svd3(f)
    return wp.ddot(
        weights, u * wp.diag(wp.cw_mul(sigma, wp.cw_mul(sigma, sigma))) * wp.transpose(v)
    )


@wp.func
def plane(f: Any, weights: Any):
    u, sigma, v = wp.svd2(f[:2, :2])
    bent = wp.diag(wp.cw_mul(sigma, sigma))
    return wp.ddot(weights[:2, :2], u * bent * wp.transpose(v))


@wp.func
def exponential(f: Any, weights: Any):
    q, d = wp.eig3((f + wp.transpose(f)) * f.dtype(0.5))
    grown = wp.diag(type(d)(wp.exp(d[0]), wp.exp(d[1]), wp.exp(d[2])))
    return wp.ddot(weights, q * grown * wp.transpose(q))


@wp.func
def squares(f: Any, weights: Any):
    _q, d = wp.eig3((f + wp.transpose(f)) * f.dtype(0.5))
    return wp.dot(d, d)


@wp.func
def triangle(f: Any, weights: Any):
    q, r = wp.qr3(f)
    return wp.ddot(weights, q + r * f.dtype(2.0))


@wp.func
def part_way(f: Any, weights: Any):
    half = f.dtype(0.5)
    start = wp.quaternion(half, half, half, half)
    end = wp.normalize(start + wp.quaternion(f[0], f[1, 0]))
    return wp.dot(wp.quat_slerp(start, end, half * half)[:3], weights[0])


def weigh(function, dtype):
    matrix = wp.types.matrix((3, 3), dtype)

    @wp.kernel
    def weighted(f: wp.array[matrix], weights: matrix, out: wp.array[dtype]):
        i = wp.tid()
        out[i] = function(f[i], weights)

    return weighted


# tilec: corotated_32 = weigh(corotated, wp.float32)
# tilec: rotation_32 = weigh(rotation, wp.float32)
# tilec: rigidity_64 = weigh(rigidity, wp.float64)
# tilec: cubed_32 = weigh(cubed, wp.float32)
# tilec: cubed_64 = weigh(cubed, wp.float64)
# tilec: plane_64 = weigh(plane, wp.float64)
# tilec: exponential_64 = weigh(exponential, wp.float64)
# tilec: squares_64 = weigh(squares, wp.float64)
# tilec: triangle_64 = weigh(triangle, wp.float64)
# tilec: part_way_64 = weigh(part_way, wp.float64)
