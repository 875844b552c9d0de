"""Builds and refits trees, meshes and hash grids on either target, for recordings and for C++."""

from typing import Any

import warp as wp
from _tilec import operations, sorting

_ROW = 1024  # of a grid's cells, whose counts one block sums
_ANY_COUNT = 2**31 - 1  # an extent for memory whose size kernels do not know
_EDGE_LENGTH_OFFSET = 320  # in a mesh
_NODE_COUNTS_OFFSET = 48  # in a tree: of its nodes, and then of its leaves
_POINT_COUNT_OFFSET = 52  # in a grid
_LEAF = -(2**31)  # the mark in a node's first link
_CURVE_BITS = 16  # of each coordinate of a place on the Morton curve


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
    if 0 < tree.num_nodes <= node:  # a GPU's builder uses all the nodes, and does not say so
        return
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
    corners = [mesh.indices[3 * face + k] for k in range(3)]
    for corner in corners:
        wp._expect(wp.uint32(corner) < wp.uint32(mesh.num_points), "an index names no point")
    a, b, c = [mesh.points[corner] for corner in corners]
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


def measure_mesh(mesh: int, faces: int) -> None:
    perimeters = wp.empty(faces, float)
    wp.launch(measure_faces, faces, [mesh, perimeters])
    wp.launch(note_edge_length, 1, [mesh, wp.utils.array_sum(perimeters, axis=0)])


def refit_mesh(mesh: int, faces: int, nodes: int) -> None:
    measure_mesh(mesh, faces)
    refit_tree(wp._tree_in(mesh), nodes)


# ---- New trees: the radix tree of the items, sorted by group and then along a Morton curve. Leaf i
# holds the item in place i. Node `count + i` is the one that parts places i and i + 1; if few
# items lie below it, it becomes a leaf too.


def _centre(tree: Any, item: Any) -> Any:
    """An empty or endless box has none, and counts as lying at the origin."""
    both = wp._at(tree.item_lowers, wp.vec3, item) + wp._at(tree.item_uppers, wp.vec3, item)
    return both / 2.0 if wp.isfinite(both) else wp.vec3()


@wp.kernel
def find_centres(bvh: wp.uint64, centres: wp.array2d[float]) -> None:
    item = wp.tid()
    centre = _centre(wp._tree(bvh), item)
    for axis in range(3):
        centres[axis, item] = centre[axis]


@wp.kernel
def key_items(
    bvh: wp.uint64,
    centres: wp.array2d[float],
    least: wp.array[float],
    most: wp.array[float],
    keys: wp.array[wp.int64],
    order: wp.array[int],
) -> None:
    item, tree, key = wp.tid(), wp._tree(bvh), wp.int64(0)
    side = wp.max(wp.max(most[0] - least[0], most[1] - least[1]), most[2] - least[2])
    for axis in range(3):
        share = wp.min(wp.max((centres[axis, item] - least[axis]) / side, 0.0), 1.0)
        step = wp.int64(share * float(2**_CURVE_BITS - 1))
        for bit in range(_CURVE_BITS):
            key |= (step >> bit & 1) << (3 * bit + axis)
    if tree.item_groups != 0:
        key = wp.int64(wp._at(tree.item_groups, int, item)) << 32 | key >> 3 * _CURVE_BITS - 32
    keys[item], order[item] = key, item


def _agree_past(keys: Any, i: Any, j: Any, split: Any) -> Any:
    """Whether two places have more leading bits in common than `split` and the next. The places'
    own numbers follow their keys, so that no two are equal."""
    own, other = wp.uint64(keys[i] ^ keys[j]), wp.uint64(keys[split] ^ keys[split + 1])
    if (own | other) == 0:
        own, other = wp.uint64(i ^ j), wp.uint64(split ^ (split + 1))
    return (own < other) & (own < own ^ other)


def _furthest(keys: Any, split: Any, start: Any, step: int, most: Any) -> Any:
    """The last place from `start` on that is on the same side of a split."""
    least = wp.int32(0)
    while least < most:
        middle = most - (most - least) / 2
        agrees = _agree_past(keys, start, start + step * middle, split)
        least, most = wp.where(agrees, (middle, most), (least, middle - 1))
    return start + step * least


@wp.kernel
def link_nodes(
    bvh: wp.uint64, keys: wp.array[wp.int64], order: wp.array[int], spans: wp.array[wp.vec2i]
) -> None:
    node, tree, count = wp.tid(), wp._tree(bvh), keys.shape[0]
    lowers, uppers = _integers(tree.node_lowers), _integers(tree.node_uppers)
    first, last, parents = node, node, _integers(tree.node_parents)
    if node < count:
        places = _integers(tree.order)
        places[node] = order[node]
        lowers[4 * node + 3], uppers[4 * node + 3] = node | _LEAF, node + 1
    else:
        split = node - count
        first = _furthest(keys, split, split, -1, split)
        last = _furthest(keys, split, split + 1, 1, count - split - 2)
        spans[split] = wp.vec2i(first, last)
    if first == 0 and last == count - 1:
        root, counts = _integers(tree.root), _integers(bvh + _NODE_COUNTS_OFFSET)
        root[0], parents[node], counts[0], counts[1] = node, -1, 2 * count - 1, count
    elif first == 0 or (last < count - 1 and _agree_past(keys, last, last + 1, first - 1)):
        parents[node], lowers[4 * (count + last) + 3] = count + last, node
    else:
        parents[node], uppers[4 * (count + first - 1) + 3] = count + first - 1, node


@wp.kernel
def merge_leaves(bvh: wp.uint64, keys: wp.array[wp.int64], spans: wp.array[wp.vec2i]) -> None:
    split, tree = wp.tid(), wp._tree(bvh)
    first, last, link = spans[split][0], spans[split][1], 4 * (keys.shape[0] + split) + 3
    is_one_group = tree.item_groups == 0 or keys[first] >> 32 == keys[last] >> 32
    if last - first < tree.leaf_size and is_one_group:
        lowers, uppers = _integers(tree.node_lowers), _integers(tree.node_uppers)
        lowers[link], uppers[link] = first | _LEAF, last + 1


def rebuild_tree(bvh: int, items: int) -> None:
    centres, keys = wp.empty((3, items), float), wp.empty(items, wp.int64)
    order, spans = wp.empty(items, int), wp.empty(items - 1, wp.vec2i)
    wp.launch(find_centres, items, [bvh, centres])
    least, most = centres.amin(1), centres.amax(1)
    wp.launch(key_items, items, [bvh, centres, least, most, keys, order])
    keys, order = sorting.sort_pairs(keys, order)
    wp.launch(link_nodes, 2 * items - 1, [bvh, keys, order, spans])
    wp.launch(merge_leaves, items - 1, [bvh, keys, spans])
    refit_tree(bvh, 2 * items - 1)


# ---- Hash grids, by a counting sort that keeps each cell's points in their order


@wp.kernel
def note_points(id: wp.uint64, points: wp.array[Any], width: wp.float64) -> None:
    real = points.dtype().dtype
    count = _integers(id + _POINT_COUNT_OFFSET)
    widths = wp.array(ptr=wp._width_address(id), shape=2, dtype=real)
    count[0], widths[0], widths[1] = points.shape[0], real(width), real(1) / real(width)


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
    along = [wp._counted(id, wp._cell_of(point[axis] * scale)) for axis in range(3)]
    cells[i] = wp._number_of(grid, *[wp._wrapped(along[a], grid.cells[a]) for a in range(3)])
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
    place, sorted_cells = (
        wp._at(grid.cell_starts, int, cells[i]) + ranks[i],
        _integers(grid.point_cells),
    )
    grouped[place], sorted_cells[place] = i, cells[i]


@wp.kernel
def order_points(id: wp.uint64, grouped: wp.array[int]) -> None:
    own, grid = wp.tid(), wp._at(id, wp._Grid)
    cell, ids = wp._at(grid.point_cells, int, own), _integers(grid.point_ids)
    place = wp._at(grid.cell_starts, int, cell)
    for other in range(place, wp._at(grid.cell_ends, int, cell)):
        place += int(grouped[other] < grouped[own])
    ids[place] = grouped[own]


def build_grid(grid: int, points: Any, width: float, cells: int) -> None:
    count, rows = points.shape[0], (cells + _ROW - 1) // _ROW
    counts, in_row = wp.zeros((rows, _ROW), int), wp.empty((rows, _ROW), int)
    own_cells, ranks, grouped = (wp.empty(count, int) for _ in range(3))
    wp.launch(note_points, 1, [grid, points, width])
    wp.launch(count_points, count, [grid, points, width, counts.view(-1), own_cells, ranks])
    operations.cumsum(counts, 1, in_row)
    row_ends = operations.cumsum(in_row[:, -1], 0, wp.empty(rows, int))
    wp.launch(bound_cells, cells, [grid, counts.view(-1), in_row.view(-1), row_ends])
    wp.launch(group_points, count, [grid, own_cells, ranks, grouped])
    wp.launch(order_points, count, [grid, grouped])
