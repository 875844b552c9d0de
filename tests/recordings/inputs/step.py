"""Records rarer types and launches, from a script whose name the recording takes too."""

import numpy as np
import tilec
import warp as wp

wp.set_device("cpu")
LANES = 4


@wp.struct
class Cell:
    flag: wp.bool
    weight: wp.float16


@wp.kernel
def step(
    out: wp.array2d[float],
    pose: wp.transform,
    turn: wp.mat22,
    cell: Cell,
    tree: wp.uint64,
    grid: wp.uint64,
):
    row, lane = wp.tid()
    total = wp.tile_sum(wp.tile(float(lane)))[0] + float(cell.weight) * wp.where(
        cell.flag, 1.0, 0.0
    )
    for box in wp.bvh_query_aabb(tree, wp.vec3(0.0), wp.vec3(float(lane))):
        total += float(box)
    for point in wp.hash_grid_query(grid, wp.vec3(float(lane)), 0.5):
        total += 10.0 * float(point)
    out[row, lane] += total + wp.transform_point(pose, wp.vec3(turn[0, 1]))[row]


cell = Cell()
cell.flag, cell.weight = True, 0.1
points = wp.array(np.arange(27).reshape(9, 3) / 9, dtype=wp.vec3)
tree, grid = wp.Bvh(points, points), wp.HashGrid(8, 8, 8)
grid.build(points, 1.0)
arrays = {
    "out": wp.zeros((2, LANES)),
    "cells": wp.zeros((2, 2), dtype=Cell),
    "huge": wp.zeros(2, dtype=wp.uint64),
    "flags": wp.zeros(3, dtype=wp.bool),
    "halves": wp.zeros((2, 3), dtype=wp.mat22h),
    "keys": wp.array([3, 1, 2, 0, 0, 0], dtype=int),
    "values": wp.array([7, 8, 9, 0, 0, 0], dtype=int),
    "learnt": wp.array([1.0, 2.0], dtype=float, requires_grad=True),
    "bits": wp.zeros(2, dtype=wp.uint32),
    "size": wp.zeros(1),
    "nothing": wp.zeros((0, 2)),
}


def run():
    pose = wp.transform(wp.vec3(1, 2, 3), wp.quat(0.6, 0, 0, 0.8))
    inputs = [arrays["out"], pose, wp.mat22(1, 2, 3, 4), cell, tree.id, grid.id]
    wp.launch_tiled(step, dim=2, inputs=inputs, block_dim=LANES, record_cmd=True).launch()
    arrays["cells"][:, 1].fill_(cell)
    arrays["huge"].fill_(2**64 - 3)
    arrays["flags"][1:].fill_(True)
    arrays["halves"].transpose()[::2].fill_(wp.mat22h(0.1, -0.0, np.inf, 4))
    wp.utils.radix_sort_pairs(arrays["keys"], arrays["values"], 3)
    wp.copy(arrays["bits"], wp.clone(arrays["learnt"]))
    row = arrays["out"][0]
    row += arrays["out"][1]
    wp.utils.array_sum(arrays["learnt"], out=arrays["size"])


with tilec.recording("rare", "step", **arrays):
    run()
run()
np.savez("expected", **{name: array.numpy() for name, array in arrays.items()})
