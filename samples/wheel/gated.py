"""out = silu(gate) * value, as its author would write it for PyTorch."""

import cuda.tile as ct
import torch

TILE = 1024


@ct.kernel
def swiglu_tiles(gate, value, out):
    g = ct.load(gate, ct.bid(0), TILE, padding_mode=ct.PaddingMode.ZERO)
    v = ct.load(value, ct.bid(0), TILE, padding_mode=ct.PaddingMode.ZERO)
    ct.store(out, ct.bid(0), g / (1 + ct.exp(-g)) * v)


# tilec: swiglu = swiglu(gate=float32[:], value=float32[:])
def swiglu(gate, value):
    out = torch.empty_like(gate)
    grid = (ct.cdiv(gate.shape[0], TILE),)
    ct.launch(torch.cuda.current_stream(), grid, swiglu_tiles, (gate, value, out))
    return out
