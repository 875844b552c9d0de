"""The host functions behind tilec_runtime/spatial.hpp. tilec's own build compiles them."""

import tilec
import warp as wp

tilec.release(warp="1.20")


# tilec: refit_tree = refit_tree(tree=uint64, items=int32)
def refit_tree(tree: int, items: int) -> None:
    tilec.refit_tree(tree, 2 * items - 1)


# tilec: rebuild_tree = rebuild_tree(tree=uint64, items=int32)
def rebuild_tree(tree: int, items: int) -> None:
    tilec.rebuild_tree(tree, items)


# tilec: measure_mesh = measure_mesh(mesh=uint64, faces=int32)
def measure_mesh(mesh: int, faces: int) -> None:
    tilec.measure_mesh(mesh, faces)


# tilec: build_grid = build_grid(grid=uint64, width=float32, cells=int32)
def build_grid(grid: int, points: wp.array[wp.vec3], width: float, cells: int) -> None:
    tilec.build_grid(grid, points, width, cells)
