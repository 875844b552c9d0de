"""Records cuTile launches among PyTorch's allocations, copies and fills."""

import cuda.tile as ct
import numpy as np
import pytest
import tilec
import torch


@ct.kernel
def blend(out, pair, gain, TILE: ct.Constant[int]):
    a, b = ct.load(pair[0], ct.bid(0), TILE), ct.load(pair[1], ct.bid(0), TILE)
    ct.store(out, ct.bid(0), a * gain + b)


x, bias = torch.arange(16.0).reshape(2, 8), torch.linspace(0, 1, 8)
total = np.zeros(8, np.float32)


def step():
    scratch = torch.full((8,), 2.0)
    scratch[3] = -1
    ct.launch(0, (2,), blend, (x[1], (scratch, bias), 0.5, 4))
    ct.launch(0, (2,), blend, (total, (x[1].clone(), x[0]), 3.0, 4))
    x[0].copy_(x[1])


with tilec.recording("layer", "step", x=x, total=total):
    step()
step()
np.savez("expected", x=x, total=total)

for action, reason in [(lambda: x * 2, "not `mul`"), (x[0, 0].item, "reads"), (x.tolist, "reads")]:
    with pytest.raises(tilec.RecordingError, match=reason), tilec.recording("layer", "step", x=x):
        action()
