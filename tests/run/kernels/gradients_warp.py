"""Warp kernels for the gradient tests."""

import warp as wp

F = wp.float64
Line = wp.array(dtype=F)
Matrix = wp.array2d(dtype=F)
Vectors = wp.array(dtype=wp.vec3d)


# ---- Warp itself gives these a wrong gradient.


@wp.kernel
def product_for(x: Line, out: Line, n: int):
    product = F(1.0)
    for i in range(n):
        product *= x[i]
    out[0] = product


@wp.kernel
def product_while(x: Line, out: Line, n: int):
    product, i = F(1.0), 0
    while i < n:
        product *= x[i]
        i += 1
    out[0] = product


@wp.kernel
def seventeenth_power(x: Line, out: Line, n: int):
    power = F(1.0)
    for _ in range(17):
        power *= x[0]
    out[0] = power


@wp.kernel
def square_of_sum(x: Line, out: Line, n: int):
    total = F(0.0)
    for i in range(n):
        total += x[i]
    out[0] = total * total


@wp.kernel
def broken_sum(x: Line, out: Line, n: int):
    total = F(0.0)
    for i in range(n + 1):
        if i == 2:
            break
        total += x[i]
    out[0] = total


@wp.kernel
def scaled_output(x: Line, out: Line, n: int):
    out[0] = x[0]
    out[0] *= x[1]


@wp.kernel
def rewritten_component(x: Line, out: Line, n: int):
    v = wp.vec2d()
    v[0] = x[0]
    v[0] = x[1]
    out[0] = wp.dot(v, v)


@wp.kernel
def largest(x: Line, out: Line, n: int):
    wp.tile_store(out, wp.tile_max(wp.tile_load(x, shape=4)))


@wp.kernel
def tile_product(x: Line, out: Line, n: int):
    wp.tile_store(out, wp.tile_reduce(wp.mul, wp.tile_load(x, shape=4)))


@wp.kernel
def remainders(x: Line, out: Line, n: int):
    out[0] = wp.frac(x[0]) + F(7.0) % x[1]


# ---- Threads


@wp.kernel
def kinks(x: Line, out: Line, n: int):
    zero, three = x[0] - F(2.0), x[1]
    flat = wp.length(wp.vec2d(x[3] - F(5.0), F(0.0))) + F(int(x[3]))
    out[0] = wp.abs(zero) + wp.clamp(three, F(0.0), F(3.0)) + wp.max(F(4.0), x[2]) + flat


@wp.kernel
def signs(x: Line, out: Line, n: int):
    out[0] = (
        wp.copysign(-(x[0] - F(2.0)), x[3]) + wp.copysign(-x[1], -x[3]) + wp.copysign(x[2], -x[3])
    )


@wp.kernel
def rigid(x: Vectors, q: wp.array(dtype=wp.quatd), m: wp.array(dtype=wp.mat33d), out: Vectors):
    i = wp.tid()
    turn = wp.normalize(q[i])
    moved = wp.transform_point(wp.transformd(x[(i + 1) % x.shape[0]], turn), x[i])
    out[i] = wp.inverse(m[i]) * wp.cross(moved, m[i][1]) + wp.quat_to_matrix(turn)[i % 3]


# tilec: pendulum = pendulum().options(wrt=["start", "dt"])
@wp.kernel
def pendulum(start: Line, end: Line, dt: F, steps: int):
    angle, speed = start[wp.tid()], F(0.0)
    for _ in range(steps):
        speed -= dt * wp.sin(angle)
        angle += dt * speed
    end[wp.tid()] = angle


@wp.kernel
def uneven(x: Line, out: Line):
    i = wp.tid()
    value, trips = x[i], 0
    while value * value < F(9.0):
        trips += 1
        if trips % 3 == 0:
            continue
        value += F(0.02) * (F(2.0) + wp.sin(value * x[0]))
        if trips > 70:
            out[i] = value * value
            return
    out[i] = value


@wp.kernel
def trajectory(push: Line, states: Matrix):
    i = wp.tid()
    for t in range(1, states.shape[0]):
        states[t, i] = wp.sin(states[t - 1, i] * push[i])


@wp.kernel
def diffuse(states: Matrix, t: int):
    i = wp.tid()
    states[t + 1, i] = states[t, i] * states[t, i - 1]


@wp.kernel
def extremes(x: Line, out: Line):
    i = wp.tid()
    wp.atomic_max(out, 0, x[i] * x[i])
    wp.atomic_min(out, 1, x[i])
    wp.atomic_max(out, 2, x[i] - F(100.0))


@wp.struct
class Body:
    tag: int
    mass: F
    velocity: wp.vec2d


@wp.kernel
def energy(bodies: wp.array(dtype=Body), out: Line):
    body = bodies[wp.tid()]
    out[0] += F(body.tag) * body.mass * wp.length_sq(body.velocity)


@wp.kernel
def square(x: Line, out: Line):
    out[wp.tid()] = x[wp.tid()] * x[wp.tid()]


# tilec: two_outputs = two_outputs().options(keep_grads=["kept"])
@wp.kernel
def two_outputs(x: Line, kept: Line, consumed: Line):
    kept[wp.tid()] = x[wp.tid()]
    consumed[wp.tid()] = x[wp.tid()]


@wp.kernel(enable_backward=False)
def forward_only(x: Line):
    x[0] *= x[0]


@wp.func
def rounded(x: F):
    return wp.round(x)


@wp.func_grad(rounded)
def straight_through(x: F, adj_result: F):
    wp.adjoint[x] += adj_result


@wp.func
def claim(counter: wp.array(dtype=int), slots: wp.array(dtype=int), i: int):
    slots[i] = wp.atomic_add(counter, 0, 1)
    return slots[i]


@wp.func_replay(claim)
def claimed(counter: wp.array(dtype=int), slots: wp.array(dtype=int), i: int):
    return slots[i]


@wp.func
def fetch(x: Line, i: int):
    return x[i]


@wp.func_grad(fetch)
def fetch_twice_over(x: Line, i: int, adj_result: F):
    wp.adjoint[x][i] += F(2.0) * adj_result


@wp.kernel
def customs(x: Line, counter: wp.array(dtype=int), slots: wp.array(dtype=int), out: Line):
    i = wp.tid()
    out[claim(counter, slots, i)] = rounded(fetch(x, i)) * F(i)


@wp.func
def potential(at: wp.vec2d, powers: int):
    energy = wp.length(at)
    for _ in range(powers):
        energy *= at.x
    return energy


@wp.kernel
def forces(x: wp.array(dtype=wp.vec2d), out: wp.array(dtype=wp.vec2d)):
    force, _ = wp.grad(potential)(x[wp.tid()], wp.tid() % 4)
    out[wp.tid()] = force


# ---- Tiles


# tilec: views = views().options(tiled=True)
@wp.kernel
def views(x: Matrix, y: Matrix, out: Matrix):
    a = wp.tile_load(x, shape=(5, 5))
    b = wp.tile_load(y, shape=(5, 5))
    for i in range(x.shape[0]):
        wp.tile_assign(a[i], wp.tile_map(wp.sin, wp.tile_transpose(b)[i] + a[4 - i]))
    wp.tile_matmul(a, wp.tile_broadcast(a[2], shape=(5, 5)), b)
    wp.tile_store(out, b)


@wp.func
def smooth_max(a: F, b: F):
    if a > b:
        return a + wp.log(F(1.0) + wp.exp(b - a))
    return b + wp.log(F(1.0) + wp.exp(a - b))


# tilec: combiners = combiners().options(tiled=True)
@wp.kernel
def combiners(x: Matrix, y: Matrix, out: Matrix):
    wp.tile_store(out[0], wp.tile_reduce(smooth_max, wp.tile_load(x, shape=(5, 5)), axis=1))
    wp.tile_store(out[1], wp.tile_scan_inclusive(wp.tile_load(y[0], shape=5)))
    wp.tile_store(out[2], wp.tile_scan_max_inclusive(wp.tile_load(y[1], shape=5)))


# tilec: solve = solve().options(tiled=True)
@wp.kernel
def solve(x: Matrix, y: Matrix, out: Matrix):
    a = wp.tile_load(x, shape=(5, 5))
    square = wp.tile_diag_add(wp.tile_matmul(a, wp.tile_transpose(a)), wp.tile_ones(5, dtype=F))
    factor = wp.tile_cholesky(square)
    wp.tile_store(out, wp.tile_cholesky_solve(factor, wp.tile_load(y, shape=(5, 5))) + factor)


# tilec: fourier = fourier().options(tiled=True)
@wp.kernel
def fourier(x: wp.array2d(dtype=wp.vec2d), out: wp.array2d(dtype=wp.vec2d)):
    signal = wp.tile_load(x, shape=(2, 12))
    wp.tile_fft(signal)
    spectrum = wp.tile_map(wp.normalize, signal)
    wp.tile_ifft(spectrum)
    wp.tile_store(out, spectrum)


# tilec: partial_block = partial_block().options(tiled=False, block_dim=32)
@wp.kernel
def partial_block(x: Vectors, scale: Line, out: Vectors):
    own = x[wp.tid()] * scale[0]
    everyone = wp.tile(own)
    total = wp.tile_sum(everyone)[0]
    out[wp.tid()] = wp.untile(everyone * total) + own * everyone[1, 2]


Wide = wp.types.vector(64, wp.float64)


# tilec: wide_growth = wide_growth().options(block_dim=32)
@wp.kernel
def wide_growth(start: wp.array[Wide], rate: wp.array[wp.float64], n: int, end: wp.array[Wide]):
    """Its state is so large that few checkpoints are kept."""
    state, seed = start[0], 1
    for _ in range(n):
        seed = seed * 75 % 65537
        state *= wp.float64(1.0) + rate[0] * wp.float64(seed - 32768)
    end[0] = state


@wp.kernel
def linked(
    local: wp.array2d[wp.vec2d],
    parents: wp.array[int],
    children: wp.array[int],
    pose: wp.array2d[wp.vec2d],
):
    world = wp.tid()
    for joint in range(parents.shape[0]):
        own = local[world, joint]
        if parents[joint] >= 0:
            own = wp.cw_mul(pose[world, parents[joint]], own) + own
        pose[world, children[joint]] = own
