"""A kernel and its gradient as a PyTorch autograd function.

tilec swiglu.py -o build --backward
python main.py build
"""

import sys
from typing import Any

import tilec
import torch

kernels = tilec.load(sys.argv[1])


def launch(entry: Any, *tensors: torch.Tensor) -> None:
    first = tensors[0]
    blocks = -(-len(first) // kernels.swiglu.constants["TILE"])
    stream = torch.cuda.current_stream(first.device).cuda_stream if first.is_cuda else 0
    entry(blocks, *(tensor.detach() for tensor in tensors), stream=stream)


class SwiGlu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, gate: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
        out = torch.empty_like(gate)
        launch(kernels.swiglu, gate, value, out)
        ctx.save_for_backward(gate, value, out)
        return out

    @staticmethod
    def backward(ctx: Any, grad_out: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        gate, value, out = ctx.saved_tensors
        grads = torch.zeros_like(gate), torch.zeros_like(value)
        # The entry adds to the inputs' gradients and zeroes the output's, so it gets a copy.
        launch(kernels.swiglu_backward, gate, value, out, *grads, grad_out.clone())
        return grads


def main() -> None:
    use_gpu = torch.cuda.is_available() and "cuda" in kernels.manifest["targets"]
    device = "cuda" if use_gpu else "cpu"
    gate, value = (torch.randn(5000, device=device, requires_grad=True) for _ in range(2))
    weights = torch.randn(5000, device=device)
    ours, theirs = (
        (out, torch.autograd.grad(out, (gate, value), weights))
        for out in (SwiGlu.apply(gate, value), torch.nn.functional.silu(gate) * value)
    )
    torch.testing.assert_close(ours, theirs)
    print(f"{device}: the values and the gradients match PyTorch's")


if __name__ == "__main__":
    main()
