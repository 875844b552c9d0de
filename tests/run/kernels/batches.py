"""Grids of (world, part), whose parts follow a model's tables. Each chain is built for any arrays,
and for 50 worlds, which the CPU then takes down the grid's columns."""

import warp as wp

vec10 = wp.types.vector(10, float)


def make_chain(vector, scalar):
    @wp.kernel
    def chain(
        parent: wp.array[int],
        scale: wp.array2d[scalar],
        x: wp.array2d[vector],
        out: wp.array2d[vector],
    ):
        world, part = wp.tid()
        total = x[world, part]
        link = parent[part]
        while link >= 0:
            factor = scale[world % scale.shape[0], link]
            step = wp.cw_mul(total, x[world, link]) * factor
            total = wp.cw_mul(step, step - total) * factor + x[world, link] * wp.dot(step, total)
            link = parent[link]
        if wp.dot(total, x[world, part]) > scalar(0.0):
            out[world, part] = total

    return chain


chain2 = make_chain(wp.vec2, wp.float32)
chain3 = make_chain(wp.vec3, wp.float32)
chain10 = make_chain(vec10, wp.float32)
chain3d = make_chain(wp.vec3d, wp.float64)

# tilec: chain2 = chain2(..., float32[1, 7], *[wp.vec2[50, 7]] * 2)
# tilec: chain3 = chain3(..., float32[1, 7], *[wp.vec3[50, 7]] * 2).options(backward=True)
# tilec: chain10 = chain10(..., float32[1, 7], *[vec10[50, 7]] * 2).options(block_dim=16)
# tilec: chain3d = chain3d(..., float64[50, 7], *[wp.vec3d[50, 7]] * 2).options(block_dim=48)
# tilec: any_chain2 = chain2()
# tilec: any_chain3 = chain3().options(backward=True)
# tilec: any_chain10 = chain10()
# tilec: any_chain3d = chain3d()


# tilec: hashed = hashed(..., wp.bool[50, 5], int8[50, 3], uint32[50, 5, 3])
@wp.kernel
def hashed(
    trips: wp.array[int],
    skip: wp.array2d[bool],
    small: wp.array2d[wp.int8],
    seen: wp.array3d[wp.uint32],
):
    world, i, j = wp.tid()
    if not skip[world, i]:
        mixed = wp.uint32(small[world, j])
        for k in range(trips[i] + j):
            mixed = (mixed * wp.uint32(31) + wp.uint32(trips[k % 5])) ^ (mixed >> wp.uint32(7))
        seen[world, i, j] += mixed


# tilec: listed = listed().options(block_dim=30)
@wp.kernel
def listed(
    starts: wp.array2d[int], stops: wp.array[int], step: int, late: int, seen: wp.array2d[int]
):
    world, lane = wp.tid()
    first = lane
    for segment in range(starts.shape[1]):
        if late == 0:
            first = starts[world, segment] + lane
        for _ in range(first, stops[world], step):
            seen[world, lane] += 1
    if starts[world, 0] + lane <= late:
        seen[world, lane] += 100
