"""Trains with generated gradients on several processes, and checks the weights against one.

cmake -S . -B build && cmake --build build
PYTHONPATH=build torchrun --nproc-per-node 2 --master-addr 127.0.0.1 train.py
"""

import copy
import os

import layers_torch
import torch
import torch.distributed as dist
from torch import Tensor, nn

STEPS = 100


class Dense(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(inputs, outputs) / inputs**0.5)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, x: Tensor) -> Tensor:
        return layers_torch.ops.dense(x, self.weight, self.bias)


def train(model: nn.Module, x: Tensor, y: Tensor) -> list[float]:
    optimizer = torch.optim.SGD(model.parameters(), lr=0.5, momentum=0.9)
    losses = []
    for _ in range(STEPS):
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(model(x), y)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def main() -> None:
    rank, ranks = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    on_gpus = torch.cuda.device_count() >= int(os.environ["LOCAL_WORLD_SIZE"])
    device = f"cuda:{os.environ['LOCAL_RANK']}" if on_gpus else "cpu"
    dist.init_process_group("nccl" if on_gpus else "gloo")

    torch.manual_seed(0)  # every rank makes the same model and data, and trains on its share
    alone = nn.Sequential(Dense(20, 48), Dense(48, 4)).to(device)
    shared = nn.parallel.DistributedDataParallel(copy.deepcopy(alone))
    x = torch.randn(100 * ranks, 20).to(device)
    y = torch.sin(x[:, :4]) / 2
    train(shared, x[rank::ranks], y[rank::ranks])
    losses = train(alone, x, y)

    torch.testing.assert_close(shared.module.state_dict(), alone.state_dict(), rtol=0, atol=1e-4)
    assert losses[-1] < losses[0] / 10
    if rank == 0:
        print(f"loss {losses[0]:.3f} to {losses[-1]:.3f}; {ranks} processes match one")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
