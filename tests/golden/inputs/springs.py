import warp as wp


@wp.struct
class Spring:
    stiffness: float
    anchor: wp.vec2


# tilec: pull = pull().options(backward=True)
@wp.kernel
def pull(spring: Spring, x: wp.array(dtype=wp.vec2), energy: wp.array(dtype=float)):
    i = wp.tid()
    energy[i] = 0.5 * spring.stiffness * wp.length_sq(x[i] - spring.anchor)


@wp.func
def row_sum(values: wp.array2d(dtype=float), row: int):
    tile = wp.tile_load(values[row], shape=64)
    return wp.tile_sum(tile)


# tilec: totals = totals().options(tiled=True, block_dim=32)
@wp.kernel
def totals(values: wp.array2d(dtype=float), sums: wp.array(dtype=float)):
    row = wp.tid()
    wp.tile_store(sums, row_sum(values, 2 * row) + row_sum(values, 2 * row + 1), offset=row)
