import cuda.tile as ct
import warp as wp


# tilec: elements = elements(x=float32[:], out=float32[:], at=int32)
@ct.kernel
def elements(x, out, at):
    index = at + ct.arange(4, dtype=ct.int32)
    ct.store(out, 0, ct.gather(x, index, check_bounds=False))  # elements


# tilec: tiles = tiles(x=float32[:], out=float32[:], at=int32)
@ct.kernel
def tiles(x, out, at):
    ct.store(out, 0, ct.load(x, at, 4, padding_mode=ct.PaddingMode.ZERO))  # tiles


# tilec: slices = slices(x=float32[:], out=float32[:], at=int32)
@ct.kernel
def slices(x, out, at):
    ct.store(out, 0, ct.load(x.slice(0, at, at + 4), 0, 4))  # slices


@wp.kernel
def threads(x: wp.array(dtype=float), out: wp.array(dtype=float), at: int):
    i = wp.tid()
    if i < 4:
        out[i] = x[i + at]  # threads


# tilec: disagree = disagree().options(tiled=True, grid_rank=1, block_dim=4)
@wp.kernel
def disagree(x: wp.array(dtype=float), out: wp.array(dtype=float), step: int):
    _block, lane = wp.tid()
    wp.tile_store(out, wp.tile_load(x, shape=4, offset=lane * step))
