"""Neighbours in a hash grid. A handle leads to a grid in Warp's layout."""

from typing import Any

import warp as wp

WIDTH_OFFSET = 80  # of the cells' width, which its inverse follows; both have the points' dtype
OLD_ORIGIN = 1 << 20  # before 1.19, Warp added this to a cell, and then took at least 0
LONGEST_RUN = 3  # of cells along x whose points are taken together
LOOKAHEAD = 8  # how many points early a kernel's arrays are asked for


@wp.struct
class _Grid:
    point_cells: wp.uint64
    point_ids: wp.uint64  # sorted by cell, and then by group
    point_keys: wp.uint64  # the cell and the group of each of those
    cell_starts: wp.uint64
    cell_ends: wp.uint64
    cells: wp.vec3i
    num_points: int
    max_points: int
    max_keys: int
    has_groups: int


@wp.struct
class HashGridQuery:
    grid: wp.uint64
    first: wp.vec3i  # the cell, wrapped into the grid
    count: wp.vec3i
    place: wp.vec3i  # of the next cell to visit, from `first`
    item: int
    end: int
    group: int
    has_group: wp.bool


def _cell_of(position: Any) -> Any:
    cell = wp.floor(wp.float64(wp.where(wp.isnan(position), 0, position)))
    return wp.int32(wp._above(wp._below(cell, wp.float64(2**31 - 2)), wp.float64(-(2**31))))


def _width_address(address: Any) -> Any:
    return address + WIDTH_OFFSET


def _counted(id: Any, cell: Any) -> Any:
    """As the grid's maker counts cells along an axis. Only Warp's own handles are bare."""
    if wp._chosen_minor is not None and wp._chosen_minor >= 19:
        return cell
    moved = wp.clamp(cell, -OLD_ORIGIN, 2**31 - 2 - OLD_ORIGIN) + OLD_ORIGIN
    return wp.where(id >> 48 == 0, moved, cell)


def _number_of(grid: Any, x: Any, y: Any, z: Any) -> Any:
    return (z * grid.cells[1] + y) * grid.cells[0] + x


def _wrapped(cell: Any, cells: Any) -> Any:
    if wp.uint32(cell) >= wp.uint32(cells):
        cell = (cell % cells + cells) % cells
    return cell


@wp.func
def hash_grid_query(
    id: wp.uint64, point: wp.vector(3, wp.Float), max_dist: wp.Float, group: Any = None
) -> Any:
    address = wp._structure(id, "HashGrid")
    grid, scale = wp._at(address, _Grid), wp._at(_width_address(address), point.dtype, 1)
    query = HashGridQuery(grid=address, group=0 if group is None else group)
    query.has_group = (grid.point_keys != 0) & (grid.has_groups != 0) & (group is not None)
    for axis in range(3):
        ends = [(point[axis] + reach) * scale for reach in (-max_dist, max_dist)]
        low, high = [_counted(id, _cell_of(end)) for end in ends]
        cells = grid.cells[axis]
        if wp._chosen_minor is None:
            wp._expect(
                (id >> 48 != 0) | (cells & (cells - 1) == 0),
                "Warp's releases number this grid's cells differently; build with `--warp`",
            )
        query.first[axis] = _wrapped(low, cells)
        count = wp.int64(high) - wp.int64(low) + 1
        query.count[axis] = wp.int32(wp.clamp(count, wp.int64(1), wp.int64(cells)))
    query.place[2] = wp.where(grid.point_cells == 0, query.count[2], 0)  # it has not been built
    return query


def _keys_below(grid: Any, first: Any, last: Any, key: Any) -> Any:
    while first < last:
        middle = first + (last - first) / 2
        is_lower = wp._at(grid.point_keys, wp.uint64, middle) < key
        first, last = wp.where(is_lower, (middle + 1, last), (first, middle))
    return first


def _points_in(grid: Any, first: Any, count: Any) -> Any:
    """The range of the points in a run of cells. Warp gives an empty cell the range from 0 to 0."""
    end, total = wp.int32(0), wp.int32(0)
    for step in range(LONGEST_RUN):
        cell = first + wp.where(step < count, step, 0)
        own = wp._at(grid.cell_ends, int, cell)
        end = wp._max(end, own)
        total += wp.where(step < count, own - wp._at(grid.cell_starts, int, cell), 0)
    return end - total, end


def _point_ids(grid: Any, item: Any) -> Any:
    """This one in the order of the cells, and one that the next queries will probably meet."""
    later = wp.where(item < grid.num_points - LOOKAHEAD, item + LOOKAHEAD, item)
    return wp._at(grid.point_ids, int, item), wp._at(grid.point_ids, int, later)


@wp.func
def hash_grid_query_next(query: wp.ref[HashGridQuery], index: wp.ref[int]) -> bool:
    grid, (x, y, z), item, end = wp._at(query.grid, _Grid), query.place, query.item, query.end
    while (item >= end) & (z < query.count[2]):
        moved = query.first + wp.vec3i(x, y, z)
        i, j, k = [wp.where(a < n, a, a - n) for a, n in zip(moved, grid.cells, strict=True)]
        cell = _number_of(grid, i, j, k)
        left = wp._min(query.count[0] - x, grid.cells[0] - i)
        run = wp.where(query.has_group, 1, wp._min(left, LONGEST_RUN))
        item, end = _points_in(grid, cell, run)
        if query.has_group:
            key = (wp.uint64(cell) << 32) | wp.uint64(wp.uint32(query.group))
            item, end = _keys_below(grid, item, end, key), _keys_below(grid, item, end, key + 1)
        x, y = wp.where(x + run < query.count[0], (x + run, y), (0, y + 1))
        y, z = wp.where(y < query.count[1], (y, z), (0, z + 1))
    found = item < end
    index = wp._foresee(*(_point_ids(grid, item) if found else (index, index)))
    query.place, query.item, query.end = wp.vec3i(x, y, z), item + wp.int32(found), end
    return found


@wp.func
def hash_grid_point_id(id: wp.uint64, index: int) -> int:
    grid, missing = wp._at(wp._structure(id, "HashGrid"), _Grid), wp.int32(-1)
    return wp._foresee(*(_point_ids(grid, index) if grid.point_ids != 0 else (missing, missing)))


class HashGrid:
    """Host code makes one. A kernel has only its handle."""
