"""Runs train_demo, repeats its training with PyTorch's autograd and Adam, and compares the losses.

Usage: python follow.py PATH/TO/train_demo
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

LETTERS, CONTEXT, WIDTH, HEADS, LAYERS = 128, 64, 64, 2, 2
TOLERANCE = 1e-3


def loss(weights: torch.Tensor, letters: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    def take(count: int) -> torch.Tensor:
        nonlocal weights
        part, weights = weights[:count], weights[count:]
        return part

    def norm(x: torch.Tensor) -> torch.Tensor:
        return functional.rms_norm(x, (WIDTH,), 1 + take(WIDTH), 1e-5)

    def project(x: torch.Tensor, outputs: int) -> torch.Tensor:
        return x @ take(x.shape[-1] * outputs).view(-1, outputs) + take(outputs)

    x = take(LETTERS * WIDTH).view(-1, WIDTH)[letters] + take(CONTEXT * WIDTH).view(-1, WIDTH)
    for _ in range(LAYERS):
        q, k, v = project(norm(x), 3 * WIDTH).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + project(mixed.transpose(1, 2).flatten(2), WIDTH)
        x = x + project(functional.silu(project(norm(x), 4 * WIDTH)), WIDTH)
    return functional.cross_entropy(project(norm(x), LETTERS).flatten(0, 1), targets.flatten())


def main() -> None:
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        demo = Path(sys.argv[1]).resolve()
        printed = subprocess.check_output([demo], cwd=folder, text=True)
        weights = torch.from_numpy(np.fromfile(f"{folder}/weights.bin", np.float32))
        letters = torch.from_numpy(np.fromfile(f"{folder}/letters.bin", np.int32)).long()
    ours = [float(line.split()[-1]) for line in printed.splitlines()]
    adam = torch.optim.Adam([weights.requires_grad_()], lr=0.003, betas=(0.9, 0.99), eps=1e-6)
    worst = 0.0
    print("step     tilec   PyTorch")
    for step, batch in enumerate(letters.view(2, len(ours), -1, CONTEXT).unbind(1), 1):
        adam.zero_grad()
        theirs = loss(weights, *batch)
        theirs.backward()
        adam.step()
        worst = max(abs(ours[step - 1] - theirs.item()), worst)
        if step == 1 or step % 25 == 0:
            print(f"{step:4}{ours[step - 1]:10.5f}{theirs.item():10.5f}")
    print(f"the largest difference in {len(ours)} steps is {worst:.1e}")
    sys.exit(0 if worst < TOLERANCE else 1)


if __name__ == "__main__":
    main()
