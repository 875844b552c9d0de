"""Records the rebuilding of trees: of one box, of many with some alike or empty, and of groups."""

import numpy as np
import tilec
import warp as wp

COUNT, GROUPS = 500, 7
Points = wp.array(dtype=wp.vec3)


@wp.kernel
def look(tree: wp.uint64, grouped: bool, at: Points, seen: wp.array(dtype=int)):
    i = wp.tid()
    root = wp.where(grouped, wp.bvh_get_group_root(tree, i % GROUPS - 2), -1)
    seen[i] = 0
    for j in wp.bvh_query_aabb(tree, at[i], at[i], root):
        seen[i] += j + 1


lowers = wp.array(np.random.default_rng(0).random((COUNT, 3)), dtype=wp.vec3)
uppers, at, seen = wp.clone(lowers), wp.clone(lowers), wp.zeros((3, COUNT), dtype=int)
groups = wp.array(np.arange(COUNT) % GROUPS - 2, dtype=int)
trees = [
    wp.Bvh(lowers[:1], uppers[:1]),
    wp.Bvh(lowers, uppers, leaf_size=8),
    wp.Bvh(lowers, uppers, groups=groups),
]
with tilec.recording("rebuilds", "step", lowers=lowers, uppers=uppers, at=at, seen=seen):
    for row, tree in enumerate(trees):
        tree.refit()
        tree.rebuild()
        tree.refit()
        wp.launch(look, COUNT, [tree.id, row == 2, at, seen[row]])
