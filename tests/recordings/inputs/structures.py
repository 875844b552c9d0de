"""Records substeps that move points, bring a grid, a tree and a mesh up to date, and query them."""

import numpy as np
import tilec
import warp as wp

COUNT, REACH = 300, 0.7
Points = wp.array(dtype=wp.vec3)


@wp.kernel
def move(x: Points, uppers: Points):
    i = wp.tid()
    x[i] = wp.vec3(x[i][1], x[i][2] * 1.25, 0.5 - x[i][0])
    uppers[i] = x[i] + wp.vec3(REACH)


@wp.kernel
def look(grid: wp.uint64, tree: wp.uint64, mesh: wp.uint64, x: Points, seen: wp.array2d(dtype=int)):
    i = wp.hash_grid_point_id(grid, wp.tid())
    seen[wp.tid(), 0] = i
    for j in wp.hash_grid_query(grid, x[i], REACH):
        if wp.length(x[i] - x[j]) < REACH:
            seen[i, 1] += j + 1
    for j in wp.bvh_query_aabb(tree, x[i], x[i]):
        seen[i, 2] += j + 1
    for j in wp.mesh_query_aabb(mesh, x[i], x[i]):
        seen[i, 3] += j + 1


def step():
    tree.rebuild()
    for _ in range(6):
        wp.launch(move, COUNT, [x, uppers])
        grid.build(x, REACH)
        tree.refit()
        mesh.refit()
        found = wp.zeros((COUNT, 4), dtype=int)
        wp.launch(look, COUNT, [grid.id, tree.id, mesh.id, x, found])
        wp.copy(seen, found)


x = wp.array(np.random.default_rng(0).integers(-64, 64, (COUNT, 3)) / 64, dtype=wp.vec3)
uppers, seen = wp.clone(x), wp.zeros((COUNT, 4), dtype=int)
grid, tree = wp.HashGrid(10, 13, 11), wp.Bvh(x, uppers, leaf_size=4)
mesh = wp.Mesh(x, wp.array(np.arange(COUNT), dtype=int))
grid.build(x, 2 * REACH)
with tilec.recording("structures", "step", x=x, seen=seen):
    step()
first = seen.numpy().copy()
step()
np.savez("expected", seen=[first, seen.numpy()])
