import warp as wp

WEIGHTED = """
using Layout = typename tile_sums::Layout;
static_assert(tile_rows::Layout::Shape::dim(1) == Layout::Size, "a sum for each column");
#if defined(__CUDA_ARCH__) || defined(__shared__)
__shared__
#endif
typename tile_rows::Type copy[tile_rows::Layout::Size];
rows.apply([&](int reg, auto place) { copy[place[1] * 3 + place[0]] = rows.data[reg]; });
WP_TILE_SYNC();
for (int i = WP_TILE_THREAD_IDX; i < Layout::Size; i += WP_TILE_BLOCK_DIM) {
    const float* column = copy + 3 * i;
    tile_add(sums, i / WP_TILE_BLOCK_DIM, i, column[0] + 2 * column[1] + 3 * column[2]);
}
"""


@wp.func_native(WEIGHTED)
def add_weighted(sums: wp.tile[float, 40], rows: wp.tile[float, 3, 40]): ...


@wp.kernel(enable_backward=False)
def weighted(x: wp.array2d[float], out: wp.array[float]):
    sums = wp.tile_ones(40, dtype=float)
    add_weighted(sums, wp.tile_load(x, (3, 40)))
    wp.tile_store(out, sums)
