"""Times generated gradients on one CPU thread beside OpenBLAS, PyTorch and Warp's tape.

    python bench/cpu_gradients.py [WORD ...]

runs the rows whose names hold one of the words, or all. Each result is checked first. The two sides
then take turns, and each keeps its least processor time. tilec's includes zeroing the gradients,
and its entries keep their output gradients, as PyTorch does.
"""

import functools
import importlib
import itertools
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
    """Both sides simulate and then differentiate. Warp's arrays and tape are made once."""
    wp = importlib.import_module("warp")
    wp.config.log_level = wp.LOG_WARNING
    kernels = importlib.import_module("cloth")
    place = np.arange(side * side, dtype=np.int32).reshape(side, side)
    pairs = [(place[1:], place[:-1]), (place[:, 1:], place[:, :-1])]
    pairs += [(place[1:, 1:], place[:-1, :-1]), (place[1:, :-1], place[:-1, 1:])]
    ends = np.concatenate([np.stack(pair, -1).reshape(-1, 2) for pair in pairs])
    flat = np.stack([place // side, 0 * place, place % side], -1).reshape(-1, 3).astype(np.float32)
    rest = np.linalg.norm(flat[ends[:, 0]] - flat[ends[:, 1]], axis=1)
    x, v, seed = flat + 0.02 * normal(side * side, 3), 0 * flat, normal(side * side, 3)
    library = cpu.library("bench/cloth.py", "--backward", "--keep-output-grads")

    def ours(*gradients: Any) -> None:
        end = library.simulate(x, v, ends, rest, steps)
        library.simulate_backward(x, v, ends, rest, steps, end, *gradients, None, seed)

    def vectors(values: Any) -> Any:
        return wp.array(values, wp.vec3, device="cpu", requires_grad=True)

    states = [[vectors(x), vectors(v), vectors(v)] for _ in range(steps + 1)]
    springs = [wp.array(ends, device="cpu"), wp.array(rest, device="cpu")]
    given = wp.array(seed, wp.vec3, device="cpu")

    def theirs() -> list[Any]:
        with wp.Tape() as tape:
            for now, then in itertools.pairwise(states):
                now[2].zero_()
                wp.launch(kernels.pull, len(rest), [*now[:2], *springs], now[2:], device="cpu")
                wp.launch(kernels.move, len(x), now, then[:2], device="cpu")
        tape.backward(grads={states[-1][0]: given})
        found = [array.grad.numpy().copy() for array in states[0][:2]]
        tape.zero()
        return found

    return checked(ours, [x, v], theirs)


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
    cpu.main(cases, sys.argv[1:])
