"""The forward kernels whose generated gradients are timed, each with the same work in PyTorch."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

KERNELS = Path(__file__).parent / "kernels"
ATTENTION = Path(__file__).parents[2] / "samples/attention/attention.py"
F16, BF16 = torch.float16, torch.bfloat16
ROWS, WIDTH = 16384, 4096
Grids = dict[str, tuple[int, ...]]


@dataclass
class Case:
    """The kernel takes the inputs, the output and the scalars. `grids` has its configurations."""

    source: Path
    kernel: str
    differentiated: str  # the names of the inputs that have gradients
    inputs: list[Tensor]
    grids: Grids
    peer: str
    forward: Callable[..., Tensor]
    scalars: list[Any] = field(default_factory=list)


def normal(*shape: int, dtype: torch.dtype = BF16, scale: float = 1.0) -> Tensor:
    return (torch.randn(*shape, device="cuda") * scale).to(dtype)


def product(kernel: str, forward: Callable[..., Tensor], *more: int, n: int = 4096) -> Case:
    inputs = [normal(n, n, scale=n**-0.5), normal(n, n), *map(normal, more)]
    grids: Grids = {"TM=128, TN=256, TK=64": (n // 128, n // 256)}
    return Case(
        KERNELS / "products.py",
        kernel,
        "A B" + " bias" * len(more),
        inputs,
        grids,
        "PyTorch",
        forward,
    )


def attention(width: int, causal: bool, heads: int = 64, length: int = 4096) -> Case:
    def forward(*inputs: Tensor) -> Tensor:
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            batch = (array.unsqueeze(0) for array in inputs)
            return functional.scaled_dot_product_attention(*batch, is_causal=causal).squeeze(0)

    inputs = [normal(heads, length, width, dtype=F16) for _ in "qkv"]
    grids: Grids = {
        f"CAUSAL={causal}, D={width}, TM={m}, TN={n}": (length // m, heads)
        for m, n in [(128, 128), (128, 64)]
    }
    return Case(ATTENTION, "attend", "Q K V", inputs, grids, "cuDNN", forward, [width**-0.5])


def rowwise(kernel: str, forward: Callable[..., Tensor], weights: int) -> Case:
    inputs = [normal(ROWS, WIDTH), *(normal(WIDTH) for _ in range(weights))]
    grids: Grids = {f"WIDTH={WIDTH}, GATHER=False": (ROWS,)}
    names = " ".join(["x", "weight", "bias"][: len(inputs)])
    return Case(KERNELS / "streaming.py", kernel, names, inputs, grids, "torch.compile", forward)


def swiglu() -> Case:
    def forward(gate: Tensor, up: Tensor) -> Tensor:
        return functional.silu(gate) * up

    inputs = [normal(ROWS, WIDTH) for _ in range(2)]
    grids: Grids = {f"WIDTH={tile}": (WIDTH // tile, ROWS) for tile in (1024, 4096)}
    return Case(
        KERNELS / "training.py", "swiglu", "gate up", inputs, grids, "torch.compile", forward
    )


def cross_entropy(rows: int = 4096, classes: int = 32768) -> Case:
    def forward(logits: Tensor, labels: Tensor) -> Tensor:
        return functional.cross_entropy(logits.float(), labels, reduction="none")

    inputs = [normal(rows, classes), torch.randint(classes, (rows,), device="cuda")]
    grids: Grids = {f"WIDTH={tile}": (rows,) for tile in (4096, 16384)}
    return Case(
        KERNELS / "training.py", "cross_entropy", "logits", inputs, grids, "torch.compile", forward
    )


CASES: dict[str, Callable[[], Case]] = {
    "matmul": partial(product, "matmul", torch.matmul),
    "linear_relu": partial(product, "linear_relu", lambda a, b, c: c.addmm(a, b).relu(), 4096),
    **{
        f"attention_{width}{'_causal' * causal}": partial(attention, width, causal)
        for width in (64, 128)
        for causal in (False, True)
    },
    # the size at which versus.py times tilegym's own backward kernels
    "attention_short": partial(attention, 128, True, 32, 2048),
    "layer_norm": partial(
        rowwise, "layer_norm", lambda x, w, b: functional.layer_norm(x, (WIDTH,), w, b), 2
    ),
    "rms_norm": partial(
        rowwise, "rms_norm", lambda x, w: functional.rms_norm(x, (WIDTH,), w, 1e-5), 1
    ),
    "softmax": partial(rowwise, "softmax", lambda x: x.softmax(1), 0),
    "swiglu": swiglu,
    "cross_entropy": cross_entropy,
}
