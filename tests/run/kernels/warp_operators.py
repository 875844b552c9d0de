"""Functions whose names make them the operators of this file."""

import warp as wp


@wp.func
def mul(a: wp.vec2, b: wp.vec2):
    return wp.vec2(wp.sub(a.x * b.x, a.y * b.y), a.x * b.y + a.y * b.x)


@wp.func
def sub(a: float, b: float):
    return wp.abs(wp.sub(a, b))


@wp.kernel(enable_backward=False)
def operators(z: wp.array[wp.vec2], x: wp.array[float], n: wp.array[int]):
    z[0] = z[0] * z[0] * 2.0
    z[1].x -= 5.0
    x[0] = x[0] - 5.0
    x[1] = wp.sub(x[1], 5.0)
    n[0] = n[0] - 5


@wp.func
def by_sign(x: float) -> wp.vec2:
    if x > 0.0:
        return wp.vec2(x, 1.0)
    if x <= 0.0:
        return wp.vec2(-x, 2.0)


@wp.kernel
def signs_with_no_last_return(x: wp.array[float]):
    both = by_sign(x[wp.tid()])
    x[wp.tid()] = both.x * both.y
