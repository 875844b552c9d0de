"""Perlin noise in one to four dimensions, with Warp's lattice."""

from typing import Any

import warp as wp

PRIMES = (73856093, 19349663, 53471161, 10000019)


def _slope_at(state: Any, corner: Any) -> Any:
    words = [wp.uint32(index) * PRIMES[axis] for axis, index in enumerate(corner)]
    seed = wp._fold(wp.bit_xor, [*words[:-1], words[-1] + state])
    if len(corner) == 1:
        return wp.vector(wp.randf(seed, -1, 1), length=1)
    return wp.normalize(wp._sample_box(seed, len(corner)))


def _blend(state: Any, cell: Any, within: Any, sides: Any) -> Any:
    """The noise and its gradient, on the face of the cell that `sides` picks on the last axes."""
    axis = len(within) - len(sides) - 1
    if axis < 0:
        slope = _slope_at(state, [ends[side] for ends, side in zip(cell, sides, strict=True)])
        return wp.dot(within - type(within)(*sides), slope), slope
    low, low_slope = _blend(state, cell, within, [0, *sides])
    high, high_slope = _blend(state, cell, within, [1, *sides])
    t = within[axis]
    weight = t * t * t * (t * (t * 6 - 15) + 10)
    slope = (high_slope - low_slope) * weight + low_slope
    slope[axis] += (high - low) * (30 * t * t * (t * (t - 2) + 1))
    return (high - low) * weight + low, slope


def _noise(state: Any, point: Any, periods: Any = ()) -> Any:
    point = wp.vector(point, length=1) if wp._is(point, wp.float32) else point
    is_point = wp._is(point, wp.vector(Any, wp.float32)) and len(point) <= 4
    wp._require(is_point, "noise takes a float, a vec2, a vec3 or a vec4, not ", type(point))
    floor = wp._each(wp.floor, point)
    cell = [(wp.int32(x), wp.int32(x) + 1) for x in floor]
    if periods:
        wp._require(len(periods) == len(point), "there must be one period for each axis")
        cell = [(c[0] % p, (c[0] % p + 1) % p) for c, p in zip(cell, periods, strict=True)]
    return _blend(state, cell, point - floor, [])


@wp.func
def noise(state: wp.uint32, x: Any) -> float:
    return _noise(state, x)[0]


@wp.func
def pnoise(state: wp.uint32, x: Any, *periods: Any) -> float:
    return _noise(state, x, periods)[0]


@wp.func
def curlnoise(
    state: wp.uint32, x: Any, octaves: wp.uint32 = 1, lacunarity: float = 2.0, gain: float = 0.5
) -> Any:
    """The curl of one field in the plane, or else of three."""
    slopes = wp.matrix(shape=(1 if len(x) == 2 else 3, len(x)), dtype=wp.float32)
    frequency, amplitude = wp.float32(1), wp.float32(1)
    for _ in range(wp.int32(octaves)):
        for field in range(len(slopes)):
            if field > 0:
                state = wp.rand_init(state, (10019689, 13112221)[field - 1])
            slopes[field] += amplitude * _noise(state, frequency * x)[1]
        frequency *= lacunarity
        amplitude *= gain
    if len(x) == 2:
        return wp.vec2(-slopes[0, 1], slopes[0, 0])
    turns = slopes[:, :3] - wp.transpose(slopes[:, :3])
    return wp.vec3(turns[2, 1], turns[0, 2], turns[1, 0])
