"""out = silu(gate) * value, a tile a block."""

import cuda.tile as ct


# tilec: swiglu = swiglu(gate=float32[:], value=float32[:], out=float32[:], TILE=1024)
@ct.kernel
def swiglu(gate, value, out, TILE: ct.Constant[int]):
    index = (ct.bid(0),)
    g = ct.load(gate, index, (TILE,), padding_mode=ct.PaddingMode.ZERO)
    v = ct.load(value, index, (TILE,), padding_mode=ct.PaddingMode.ZERO)
    ct.store(out, index, g / (1 + ct.exp(-g)) * v)
