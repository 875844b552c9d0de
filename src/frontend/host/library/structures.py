"""Brings Warp's trees, meshes and hash grids up to date in a recording, on either target."""

from typing import Any

import warp as wp
from _tilec import operations

_ROW = 1024  # of a grid's cells, whose counts one block sums
_ANY_COUNT = 2**31 - 1  # an extent for memory whose size kernels do not know
_TREE_OFFSET, _EDGE_LENGTH_OFFSET = 200, 320  # in a mesh


def _floats(address: Any, width: int) -> Any:
    return wp.array(ptr=address, shape=(_ANY_COUNT, width), dtype=float)


def _integers(address: Any) -> Any:
    return wp.array(ptr=address, shape=_ANY_COUNT, dtype=int)


# ---- Trees and meshes


@wp.kernel
def empty_boxes(bvh: wp.uint64) -> None:
    node, tree = wp.tid(), wp._tree(bvh)
    lowers, uppers = _floats(tree.node_lowers, 4), _floats(tree.node_uppers, 4)
    for axis in range(3):
        lowers[node, axis] = wp.inf
        uppers[node, axis] = -wp.inf


def _leaf_range(tree: Any, node: Any) -> Any:
    """Whether a search can end at this node, and its items. A GPU leaves nodes below its leaves."""
    nodes, parent = wp._nodes(tree), wp._at(tree.node_parents, int, node)
    is_leaf, first, end = wp._links_of(nodes, node)
    is_reached = node == wp._root_of(tree, wp.int32(-1))
    if parent >= 0:
        hides, left, right = wp._links_of(nodes, parent)
        is_reached = not hides and node in (left, right)
    return is_leaf and is_reached, first, end


@wp.kernel
def grow_boxes(bvh: wp.uint64) -> None:
    """A leaf's box goes up until it widens no other. Whoever made that wider carries on upward."""
    node, tree = wp.tid(), wp._tree(bvh)
    grows, first, end = _leaf_range(tree, node)
    if not grows:
        return
    low, high = wp.vec3(wp.inf), wp.vec3(-wp.inf)
    for place in range(first, end):
        item = wp._at(tree.order, int, place)
        low = wp.min(low, wp._at(tree.item_lowers, wp.vec3, item))
        high = wp.max(high, wp._at(tree.item_uppers, wp.vec3, item))
    lowers, uppers = _floats(tree.node_lowers, 4), _floats(tree.node_uppers, 4)
    while grows and node >= 0:
        grows = False
        for axis in range(3):
            if low[axis] < lowers[node, axis]:
                grows |= low[axis] < wp.atomic_min(lowers, node, axis, low[axis])
            if high[axis] > uppers[node, axis]:
                grows |= high[axis] > wp.atomic_max(uppers, node, axis, high[axis])
        node = wp._at(tree.node_parents, int, node)


@wp.kernel
def measure_faces(id: wp.uint64, perimeters: wp.array[float]) -> None:
    face, mesh = wp.tid(), wp.mesh_get(id)
    a, b, c = [mesh.points[mesh.indices[3 * face + k]] for k in range(3)]
    lowers, uppers = _floats(mesh.face_lowers, 3), _floats(mesh.face_uppers, 3)
    for axis in range(3):
        lowers[face, axis] = wp.min(wp.min(a[axis], b[axis]), c[axis])
        uppers[face, axis] = wp.max(wp.max(a[axis], b[axis]), c[axis])
    perimeters[face] = wp.length(a - b) + wp.length(a - c) + wp.length(c - b)


@wp.kernel
def note_edge_length(id: wp.uint64, total: wp.array[float]) -> None:
    mean = _floats(id + _EDGE_LENGTH_OFFSET, 1)
    mean[0, 0] = total[0] / float(3 * wp.mesh_get(id).num_faces)


def refit_tree(bvh: int, nodes: int) -> None:
    wp.launch(empty_boxes, nodes, [bvh])
    wp.launch(grow_boxes, nodes, [bvh])


def refit_mesh(mesh: int, faces: int, nodes: int) -> None:
    perimeters = wp.empty(faces, float)
    wp.launch(measure_faces, faces, [mesh, perimeters])
    wp.launch(note_edge_length, 1, [mesh, wp.utils.array_sum(perimeters, axis=0)])
    refit_tree(mesh + _TREE_OFFSET, nodes)


# ---- Hash grids, by a counting sort that keeps each cell's points in their order


@wp.kernel
def count_points(
    id: wp.uint64,
    points: wp.array[Any],
    width: wp.float64,
    counts: wp.array[int],
    cells: wp.array[int],
    ranks: wp.array[int],
) -> None:
    i, grid = wp.tid(), wp._at(id, wp._Grid)
    point = points[i]
    scale = point.dtype(1) / point.dtype(width)
    if i == 0:
        numbers = wp.array(ptr=wp._width_address(id), shape=2, dtype=point.dtype)
        numbers[0] = point.dtype(width)
        numbers[1] = scale
    along = [wp._counted(id, wp._cell_of(point[axis] * scale)) for axis in range(3)]
    x, y, z = [wp._wrapped(along[axis], grid.cells[axis]) for axis in range(3)]
    cells[i] = (z * grid.cells[1] + y) * grid.cells[0] + x
    ranks[i] = wp.atomic_add(counts, cells[i], 1)


@wp.kernel
def bound_cells(
    id: wp.uint64, counts: wp.array[int], in_row: wp.array[int], row_ends: wp.array[int]
) -> None:
    cell, grid = wp.tid(), wp._at(id, wp._Grid)
    end = in_row[cell] + (row_ends[cell / _ROW - 1] if cell >= _ROW else 0)
    starts, ends = _integers(grid.cell_starts), _integers(grid.cell_ends)
    starts[cell] = end - counts[cell]
    ends[cell] = end


@wp.kernel
def group_points(
    id: wp.uint64, cells: wp.array[int], ranks: wp.array[int], grouped: wp.array[int]
) -> None:
    i, grid = wp.tid(), wp._at(id, wp._Grid)
    grouped[wp._at(grid.cell_starts, int, cells[i]) + ranks[i]] = i


@wp.kernel
def order_points(id: wp.uint64, cells: wp.array[int], grouped: wp.array[int]) -> None:
    i, grid = wp.tid(), wp._at(id, wp._Grid)
    place = wp._at(grid.cell_starts, int, cells[i])
    for other in range(place, wp._at(grid.cell_ends, int, cells[i])):
        place += int(grouped[other] < i)
    ids, sorted_cells = _integers(grid.point_ids), _integers(grid.point_cells)
    ids[place] = i
    sorted_cells[place] = cells[i]


def build_grid(grid: int, points: Any, width: float, cells: int) -> None:
    count, rows = points.shape[0], (cells + _ROW - 1) // _ROW
    counts, in_row = wp.zeros((rows, _ROW), int), wp.empty((rows, _ROW), int)
    own_cells, ranks, grouped = (wp.empty(count, int) for _ in range(3))
    wp.launch(count_points, count, [grid, points, width, counts.view(-1), own_cells, ranks])
    operations.cumsum(counts, 1, in_row)
    row_ends = operations.cumsum(in_row[:, -1], 0, wp.empty(rows, int))
    wp.launch(bound_cells, cells, [grid, counts.view(-1), in_row.view(-1), row_ends])
    wp.launch(group_points, count, [grid, own_cells, ranks, grouped])
    wp.launch(order_points, count, [grid, own_cells, grouped])
