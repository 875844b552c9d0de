"""Values that lanes, or parts of an element, must not share by accident."""

import warp as wp


@wp.kernel
def add_to_entry(matrices: wp.array[wp.mat33], i: int, j: int):
    matrices[0][i, :][j] += 10.0
    matrices[1][i, :][1] += 10.0
    matrices[2][i, :][j] = 10.0


# tilec: scale = scale().options(tiled=True, grid_rank=1, block_dim=4)
@wp.kernel
def scale(x: wp.array[float], factors: wp.array[float]):
    _block, lane = wp.tid()
    wp.tile_store(x, wp.tile_load(x, shape=8) * factors[lane])


# tilec: led = led().options(tiled=True, grid_rank=1, block_dim=4)
@wp.kernel
def led(x: wp.array[float], leader: int, survivors: int):
    _block, lane = wp.tid()
    if lane == leader:
        wp.tile_store(x, wp.tile_load(x, shape=4) * 2.0)
    if lane >= survivors:
        return
    wp.tile_store(x, wp.tile_sum(wp.tile(x[lane])), offset=4)
