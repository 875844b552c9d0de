"""Times generated gradients on one CPU thread beside OpenBLAS, PyTorch and Warp's tape.

    python bench/cpu_gradients.py [WORD ...]

runs the rows whose names hold one of the words, or all. Each result is checked first. The two sides
then take turns, and each keeps its least processor time. tilec's includes zeroing the gradients,
and its entries keep their output gradients, as PyTorch does.
"""

import functools
import importlib
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

os.environ.pop("OPENBLAS_CORETYPE", None)

import cpu
import numpy as np
from cpu import Pair, normal
from numpy.testing import assert_allclose


def backward(source: str, signature: str, options: str) -> Any:
    line = f"timed = {signature}.options(backward=True, {options})"
    return cpu.library(source, "--keep-output-grads", "--sig", line).timed_backward


def checked(run: Callable[..., object], inputs: list[Any], peer: Callable[[], Any]) -> Pair:
    """`run` takes a gradient for each input, and `peer` gives them."""
    gradients = [np.empty_like(array) for array in inputs]

    def ours() -> None:
        for gradient in gradients:
            gradient.fill(0)
        run(*gradients)

    ours()
    for found, expected in zip(gradients, map(np.asarray, peer()), strict=True):
        assert_allclose(found, expected.reshape(found.shape), atol=1e-4 * abs(expected).max())
    return ours, peer


def matmul(tile: tuple[int, int, int], options: str, n: int = 2048) -> Pair:
    entry = backward("samples/matmul/matmul.py", f"matmul(*[float32[:, :]] * 3, *{tile})", options)
    a, b, c, seed, grad_a, grad_b = (normal(n, n) for _ in range(6))
    return checked(
        lambda *gradients: entry((n // tile[0], n // tile[1]), a, b, c, *gradients, seed),
        [a, b],
        lambda: (np.matmul(seed, b.T, out=grad_a), np.matmul(a.T, seed, out=grad_b)),
    )


def autograd(function: Callable[..., Any], inputs: list[Any], seed: Any) -> Callable[[], Any]:
    torch = importlib.import_module("torch")
    leaves = [torch.tensor(array, requires_grad=True) for array in inputs]
    result, given = function(torch.nn.functional, *leaves), torch.tensor(seed)
    return lambda: torch.autograd.grad(result, leaves, given, retain_graph=True)


def attention(causal: bool, options: str) -> Pair:
    signature = f"attend(*[float32[:, :, 128]] * 4, scale=float32, CAUSAL={causal})"
    entry = backward("samples/attention/attention.py", signature, options)
    *inputs, out, seed = (normal(4, 2048, 128) for _ in range(5))

    def attend(functional: Any, *qkv: Any) -> Any:
        return functional.scaled_dot_product_attention(*(x[None] for x in qkv), is_causal=causal)[0]

    return checked(
        lambda *gradients: entry((2048 // 128, 4), *inputs, out, 128**-0.5, *gradients, seed),
        inputs,
        autograd(attend, inputs, seed),
    )


def layer_norm(options: str) -> Pair:
    signature = "layer_norm(float32[:, :], *[float32[:]] * 2, float32[:, :], 4096, 1)"
    entry = backward("bench/layer_norm.py", signature, options)
    x, out, seed = (normal(1024, 4096) for _ in range(3))
    inputs = [x, normal(4096), normal(4096)]
    return checked(
        lambda *gradients: entry(len(x), *inputs, out, *gradients, seed),
        inputs,
        autograd(
            lambda functional, x, *rest: functional.layer_norm(x, (4096,), *rest), inputs, seed
        ),
    )


def cloth(side: int = 64, steps: int = 1000) -> Pair:
    wp = importlib.import_module("warp")
    wp.config.log_level = wp.LOG_WARNING
    wp.set_device("cpu")
    sides = importlib.import_module("cloth_gradient")
    ours = sides.ByEntry(cpu.library("bench/cloth.py", *sides.OPTIONS), side, steps)
    theirs = sides.ByTape(side, steps)
    ours.run()
    theirs.run()
    found, expected = (np.array([x.numpy() for x in each.gradients]) for each in (ours, theirs))
    assert_allclose(found, expected, atol=1e-4 * abs(expected).max())
    return ours.run, theirs.run


def cases() -> Iterator[tuple[str, str, Callable[[], Pair]]]:
    case = functools.partial
    kinds = [
        ("", ""),
        (", deterministic", "deterministic=True"),
        (", one launch", "one_launch=True"),
    ]
    for suffix, options in kinds:
        yield f"matmul sample{suffix}", "OpenBLAS", case(matmul, (128, 128, 32), options)
    yield "matmul, large tiles", "OpenBLAS", case(matmul, (256, 256, 128), "")
    yield "attention, causal", "PyTorch", case(attention, True, "")
    for suffix, options in kinds[:2]:
        yield f"attention, full{suffix}", "PyTorch", case(attention, False, options)
    for suffix, options in kinds:
        yield f"layer norm{suffix}", "PyTorch", case(layer_norm, options)
    yield "cloth", "Warp", cloth


if __name__ == "__main__":
    os.environ["TILEC_NUM_THREADS"] = "1"  # an executor in Python would slow each small launch
    cpu.main(cases, sys.argv[1:])
