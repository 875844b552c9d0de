"""Queries of bounding volume hierarchies. A handle leads to a tree in Warp's layout."""

from typing import Any

import warp as wp

BOX, RAY, SPHERE, CAPSULE = range(4)
LEAF = 1 << 31
HANDLE_MARKS = {"Bvh": 0x59, "Mesh": 0x5A, "HashGrid": 0x5B, "Volume": 0x5C}


@wp.struct
class _Corner:
    """Half of a node. The two links are its children, or under LEAF its range of the items."""

    point: wp.vec3
    link: wp.uint32


@wp.struct
class _Tree:
    node_lowers: wp.uint64
    node_uppers: wp.uint64
    node_parents: wp.uint64
    node_counts: wp.uint64
    order: wp.uint64
    max_depth: int
    max_nodes: int
    num_nodes: int
    num_leaves: int
    root: wp.uint64
    item_lowers: wp.uint64
    item_uppers: wp.uint64
    item_groups: wp.uint64
    num_items: int
    leaf_size: int
    constructor: int
    context: wp.uint64


@wp.struct
class BvhQuery:
    tree: wp.uint64
    mesh: wp.uint64  # if its triangles are to be tested, and not just their boxes
    kind: int
    first: wp.vec3
    second: wp.vec3
    radius: float
    root: int
    node: int  # the next to visit, or -1
    item: int
    end: int


def _memory(address: Any, dtype: Any) -> Any:
    return wp.array(ptr=address, shape=2**31 - 1, dtype=dtype)


def _at(address: Any, dtype: Any, index: Any = 0) -> Any:
    return _memory(address, dtype)[wp.uint32(index)]


def _structure(handle: Any, kind: str) -> Any:
    """Its address. Warp's handles are that already; runtime/spatial/handles.hpp describes ours."""
    wp._expect(handle != 0, "the handle is null")
    address, is_bare = handle, handle >> 48 == 0
    may_be_address = (handle >= 1 << 16) & (handle & 7 == 0)
    wp._expect(
        may_be_address & (is_bare | (handle >> 56 == HANDLE_MARKS[kind])),
        f"the handle is not that of a {kind}",
    )
    if not is_bare:
        slot = handle & ((1 << 48) - 1)
        wp._expect(_at(slot, wp.uint64) == handle, f"the handle is stale: its {kind} is gone")
        address = _at(slot, wp.uint64, 1)
    return address


def _tree(handle: Any) -> Any:
    return _at(_structure(handle, "Bvh"), _Tree)


def _root_of(tree: Any, root: Any) -> Any:
    if tree.num_items == 0:
        return wp.int32(-1)
    return _at(tree.root, int) if root < 0 else wp.int32(root)


def _nodes(tree: Any) -> Any:
    """Where their halves are. A GPU reads each in one piece, if it sees that they are aligned."""
    halves = (tree.node_lowers, tree.node_uppers)
    wp._expect((halves[0] | halves[1]) & 15 == 0, "the tree's nodes are not aligned to 16 bytes")
    return [address >> 4 << 4 for address in halves]


def _halves(nodes: Any, node: Any) -> Any:
    """Each is read as words of one type, or it would not be one piece."""
    words = [_at(address, wp.vec4, node) for address in nodes]
    return [_Corner(own[:3], wp.cast(own[3], wp.uint32)) for own in words]


def _links(low: Any, high: Any) -> Any:
    """Whether a node is a leaf, and its two links."""
    return low >= LEAF, wp.int32(low & (LEAF - 1)), wp.int32(high & (LEAF - 1))


def _links_of(nodes: Any, node: Any) -> Any:
    return _links(*[half.link for half in _halves(nodes, node)])


def _below(x: Any, most: Any) -> Any:
    """The lesser of two numbers, or `most` if either is NaN. Unlike `min` it is one instruction."""
    return wp.where(x < most, x, most)


def _above(x: Any, least: Any) -> Any:
    return wp.where(x > least, x, least)


def _gap_squared(point: Any, low: Any, high: Any) -> Any:
    nearest = [_above(_below(point[i], high[i]), low[i]) for i in range(3)]
    return wp.length_sq(point - wp.vec3(*nearest))


def _passage(enters: Any, leaves: Any) -> Any:
    """When a ray enters a box, or infinity if it misses. The product saves a branch."""
    return _above((_above(enters * (1 - 2.0**-21), 0) - leaves) * wp.inf, enters)


def _entry(start: Any, slowness: Any, low: Any, high: Any) -> Any:
    """`slowness` is one over the ray's direction."""
    enters, leaves = wp.float32(-wp.inf), wp.float32(wp.inf)
    for i in range(3):
        front, back = wp.where(slowness[i] < 0, (high[i], low[i]), (low[i], high[i]))
        # A ray that lies in a face gives NaN here, which is passed over.
        enters = _above((front - start[i]) * slowness[i], enters)
        leaves = _below((back - start[i]) * slowness[i], leaves)
    return _passage(enters, leaves)


def _early_entry(start: Any, slowness: Any) -> Any:
    """A quicker `_entry`, as a function of a box. It takes the box to be a rounding larger, so no
    ray lies in a face, and the earlier plane of each axis is its front."""
    margin = abs(start) * 2.0**-23 + wp.vec3(1e-30)

    def entry(low: Any, high: Any) -> Any:
        a, b = (
            wp.cw_mul(low - (start + margin), slowness),
            wp.cw_mul(high - (start - margin), slowness),
        )
        fronts, backs = [[pick(a[i], b[i]) for i in range(3)] for pick in (_below, _above)]
        return _passage(wp._fold(_above, fronts), wp._fold(_below, backs))

    return entry


def _slowness(direction: Any) -> Any:
    return wp.cw_div(wp.vec3(1), direction)


def _touches(query: Any, low: Any, high: Any, max_dist: Any) -> bool:
    if query.kind == BOX:
        return wp._fold(
            wp.bit_and,
            [(query.first[i] <= high[i]) & (query.second[i] >= low[i]) for i in range(3)],
        )
    if query.kind == SPHERE:
        return _gap_squared(query.first, low, high) <= query.radius * query.radius
    reach = wp.vec3(query.radius)
    enters = _entry(query.first, query.second, low - reach, high + reach)
    return (enters < max_dist) | (
        (query.kind == CAPSULE) & (enters == max_dist) & (enters < wp.inf)
    )


def _node_after(tree: Any, nodes: Any, node: Any, root: Any) -> Any:
    """The next one outside a node's subtree. Right children come first, and no stack is needed."""
    while node != root:
        parent = _at(tree.node_parents, int, node)
        left = _links_of(nodes, parent)[1]
        if left != node:
            return left
        node = parent
    return wp.int32(-1)


def _query(handle: Any, kind: int, first: Any, second: Any, radius: Any, root: Any) -> Any:
    tree = _structure(handle, "Bvh")
    root = _root_of(_at(tree, _Tree), root)
    return BvhQuery(tree, 0, kind, first, second, wp._max(wp.float32(radius), 0), root, root, 0, 0)


@wp.func
def bvh_query_aabb(id: wp.uint64, low: wp.vec3, high: wp.vec3, root: int = -1) -> Any:
    return _query(id, BOX, low, high, 0, root)


@wp.func
def bvh_query_ray(id: wp.uint64, start: wp.vec3, dir: wp.vec3, root: int = -1) -> Any:
    return _query(id, RAY, start, _slowness(dir), 0, root)


@wp.func
def bvh_query_sphere(id: wp.uint64, center: wp.vec3, radius: float, root: int = -1) -> Any:
    return _query(id, SPHERE, center, center, radius, root)


@wp.func
def bvh_query_capsule(
    id: wp.uint64, start: wp.vec3, dir: wp.vec3, radius: float, root: int = -1
) -> Any:
    return _query(id, CAPSULE, start, _slowness(dir), radius, root)


@wp.func
def bvh_query_next(query: wp.ref[BvhQuery], index: wp.ref[int], max_dist: float = wp.inf) -> bool:
    tree, found = _at(query.tree, _Tree), wp.bool(False)
    nodes, node, item, end = _nodes(tree), query.node, query.item, query.end
    while ~found & ((item < end) | (node >= 0)):
        if item < end:
            candidate = _at(tree.order, int, item)
            box = [
                _at(corners, wp.vec3, candidate) for corners in (tree.item_lowers, tree.item_uppers)
            ]
            found = _touches(query, *box, max_dist)
            if query.mesh != 0 and found:
                found = wp._is_near_face(query.mesh, candidate, query.first, query.radius)
            index, item = wp.where(found, candidate, index), item + 1
        else:
            low, high = _halves(nodes, node)
            is_leaf, left, right = _links(low.link, high.link)
            is_hit = _touches(query, low.point, high.point, max_dist)
            item, end = wp.where(is_hit & is_leaf, (left, right), (item, end))
            node = right if is_hit & ~is_leaf else _node_after(tree, nodes, node, query.root)
    query.node, query.item, query.end = node, item, end
    return found


def _leaves_below(tree: Any, group: Any) -> Any:
    """How many leaves have a lower group. They come first among the nodes, sorted by group."""
    first, last = wp.int32(0), tree.num_leaves
    while first < last:
        middle, own = (first + last) >> 1, wp.int64(0)
        if tree.item_groups != 0:
            own = wp.int64(
                _at(tree.item_groups, int, _at(tree.order, int, _links_of(_nodes(tree), middle)[1]))
            )
        first, last = wp.where(own < group, (middle + 1, last), (first, middle))
    return first


@wp.func
def bvh_get_group_root(id: wp.uint64, group: int) -> int:
    tree = _tree(id)
    first, last = _leaves_below(tree, wp.int64(group)), _leaves_below(tree, wp.int64(group) + 1) - 1
    if first > last:
        return wp.int32(-1)
    # Two walkers that swap paths at the root meet where the paths join.
    a, b = first, last
    while a != b:
        a, b = _at(tree.node_parents, int, a), _at(tree.node_parents, int, b)
        a, b = wp.where(a < 0, last, a), wp.where(b < 0, first, b)
    return a


class Bvh:
    """Host code makes one. A kernel has only its handle."""
