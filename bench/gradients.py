"""Times generated backward entries beside PyTorch's autograd, after checking that they agree.

Usage: python bench/gradients.py [--device cuda|cpu] [WORKLOAD ...]

Both sides start from a finished forward pass and end with fresh gradients, so tilec's time includes
zeroing them. The entries keep their output gradients, as PyTorch does.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch.nn import functional

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "python"))

import tilec  # noqa: E402


@dataclass
class Workload:
    source: str
    entry: str
    grid: tuple[int, ...]
    shapes: list[tuple[int, ...]]
    dtype: torch.dtype
    reference: Callable[..., torch.Tensor]
    scalars: tuple[float, ...] = ()


def workloads(on_gpu: bool) -> dict[str, Workload]:
    rows, side, heads, length = (16384, 4096, 32, 2048) if on_gpu else (1024, 1024, 2, 1024)
    matrix = (rows, 4096)
    return {
        "softmax": Workload(
            "samples/softmax/softmax.py", "rows", (rows,), [matrix], torch.float32,
            lambda x: x.softmax(1),
        ),
        "layer_norm": Workload(
            "bench/layer_norm.py", "layer_norm", (rows // 16,), [matrix, (4096,), (4096,)],
            torch.float32, lambda x, w, b: functional.layer_norm(x, (4096,), w, b),
        ),
        "matmul": Workload(
            "samples/matmul/matmul.py", "f16" if on_gpu else "f32",
            (side // 128, side // (256 if on_gpu else 128)), [(side, side)] * 2,
            torch.float16 if on_gpu else torch.float32, torch.matmul,
        ),
        "attention": Workload(
            "samples/attention/attention.py", "full", (length // 128, heads),
            [(heads, length, 128)] * 3, torch.float16,
            lambda *qkv: functional.scaled_dot_product_attention(*(t[None] for t in qkv))[0],
            (128**-0.5,),
        ),
    }  # fmt: skip


def milliseconds(launch: Callable[[], object], device: str) -> float:
    """One sample: the mean of a few launches, once the device has finished them."""
    count = 5 if device == "cuda" else 1
    finish = torch.cuda.synchronize if device == "cuda" else lambda: None
    finish()
    start = time.perf_counter()
    for _ in range(count):
        launch()
    finish()
    return (time.perf_counter() - start) * 1e3 / count


def medians(launches: list[Callable[[], object]], device: str) -> list[float]:
    rounds = [[milliseconds(launch, device) for launch in launches] for _ in range(7)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def build(source: str, device: str, folder: str) -> tilec.Library:
    compiler = os.environ.get("TILEC", ROOT / "build/bin/tilec")
    options = ["--backward", "--keep-output-grads", "--target", device, "-o", folder]
    subprocess.run([compiler, ROOT / source, *options], check=True)
    return tilec.load(folder)


def measure(name: str, work: Workload, library: tilec.Library, device: str) -> None:
    inputs = [torch.randn(shape, dtype=work.dtype, device=device) for shape in work.shapes]
    leaves = [tensor.clone().requires_grad_() for tensor in inputs]
    result = work.reference(*leaves)
    seed, out = torch.randn_like(result), torch.empty_like(result)
    gradients = [torch.empty_like(tensor) for tensor in inputs]
    arguments = [*inputs, out, *work.scalars]

    def forward() -> None:
        library.entries[work.entry](work.grid, *arguments)

    def ours() -> None:
        for gradient in gradients:
            gradient.zero_()
        library.entries[f"{work.entry}_backward"](work.grid, *arguments, *gradients, seed)

    def theirs() -> tuple[torch.Tensor, ...]:
        return torch.autograd.grad(result, leaves, seed, retain_graph=True)

    forward()
    ours()
    error = max(
        float((found - right).float().norm() / right.float().norm())
        for found, right in zip(gradients, theirs(), strict=True)
    )
    if not error < (5e-3 if work.dtype == torch.float16 else 1e-5):
        raise SystemExit(f"{name}: the gradients differ from PyTorch's by {error:.1e}")
    ahead, back, peer = medians([forward, ours, theirs], device)
    print(f"{name:<12}{ahead:10.3f}{back:10.3f}{peer:10.3f}{peer / back:8.2f}{error:10.1e}")


def measure_orbits(library: tilec.Library, device: str) -> None:
    """A long loop has no peer in PyTorch: its backward is set beside its own forward."""
    count, steps, dt = 1 << (18 if device == "cuda" else 13), 1000, 1e-3
    start, seed = torch.randn(2, count, 3, device=device)
    end, gradient = torch.zeros(2, count, 3, device=device)

    def forward() -> None:
        library.orbit(count, start, end, dt, steps)

    def backward() -> None:
        library.orbit_backward(count, start, end, dt, steps, gradient.zero_(), seed)

    backward()
    first = start[:64].double().requires_grad_()
    position, velocity = first, torch.zeros_like(first)
    for _ in range(steps):
        velocity = velocity - dt * position * (position.square().sum(1, keepdim=True) + 1) ** -1.5
        position = position + dt * velocity
    (right,) = torch.autograd.grad(position, first, seed[:64].double())
    torch.testing.assert_close(gradient[:64].double(), right, atol=1e-3, rtol=1e-3)
    ahead, back = medians([forward, backward], device)
    print(f"{'orbits':<12}{ahead:10.3f}{back:10.3f}  ({back / ahead:.1f} times its forward)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("workloads", nargs="*")
    options = parser.parse_args()
    torch.manual_seed(0)
    print(f"{'ms':<12}{'forward':>10}{'backward':>10}{'PyTorch':>10}{'speed':>8}{'error':>10}")
    for name, work in workloads(options.device == "cuda").items():
        if options.workloads and name not in options.workloads:
            continue
        with tempfile.TemporaryDirectory() as folder:
            measure(name, work, build(work.source, options.device, folder), options.device)
    if not options.workloads or "orbits" in options.workloads:
        with tempfile.TemporaryDirectory() as folder:
            measure_orbits(build("bench/orbits.py", options.device, folder), options.device)


if __name__ == "__main__":
    main()
