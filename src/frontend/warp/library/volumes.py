# ruff: noqa: RUF059
"""Sparse volumes. A handle leads to a grid in NanoVDB's format: a table of roots, each
with 32^3 upper nodes' children, each of those with 16^3 leaves of 8^3 voxels."""

from typing import Any

import warp as wp

MAGIC = 0x4244566F6E614E  # "NanoVDB", which a digit follows
MAP, GRID_TYPE, TREE = 296, 636, 672  # offsets in a grid
INDEX, ON_INDEX, INDEX_MASK, ON_INDEX_MASK = range(19, 23)
GRID_TYPES = (
    (wp.float32, 1),
    (wp.float64, 2),
    (wp.int32, 4),
    (wp.int64, 5),
    (wp.vec3f, 6),
    (wp.vec3d, 7),
    (wp.uint32, 10),
    (wp.vec4f, 17),
    (wp.vec4d, 18),
)
# For each type of grid, in bytes: the root's background and its size, a root tile's value and its
# size, an upper node's table, a lower node's, their stride, a leaf's table and its size.
LAYOUTS = {
    1: (28, 64, 20, 32, 8256, 1088, 8, 96, 2144),
    2: (32, 96, 24, 32, 8256, 1088, 8, 128, 4224),
    4: (28, 64, 20, 32, 8256, 1088, 8, 96, 2144),
    5: (32, 96, 24, 32, 8256, 1088, 8, 128, 4224),
    6: (28, 96, 20, 32, 8256, 1088, 16, 128, 6272),
    7: (32, 128, 24, 64, 8288, 1120, 24, 160, 12448),
    10: (28, 64, 20, 32, 8256, 1088, 8, 96, 2144),
    17: (28, 96, 20, 64, 8288, 1120, 16, 128, 8320),
    18: (32, 160, 24, 64, 8320, 1152, 32, 160, 16544),
    INDEX: (32, 96, 24, 32, 8256, 1088, 8, 80, 96),
}


class Volume:
    """Host code makes one. A kernel has only its handle, and these ways to sample it."""

    CLOSEST = 0
    LINEAR = 1


def _grid(handle: Any) -> Any:
    grid = wp._structure(handle, "Volume")
    wp._expect(wp._at(grid, wp.uint64) << 8 == MAGIC << 8, "the handle is not that of a Volume")
    return grid


def _grid_type(grid: Any) -> Any:
    return wp._at(grid + GRID_TYPE, int)


def _type_for(dtype: Any) -> int:
    found = [number for known, number in GRID_TYPES if known == wp._as_type(dtype)]
    wp._require(len(found) == 1, "a volume cannot hold ", dtype)
    return found[0]


def _slot(voxel: Any, bits: int, below: int) -> Any:
    """Where a voxel lies in a node that has 2^bits children a side, each 2^below voxels wide."""
    x, y, z = [(wp.uint32(index) >> below) & ((1 << bits) - 1) for index in voxel]
    return (x << 2 * bits) | (y << bits) | z


def _is_set(mask: Any, bit: Any) -> bool:
    return (wp._at(mask, wp.uint32, bit >> 5) >> (bit & 31)) & 1 != 0


def _descend(grid: Any, voxel: Any, layout: Any) -> Any:
    """True and the voxel's leaf, or False and the value that stands for it."""
    background, root_size, tile_value, tile_size, *tables, stride, _, _ = [
        wp.uint64(n) for n in layout
    ]
    root = grid + TREE + wp._at(grid + TREE, wp.uint64, 3)
    x, y, z = [wp.uint64(wp.uint32(index) >> 12) for index in voxel]
    tile, end = root + root_size, root + root_size + wp.uint64(wp._at(root + 24, int)) * tile_size
    while tile < end and wp._at(tile, wp.uint64) != (x << 42) | (y << 21) | z:
        tile += tile_size
    if tile == end:
        return False, root + background
    node = root + wp._at(tile, wp.uint64, 1)
    if node == root:
        return False, tile + tile_value
    for table, children, bits, below in ((tables[0], 4128, 5, 7), (tables[1], 544, 4, 3)):
        slot = _slot(voxel, bits, below)
        entry = node + table + wp.uint64(slot) * stride
        if not _is_set(node + children, slot):
            return False, entry
        node += wp._at(entry, wp.uint64)
    return True, node


def _cell(grid: Any, voxel: Any, dtype: Any) -> Any:
    """Whether the voxel is in a leaf, and an array that starts with its value."""
    layout = LAYOUTS[_type_for(dtype)]
    is_leaf, address = _descend(grid, voxel, layout)
    size = (layout[8] - layout[7]) // 512
    address += wp.where(is_leaf, wp.uint64(_slot(voxel, 3, 0)) * size + layout[7], 0)
    return is_leaf, wp.array(ptr=address, shape=1, dtype=dtype)


def _lookup(grid: Any, voxel: Any, dtype: Any) -> Any:
    if _grid_type(grid) != _type_for(dtype):
        return wp._zero(dtype)
    return _cell(grid, voxel, dtype)[1][0]


@wp.func
def volume_lookup(id: wp.uint64, i: int, j: int, k: int, dtype: Any) -> Any:
    return _lookup(_grid(id), (i, j, k), dtype)


@wp.func
def volume_store(id: wp.uint64, i: int, j: int, k: int, value: Any) -> None:
    grid = _grid(id)
    if _grid_type(grid) == _type_for(type(value)):
        is_leaf, cell = _cell(grid, (i, j, k), type(value))
        if is_leaf:
            cell[0] = value


def _is_on_index(kind: Any) -> bool:
    return (kind == ON_INDEX) | (kind == ON_INDEX_MASK)


def _index_of(grid: Any, voxel: Any) -> int:
    kind, layout = _grid_type(grid), LAYOUTS[INDEX]
    is_known = has_indices = (kind >= INDEX) & (kind <= ON_INDEX_MASK)
    for _, number in GRID_TYPES:
        layout = wp.where(kind == number, LAYOUTS[number], layout)
        is_known |= kind == number
    if not is_known:
        return wp.int32(-1)
    (is_leaf, leaf), slot = _descend(grid, voxel, layout), _slot(voxel, 3, 0)
    if not is_leaf:
        return wp.int32(-1)
    if not has_indices:
        first = grid + TREE + wp._at(grid + TREE, wp.uint64)
        return wp.int32((leaf - first) / wp.uint64(layout[8])) * 512 + wp.int32(slot)
    index = wp.int32(wp._at(leaf + 80, wp.uint64)) - 1  # NanoVDB keeps 0 for the background
    if not _is_on_index(kind):
        return index + wp.int32(slot)
    word, bit = slot >> 6, wp.uint64(slot & 63)
    if word > 0:  # nine bits for each earlier word count the voxels up to its end
        index += wp.int32((wp._at(leaf + 88, wp.uint64) >> wp.uint64(9 * (word - 1))) & 511)
    earlier = wp._at(leaf + 16, wp.uint64, word) & ((wp.uint64(1) << bit) - 1)
    return wp.where(_is_set(leaf + 16, slot), index + wp.bit_count(earlier), -1)


@wp.func
def volume_lookup_index(id: wp.uint64, i: int, j: int, k: int) -> int:
    return _index_of(_grid(id), (i, j, k))


@wp.func
def volume_voxel_count(id: wp.uint64) -> int:
    grid = _grid(id)
    in_leaves = wp.uint64(wp._at(grid + TREE + 32, wp.uint32)) * 512
    active = wp._at(grid + TREE + 56, wp.uint64)
    count = wp.where(_is_on_index(_grid_type(grid)), active, in_leaves)
    return wp.int32(wp._min(count, 2**31 - 1))


def _interpolate(read: Any, uvw: Any, mode: Any, dtype: Any) -> Any:
    """The value of `read(i, j, k)` at a point, and its slope along each axis."""
    dtype = wp._as_type(dtype)
    zero = wp._zero(dtype)
    scalar = dtype if wp._is(zero, wp.Scalar) else dtype.dtype
    value, slopes = zero, (zero, zero, zero)
    if mode == Volume.CLOSEST:
        value = read(*[wp.int32(wp.round(x)) for x in uvw])
    elif mode == Volume.LINEAR:
        base = wp._each(wp.floor, uvw)
        for corner in range(wp.int32(8)):
            sides = [(corner >> shift) & 1 for shift in (2, 1, 0)]
            own = read(*[wp.int32(base[axis]) + sides[axis] for axis in range(3)])
            x, y, z = [
                wp.where(sides[a] == 1, uvw[a] - base[a], 1 - (uvw[a] - base[a])) for a in range(3)
            ]
            value += own * scalar(x * y * z)
            rises = [
                scalar(area * uvw.dtype(2 * side - 1))
                for area, side in zip((y * z, x * z, x * y), sides, strict=True)
            ]
            slopes = tuple(slope + own * rise for slope, rise in zip(slopes, rises, strict=True))
    if wp._is(zero, wp.Scalar):
        return value, wp.vector(*slopes)
    return value, wp.matrix_from_cols(*slopes)


Point = wp.vector(3, wp.Float)
Slope = wp.ref[Any]


@wp.func
def volume_sample_grad(
    id: wp.uint64, uvw: Point, sampling_mode: int, grad: Slope, dtype: Any
) -> Any:
    grid = _grid(id)
    value, grad = _interpolate(lambda *ijk: _lookup(grid, ijk, dtype), uvw, sampling_mode, dtype)
    return value


@wp.func
def volume_sample(id: wp.uint64, uvw: Point, sampling_mode: int, dtype: Any) -> Any:
    grid = _grid(id)
    return _interpolate(lambda *ijk: _lookup(grid, ijk, dtype), uvw, sampling_mode, dtype)[0]


def _by_index(handle: Any, data: Any, background: Any) -> Any:
    grid = _grid(handle)

    def read(*voxel: Any) -> Any:
        index = _index_of(grid, voxel)
        return data[wp.uint32(index)] if index >= 0 else background

    return read


@wp.func
def volume_sample_index(
    id: wp.uint64, uvw: Point, sampling_mode: int, voxel_data: wp.array, background: Any
) -> Any:
    read = _by_index(id, voxel_data, type(background)(background))
    return _interpolate(read, uvw, sampling_mode, voxel_data.dtype)[0]


@wp.func
def volume_sample_grad_index(
    id: wp.uint64,
    uvw: Point,
    sampling_mode: int,
    voxel_data: wp.array,
    background: Any,
    grad: Slope,
) -> Any:
    read = _by_index(id, voxel_data, type(background)(background))
    value, grad = _interpolate(read, uvw, sampling_mode, voxel_data.dtype)
    return value


@wp.func
def volume_sample_grad_f(id: wp.uint64, uvw: Point, sampling_mode: int, grad: Slope) -> float:
    return volume_sample_grad(id, uvw, sampling_mode, grad, float)


@wp.func
def volume_sample_f(id: wp.uint64, uvw: Point, sampling_mode: int) -> float:
    return volume_sample(id, uvw, sampling_mode, float)


@wp.func
def volume_sample_v(id: wp.uint64, uvw: Point, sampling_mode: int) -> wp.vec3:
    return volume_sample(id, uvw, sampling_mode, wp.vec3)


@wp.func
def volume_sample_i(id: wp.uint64, uvw: Point) -> int:
    return volume_sample(id, uvw, Volume.CLOSEST, int)


@wp.func
def volume_lookup_f(id: wp.uint64, i: int, j: int, k: int) -> float:
    return volume_lookup(id, i, j, k, float)


@wp.func
def volume_store_f(id: wp.uint64, i: int, j: int, k: int, value: float) -> None:
    volume_store(id, i, j, k, value)


@wp.func
def volume_lookup_i(id: wp.uint64, i: int, j: int, k: int) -> int:
    return volume_lookup(id, i, j, k, int)


@wp.func
def volume_store_i(id: wp.uint64, i: int, j: int, k: int, value: int) -> None:
    volume_store(id, i, j, k, value)


@wp.func
def volume_lookup_v(id: wp.uint64, i: int, j: int, k: int) -> wp.vec3:
    return volume_lookup(id, i, j, k, wp.vec3)


@wp.func
def volume_store_v(id: wp.uint64, i: int, j: int, k: int, value: wp.vec3) -> None:
    volume_store(id, i, j, k, value)


def _map(handle: Any, point: Any) -> Any:
    """The matrix from indices to the world, its inverse and the translation, in a point's dtype."""
    grid = _grid(handle)
    start, size = (MAP + 88, 8) if point.dtype == wp.float64 else (MAP, 4)
    matrices = [wp._at(grid + start, wp.matrix((3, 3), point.dtype), i) for i in range(2)]
    return (*matrices, wp._at(grid + (start + 18 * size), type(point)))


@wp.func
def volume_index_to_world_dir(id: wp.uint64, uvw: Point) -> Any:
    return _map(id, uvw)[0] * uvw


@wp.func
def volume_index_to_world(id: wp.uint64, uvw: Point) -> Any:
    matrix, _, translation = _map(id, uvw)
    return matrix * uvw + translation


@wp.func
def volume_world_to_index_dir(id: wp.uint64, xyz: Point) -> Any:
    return _map(id, xyz)[1] * xyz


@wp.func
def volume_world_to_index(id: wp.uint64, xyz: Point) -> Any:
    _, inverse, translation = _map(id, xyz)
    return inverse * (xyz - translation)
