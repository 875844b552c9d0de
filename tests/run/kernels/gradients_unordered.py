"""Gradients that cannot be deterministic. Each error names the marked line."""

import cuda.tile as ct
import torch
import warp as wp

Line = wp.array(dtype=float)

# tilec: repeats = repeats(float32[:], float32[:])
# tilec: squared_sum = squared_sum(float32[:])
# tilec: plain_sum = plain_sum(float32[:])


@wp.kernel
def neighbours(x: Line, out: Line):
    out[wp.tid()] = x[wp.tid() // 2]  # refused: it is summed with atomics


@ct.kernel
def repeats(x, out):
    ct.store(out, ct.bid(0), ct.load(x, ct.bid(0) + ct.bid(1), 8))  # refused: store each of these


@ct.kernel
def add_up(x, total):
    ct.atomic_add(total, 0, ct.sum(ct.load(x, ct.bid(0), 8)))  # refused: depends on this atomic sum


def plain_sum(x):
    """Its gradient does not need the sum."""
    total = x.new_zeros(1)
    ct.launch(torch.cuda.current_stream(), (x.shape[0] // 8,), add_up, (x, total))
    return total


def squared_sum(x):
    return torch.exp(plain_sum(x))
