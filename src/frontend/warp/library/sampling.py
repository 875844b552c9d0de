"""Random numbers. The streams are Warp's, bit for bit."""

from typing import Any

import warp as wp

State = wp.ref[wp.uint32]


def _hash(state: Any) -> Any:
    """The 32-bit PCG hash, with the RXS-M-XS output function."""
    mixed = state * 747796405 + 2891336453
    word = ((mixed >> ((mixed >> 28) + 4)) ^ mixed) * 277803737
    return (word >> 22) ^ word


@wp.func
def rand_init(seed: wp.Int) -> wp.uint32:
    return _hash(wp.uint32(seed))


@wp.func
def rand_init(seed: wp.Int, offset: wp.Int) -> wp.uint32:  # noqa: F811
    return _hash(wp.uint32(seed) + _hash(wp.uint32(offset)))


@wp.func
def randu(state: State, low: Any = None, high: Any = None) -> wp.uint32:
    state = _hash(state)
    return state if low is None else state % wp.uint32(high - low) + wp.uint32(low)


@wp.func
def randi(state: State, low: Any = None, high: Any = None) -> int:
    return wp.int32(randu(state, low, high))


@wp.func
def randf(state: State) -> float:
    return wp.float32(randu(state) >> 8) * 2.0**-24


@wp.func
def randf(state: State, low: float, high: float) -> float:  # noqa: F811
    return (high - low) * randf(state) + low


@wp.func
def randn(state: State) -> float:
    radius = wp.sqrt(-2 * wp.log(randf(state) + 5.96e-8))  # Box and Muller, kept off log(0)
    return radius * wp.cos(randf(state) * wp.tau)


@wp.func
def sample_cdf(state: State, cdf: wp.array[float]) -> int:
    return wp.lower_bound(cdf, randf(state))


@wp.func
def sample_triangle(state: State) -> wp.vec2:
    reach = wp.sqrt(randf(state))
    return wp.vec2(1 - reach, randf(state) * reach)


@wp.func
def sample_unit_ring(state: State) -> wp.vec2:
    angle = randf(state) * wp.tau
    return wp.vec2(wp.cos(angle), wp.sin(angle))


@wp.func
def sample_unit_disk(state: State) -> wp.vec2:
    return wp.sqrt(randf(state)) * sample_unit_ring(state)


@wp.func
def _sample_cap(state: State, depth: Any, is_solid: Any) -> wp.vec3:
    """A point of the unit sphere that is at most `depth` below its pole, or of the ball below."""
    tilt = wp.acos(1 - depth * randf(state))
    around = sample_unit_ring(state)
    radius = randf(state) ** (1 / 3) if is_solid else 1
    return wp.vec3(*(radius * around * wp.sin(tilt)), radius * wp.cos(tilt))


@wp.func
def sample_unit_sphere_surface(state: State) -> wp.vec3:
    return _sample_cap(state, 2, False)


@wp.func
def sample_unit_sphere(state: State) -> wp.vec3:
    return _sample_cap(state, 2, True)


@wp.func
def sample_unit_hemisphere_surface(state: State) -> wp.vec3:
    return _sample_cap(state, 1, False)


@wp.func
def sample_unit_hemisphere(state: State) -> wp.vec3:
    return _sample_cap(state, 1, True)


@wp.func
def _sample_box(state: State, dimensions: Any) -> Any:
    point = wp.vector(length=dimensions, dtype=wp.float32)
    for axis in range(dimensions):
        point[axis] = randf(state) - 0.5
    return point


@wp.func
def sample_unit_square(state: State) -> wp.vec2:
    return _sample_box(state, 2)


@wp.func
def sample_unit_cube(state: State) -> wp.vec3:
    return _sample_box(state, 3)


def _log_factorial(k: Any) -> Any:
    """Stirling's series, eight places on, where it is exact to float32."""
    x = wp.float64(k) + 9
    series = (1 / 12 - (1 / 360 - 1 / (1260 * x * x)) / (x * x)) / x
    skipped = wp._fold(wp.mul, [x - i for i in range(1, 9)])
    return wp.float32((x - 0.5) * wp.log(x) - x + wp.log(wp.tau**0.5 / skipped) + series)


@wp.func
def poisson(state: State, lam: float) -> wp.uint32:
    if lam < 10:
        count = wp.uint32(0)
        if lam != 0:
            product = randf(state)
            while product > wp.exp(-lam):
                product *= randf(state)
                count += 1
        return count
    # Hoermann's transformed rejection with squeeze.
    b = 0.931 + 2.53 * wp.sqrt(lam)
    a = -0.059 + 0.02483 * b
    while True:
        u = randf(state) - 0.5
        v = randf(state)
        edge = 0.5 - abs(u)
        k = wp.floor((2 * a / edge + b) * u + lam + 0.43)
        if edge >= 0.07 and v <= 0.9277 - 3.6224 / (b - 2):
            return wp.uint32(k)
        if k >= 0 and (edge >= 0.013 or v <= edge):
            hat = wp.log(v) + wp.log(1.1239 + 1.1328 / (b - 3.4)) - wp.log(a / (edge * edge) + b)
            if hat <= -lam + k * wp.log(lam) - _log_factorial(k):
                return wp.uint32(k)
