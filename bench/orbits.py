"""A simulation whose every step needs the one before: particles that fall towards a soft centre."""

import warp as wp


@wp.kernel
def orbit(start: wp.array(dtype=wp.vec3), end: wp.array(dtype=wp.vec3), dt: float, steps: int):
    position, velocity = start[wp.tid()], wp.vec3()
    for _ in range(steps):
        softened = wp.length_sq(position) + 1.0
        velocity -= position * (dt / (softened * wp.sqrt(softened)))
        position += dt * velocity
    end[wp.tid()] = position
