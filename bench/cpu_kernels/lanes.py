"""The Warp kernels of bench/cpu.py, which also runs them under Warp itself."""

import warp as wp

TILE = 64  # Warp itself has no room for the gradient of larger ones

# tilec: saxpy = saxpy
# tilec: attract = attract
# tilec: step_particles = step_particles
# tilec: diffuse = diffuse
# tilec: gemm = gemm.options(backward=True)
# tilec: linear = make_linear(False)
# tilec: linear_nt = make_linear(True)


@wp.kernel
def saxpy(a: float, x: wp.array[float], y: wp.array[float]):
    i = wp.tid()
    y[i] = a * x[i] + y[i]


@wp.kernel
def attract(position: wp.array[wp.vec3], mass: wp.array[float], acceleration: wp.array[wp.vec3]):
    """All pairs of n bodies."""
    i = wp.tid()
    own = position[i]
    total = wp.vec3()
    for j in range(position.shape[0]):
        if j != i:
            offset = position[j] - own
            square = wp.dot(offset, offset) + 0.01
            total += offset * (mass[j] / (square * wp.sqrt(square)))
    acceleration[i] = total


@wp.kernel
def step_particles(
    position: wp.array[wp.vec3],
    velocity: wp.array[wp.vec3],
    attitude: wp.array[wp.quat],
    spin: wp.array[wp.vec3],
    dt: float,
    substeps: int,
):
    """Spinning particles with thrust, gravity and drag, that bounce on the ground."""
    i = wp.tid()
    x = position[i]
    v = velocity[i]
    q = attitude[i]
    turn = wp.quat(spin[i], 0.0)
    for _ in range(substeps):
        thrust = wp.quat_rotate(q, wp.vec3(0.0, 4.0, 0.0))
        v += (thrust + wp.vec3(0.0, -9.8, 0.0) - 0.1 * wp.length(v) * v) * dt
        x += v * dt
        if x[1] < 0.0 and v[1] < 0.0:
            v = wp.vec3(0.9 * v[0], -0.5 * v[1], 0.9 * v[2])
        q = wp.normalize(q + turn * q * (0.5 * dt))
    position[i] = x
    velocity[i] = v
    attitude[i] = q


@wp.kernel
def diffuse(heat: wp.array2d[float], out: wp.array2d[float], rate: float):
    """A five-point stencil whose border stays as it is."""
    i, j = wp.tid()
    value = heat[i, j]
    if i > 0 and j > 0 and i < heat.shape[0] - 1 and j < heat.shape[1] - 1:
        around = heat[i - 1, j] + heat[i + 1, j] + heat[i, j - 1] + heat[i, j + 1]
        value += rate * (around - 4.0 * value)
    out[i, j] = value


@wp.kernel
def gemm(A: wp.array2d[float], B: wp.array2d[float], C: wp.array2d[float]):
    i, j = wp.tid()
    total = wp.tile_zeros(shape=(TILE, TILE), dtype=float)
    for k in range(A.shape[1] // TILE):
        a = wp.tile_load(A, shape=(TILE, TILE), offset=(i * TILE, k * TILE))
        b = wp.tile_load(B, shape=(TILE, TILE), offset=(k * TILE, j * TILE))
        wp.tile_matmul(a, b, total)
    wp.tile_store(C, total, offset=(i * TILE, j * TILE))


@wp.func
def relu(x: float):
    return wp.max(x, 0.0)


def make_linear(transposed, size=256, depth=128):
    @wp.kernel
    def linear(
        A: wp.array2d[float], B: wp.array2d[float], C: wp.array2d[float], bias: wp.array[float]
    ):
        i, j = wp.tid()
        total = wp.tile_zeros(shape=(size, size), dtype=float)
        for k in range((A.shape[1] + depth - 1) // depth):
            a = wp.tile_load(A, shape=(size, depth), offset=(i * size, k * depth))
            if wp.static(transposed):
                rows = wp.tile_load(B, shape=(size, depth), offset=(j * size, k * depth))
                wp.tile_matmul(a, wp.tile_transpose(rows), total)
            else:
                b = wp.tile_load(B, shape=(depth, size), offset=(k * depth, j * size))
                wp.tile_matmul(a, b, total)
        shift = wp.tile_broadcast(wp.tile_load(bias, shape=size, offset=j * size), (size, size))
        wp.tile_store(C, wp.tile_map(relu, total + shift), offset=(i * size, j * size))

    return linear
