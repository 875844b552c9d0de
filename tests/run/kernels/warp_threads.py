# ruff: noqa: SIM108
from enum import IntEnum
from typing import Any

import warp as wp

GRAVITY = wp.constant(wp.normalize(wp.vec3(0.0, -2.0, 0.0)) * 9.5)


class Mode(IntEnum):
    SLOW = 3
    FAST = 7


# tilec: shifted = shifted(x=wp.vec3[2, :]).options(contiguous=True)
@wp.kernel
def shifted(x: wp.array2d[wp.vec3], out: wp.array[float]):
    i = wp.tid()
    out[i] = x[-1, i].y + float(x.shape[0])


@wp.kernel
def saxpy(a: float, x: wp.array(dtype=float), y: wp.array[float]):
    i = wp.tid()
    y[i] = a * x[i] + y[i]


@wp.kernel
def one_over_sqrt(x: wp.array[float], y: wp.array[float]):
    y[wp.tid()] = 1.0 / wp.sqrt(x[wp.tid()])


@wp.kernel
def ids(out: wp.array3d[int], leading: wp.array[int]):
    i, j, k, surplus = wp.tid()
    out[i][j, k] = 100 * i + 10 * j + k + surplus
    wp.atomic_add(leading, wp.tid(), 1)


@wp.kernel
def integer_rules(a: wp.array[int], b: wp.array[int], out: wp.array2d[int]):
    i = wp.tid()
    out[i, 0] = a[i] / b[i]
    out[i, 1] = a[i] // b[i]
    out[i, 2] = a[i] % b[i]
    out[i, 3] = a[i] >> 1
    out[i, 4] = int(wp.int8(a[i]) + wp.int8(125))
    out[i, 5] = int(wp.uint32(2) > a[i])
    out[i, 6] = -7 // 2 + Mode.FAST
    out[i, -1] = a[-1 - i]


@wp.kernel
def float_rules(x: wp.array[float], out: wp.array2d[float]):
    i = wp.tid()
    v = x[i]
    results = (
        wp.sign(v),
        wp.step(v),
        wp.round(v),
        wp.rint(v),
        wp.frac(v),
        wp.asin(v),
        wp.clamp(v, 1.0, -1.0),
        v // 2.0,
        v % 2.0,
        float((wp.float16(2048.0) + wp.float16(v)) + wp.float16(v)),
        2.0 / 0.0,
        wp.erfinv(v / 4.0),
    )
    for k in range(len(results)):
        out[i, k] = results[k]


@wp.kernel
def literals(out: wp.array[wp.float64]):
    dt = 0.1
    large = 16777217.0
    out[0], out[1] = wp.float64(dt), wp.float64(dt + 0.0)
    out[2] = wp.float64(int(large))


@wp.kernel
def narrowing(a: wp.array3d[int], out: wp.array[int]):
    part = a[1]
    part = part[2]
    out[0] = part[3]


@wp.kernel
def stored_state(states: wp.array[wp.uint32], out: wp.array[float]):
    state = states[0]
    out[0] = wp.randf(states[0])
    out[1] = wp.randf(states[0])
    out[2] = wp.randf(state)
    out[3] = wp.randf(state)


@wp.func
def collatz(start: int):
    steps = int(0)  # noqa: UP018, RUF046
    n = start
    while True:
        if n == 1:
            return steps
        if n % 2 == 0:
            n = n / 2
        else:
            n = 3 * n + 1
        steps += 1


@wp.kernel
def control(n: wp.array[int], out: wp.array2d[int]):
    i = wp.tid()
    if n[i] <= 0:
        return
    out[i, 0] = collatz(n[i])
    total = 0
    for k in reversed(range(1, n[i], 2)):
        if k % 3 == 0:
            continue
        if k < 4:
            break
        total += k
    out[i, 1] = total
    digits = wp.zeros(shape=4, dtype=int)
    for k in range(n[i]):
        digits[k % 4] += k
    out[i, 2] = digits[n[i] % 4]


@wp.func
def describe(x: int):
    return 1


@wp.func
def describe(x: wp.vec3):  # noqa: F811
    return 2


@wp.func
def describe(x: Any):  # noqa: F811
    return 3


@wp.func
def bump(x: wp.ref[int], by: int = 10):
    x += by


@wp.kernel
def functions(out: wp.array[int]):
    out[0] = describe(1) * 100 + describe(wp.vec3()) * 10 + describe(1.0)
    count = 0
    for _ in range(out.shape[0]):
        bump(count)
    bump(out[1], by=count)
    for k in range(40):
        if wp.static(k == 33):
            out[2] = wp.static(k * Mode.SLOW)


def make_scale(dtype, factor):
    def scale(x: wp.array(dtype=dtype)):
        x[wp.tid()] *= dtype(factor)

    return wp.Kernel(func=scale)


# tilec: scale64 = make_scale(wp.float64, 0.1)
# tilec: scale8 = make_scale(wp.uint8, 3)


@wp.kernel
def algebra(m: wp.array[wp.mat33], v: wp.array[wp.vec3], out: wp.array2d[wp.vec3]):
    i = wp.tid()
    a, x = m[i], v[i]
    out[i, 0] = a * x
    out[i, 1] = x @ a
    out[i, 2] = wp.inverse(a) * x
    out[i, 3] = wp.cross(a[0], x) + GRAVITY
    out[i, 4] = wp.vec3(wp.determinant(a), wp.length(x), a[i % 3][(i + 1) % 3])
    copy = x
    copy[i % 3] = 0.0
    out[i, 5] = x - copy
    out[i, 6] = wp.normalize(wp.vec3()) + wp.inverse(wp.mat33(1.0))[:, 1]


@wp.kernel
def components(m: wp.array[wp.mat33]):
    i, j, _ = wp.tid()
    m[0][i][j] += float(3 * i + j)
    m[1][i, j] = float(3 * i + j)


@wp.kernel
def rotations(axis: wp.vec3, angle: float, v: wp.array[wp.vec3], out: wp.array2d[wp.vec3]):
    i = wp.tid()
    q = wp.quat_from_axis_angle(axis, angle)
    pose = wp.transform(wp.vec3(1.0, 2.0, 3.0), q)
    out[i, 0] = wp.quat_rotate(q, v[i])
    out[i, 1] = wp.quat_rotate(wp.quat_from_matrix(wp.quat_to_matrix(q * q)), v[i])
    out[i, 2] = wp.transform_point(pose, v[i])
    out[i, 3] = wp.transform_point(wp.transform_inverse(pose) * pose, v[i])
    out[i, 4] = wp.quat_rotate(wp.quat_slerp(wp.quat_identity(), q, 0.5), v[i])


@wp.kernel
def decompose(m: wp.array[wp.mat33], out: wp.array2d[wp.mat33]):
    i = wp.tid()
    u, sigma, v = wp.svd3(m[i])
    q, r = wp.mat33(), wp.mat33()
    wp.qr3(m[i], q, r)
    vectors, values = wp.eig3(m[i] + wp.transpose(m[i]))
    results = (u, wp.diag(sigma), v, q, r, vectors, wp.diag(values))
    for k in range(7):
        out[i, k] = results[k]


@wp.struct
class Particle:
    alive: bool
    position: wp.vec3
    mass: wp.float64
    kind: wp.int16


@wp.struct
class World:
    dt: float
    wind: wp.array[wp.vec3]
    pull: wp.vec3


@wp.kernel
def advance(world: World, particles: wp.array[Particle]):
    i = wp.tid()
    if particles[i].alive:
        particles[i].position += (world.wind[i] + world.pull) * world.dt
        particles[i].kind = wp.int16(i)
    else:
        particles[i] = Particle(True, mass=wp.float64(0.1))


@wp.kernel
def atomics(x: wp.array[int], out: wp.array[int], sums: wp.array[wp.vec2], lock: wp.array[int]):
    i = wp.tid()
    wp.atomic_max(out, 0, x[i])
    wp.atomic_min(out, 1, x[i])
    out[2] -= x[i]
    out[3] ^= x[i]
    sums[0] += wp.vec2(1.0, float(x[i]))
    while wp.atomic_cas(lock, 0, 0, 1) == 1:
        pass
    out[4] = out[4] + 1
    wp.atomic_exch(lock, 0, 0)


@wp.kernel
def slices(a: wp.array2d[int], maybe: wp.array[int], out: wp.array[int]):
    part = a[1:, ::-2]
    out[0] = part.shape[0] * 10 + part.shape[1]
    out[1] = part[1, 1]
    out[2] = a[:, 2][-1]
    out[3] = maybe[0] if maybe else -1


@wp.func
def draw(state: wp.uint32):
    return wp.randf(state)


@wp.kernel
def randoms(seed: int, out: wp.array[float]):
    state = wp.rand_init(seed, 7)
    out[3] = draw(state) - draw(state)
    out[0] = wp.randf(state)
    out[1] = float(wp.randi(state, 0, 100))
    out[2] = wp.randn(state)
    for k in range(4, out.shape[0]):
        out[k] = float(wp.poisson(state, 40.0))


@wp.kernel
def noises(points: wp.array[wp.vec2], out: wp.array[wp.vec4]):
    i = wp.tid()
    state = wp.rand_init(5)
    curl = wp.curlnoise(state, points[i])
    out[i] = wp.vec4(wp.noise(state, points[i]), wp.pnoise(state, points[i], 4, 4), *curl)


@wp.kernel
def reports(x: float):
    print(wp.vec2(x, 2.0))
    wp.printf("%d%% of %.2f %s\n", wp.int64(7), x, "units")
    print(x > 1.0)
    wp.expect_eq(x, 1.5)
    wp.expect_near(x, 2.0, 0.25)
