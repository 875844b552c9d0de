"""Stars that orbit in a galaxy, a thread a star. The inner ones go round sooner, so a bar of them
winds itself into a spiral."""

import warp as wp


@wp.struct
class Galaxy:
    speed: float  # of a circular orbit far from the centre
    core: float  # the radius within which the pull fades


@wp.struct
class Star:
    position: wp.vec2
    velocity: wp.vec2


@wp.func
def pull(galaxy: Galaxy, position: wp.vec2):
    softened = wp.length_sq(position) + galaxy.core * galaxy.core
    return -position * (galaxy.speed * galaxy.speed / softened)


@wp.kernel
def seed(galaxy: Galaxy, stars: wp.array(dtype=Star)):
    """Scatters the stars along a bar, each in a circular orbit."""
    state = wp.rand_init(7, wp.tid())
    along = wp.randf(state, -0.9, 0.9)
    star = Star()
    star.position = wp.vec2(along, 0.0) + 0.05 * wp.vec2(wp.randn(state), wp.randn(state))
    turning = wp.sqrt(wp.length(pull(galaxy, star.position)) / wp.length(star.position))
    star.velocity = turning * wp.vec2(-star.position.y, star.position.x)
    stars[wp.tid()] = star


@wp.kernel
def advance(galaxy: Galaxy, dt: float, steps: int, stars: wp.array(dtype=Star)):
    star = stars[wp.tid()]
    for _ in range(steps):
        star.position += 0.5 * dt * star.velocity
        star.velocity += dt * pull(galaxy, star.position)
        star.position += 0.5 * dt * star.velocity
    stars[wp.tid()] = star


@wp.kernel
def expose(stars: wp.array(dtype=Star), brightness: float, film: wp.array2d(dtype=wp.vec3)):
    position = stars[wp.tid()].position
    row = int(wp.floor(0.5 * (position.y + 1.0) * float(film.shape[0])))
    column = int(wp.floor(0.5 * (position.x + 1.0) * float(film.shape[1])))
    if 0 <= row < film.shape[0] and 0 <= column < film.shape[1]:
        colour = wp.lerp(wp.vec3(1.0, 0.7, 0.3), wp.vec3(0.4, 0.7, 1.6), wp.length(position))
        wp.atomic_add(film, row, column, brightness * colour)
