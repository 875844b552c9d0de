"""A mass-spring cloth, written as people write one for Warp's tape: new arrays for each step."""

import warp as wp

Vectors = wp.array(dtype=wp.vec3)
STIFFNESS = 200.0
DAMPING = 0.5
DT = 1e-3

# tilec: simulate = simulate(*[wp.array(dtype=wp.vec3)] * 2, int32[:, 2], float32[:], int32)


@wp.kernel
def pull(
    x: Vectors, v: Vectors, ends: wp.array2d(dtype=int), rest: wp.array(dtype=float), force: Vectors
):
    spring = wp.tid()
    i, j = ends[spring, 0], ends[spring, 1]
    span = x[j] - x[i]
    length = wp.length(span)
    along = span / length
    tension = STIFFNESS * (length - rest[spring]) + DAMPING * wp.dot(v[j] - v[i], along)
    wp.atomic_add(force, i, tension * along)
    wp.atomic_sub(force, j, tension * along)


@wp.kernel
def move(x: Vectors, v: Vectors, force: Vectors, new_x: Vectors, new_v: Vectors):
    i = wp.tid()
    velocity = v[i] + (force[i] + wp.vec3(0.0, -1.0, 0.0)) * DT
    new_v[i] = velocity
    new_x[i] = x[i] + velocity * DT


def simulate(x, v, ends, rest, steps):
    for _ in range(steps):
        force, new_x, new_v = wp.zeros_like(x), wp.empty_like(x), wp.empty_like(x)
        wp.launch(pull, len(rest), [x, v, ends, rest], [force])
        wp.launch(move, len(x), [x, v, force], [new_x, new_v])
        x, v = new_x, new_v
    return x
