"""Host functions whose kernels do next to nothing, so that the host's time is all that shows."""

import cuda.tile as ct
import torch

TILE = 64

# tilec: add = add(float32[:], float32[:], float32[:])
# tilec: once = once(x=float32[:], y=float32[:])
# tilec: thrice = thrice(x=float32[:], y=float32[:])


@ct.kernel
def add(x, y, out):
    ct.store(out, ct.bid(0), ct.load(x, ct.bid(0), TILE) + ct.load(y, ct.bid(0), TILE))


def once(x, y):
    assert x.shape == y.shape
    out = torch.empty_like(x)
    ct.launch(torch.cuda.current_stream(), (ct.cdiv(x.shape[0], TILE),), add, (x, y, out))
    return out


def thrice(x, y):
    return once(once(once(x, y), y), y)
