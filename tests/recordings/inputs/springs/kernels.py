import enum
import os
from typing import Any

import warp as wp


class Mode(enum.IntEnum):
    PULL = os.O_WRONLY  # only a run can know this


@wp.struct
class Limits:
    scale: wp.vec3
    top: wp.float64


@wp.struct
class Body:
    x: wp.array[wp.vec3]
    missing: wp.array[float]
    limits: Limits
    seed: wp.uint64


@wp.struct
class Link:
    weight: float
    values: wp.array[float]


@wp.kernel
def move(body: Body, links: wp.array[Link], push: wp.array[wp.vec3], none: wp.array2d[float]):
    i = wp.tid()
    link = links[i % 2]
    link.values[i] += link.weight + float(none.shape[0] + body.missing.shape[0])
    extra = link.values[i] * float(body.limits.top) + float(body.seed >> wp.uint64(62))
    body.x[i] += wp.cw_mul(push[i], body.limits.scale) + wp.vec3(extra)


@wp.kernel
def add(x: wp.array[Any], step: Any):
    x[wp.tid()] += step


@wp.func
def signed(value: float, mode: int):
    return wp.where(mode == Mode.PULL, -value, value)


def make_count_down(factor):
    @wp.kernel
    def kernel(left: wp.array[int], x: wp.array[float], mode: int):
        left[0] -= 1
        x[0] = x[0] * 0.5 + signed(factor, mode)

    return kernel


@wp.kernel
def feel(meshes: wp.array[wp.uint64], volume: wp.uint64, x: wp.array[wp.vec3]):
    i = wp.tid()
    ray = wp.mesh_query_ray(
        meshes[0], wp.vec3(0.1 * float(i), 0.2, 0.0), wp.vec3(0.0, 0.0, 1.0), 9.0
    )
    x[i] += wp.vec3(ray.t, wp.volume_lookup_f(volume, i + 1, 2, 3), 0.0)
