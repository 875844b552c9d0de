import cuda.tile as ct
import torch

# tilec: chain = chain(x=float32[:], steps=int32).options(backward=True)
# tilec: direct = bumped(x=float32[:])
# tilec: late = late(x=float32[:], length=int32[1])


@ct.kernel
def bump(x, out):
    ct.store(out, ct.bid(0), ct.load(x, ct.bid(0), 64, padding_mode=ct.PaddingMode.ZERO) + 1)


def bumped(x, length=None):
    out = torch.empty_like(x) if length is None else x.new_empty(length)
    ct.launch(None, (ct.cdiv(out.shape[0], 64),), bump, (x, out))
    return out


def chain(x, steps):
    for _ in range(steps):
        x = bumped(bumped(bumped(x)))
    return bumped(x)


def late(x, length):
    """The size of one temporary is not known until the call is under way."""
    return bumped(bumped(bumped(x), length.item()), x.shape[0])
