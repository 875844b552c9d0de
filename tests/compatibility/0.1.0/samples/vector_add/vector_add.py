"""out = x + y, a tile a block."""

import cuda.tile as ct


# tilec: add = add(x=float32[:], y=float32[:], out=float32[:], TILE=1024)
@ct.kernel
def add(x, y, out, TILE: ct.Constant[int]):
    block = ct.bid(0)
    total = ct.load(x, (block,), (TILE,)) + ct.load(y, (block,), (TILE,))
    ct.store(out, (block,), total)
