"""The memory that a host function needs at once, beside PyTorch's peak for the same Python.

    python bench/host_calls/memory.py

PyTorch's peak counts results, but not arguments. Its launches are skipped: they allocate nothing.
"""

import ctypes
import itertools
import os
import runpy
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import tilec
import torch
from tilec import build

HERE = Path(__file__).resolve().parent
ARRAYS = HERE.parents[1] / "tests/run/kernels/host_arrays.py"
LLM = HERE.parents[1] / "samples/llm/llm.py"
POINTER = ctypes.c_void_p
Allocate = ctypes.CFUNCTYPE(POINTER, POINTER, ctypes.c_size_t, ctypes.c_int32, POINTER)
Release = ctypes.CFUNCTYPE(None, POINTER, POINTER, ctypes.c_int32, POINTER)


class Allocator(ctypes.Structure):
    _fields_ = (("allocate", Allocate), ("release", Release), ("context", POINTER))


def pytorch_peak(function: Callable[..., Any], arguments: list[Any]) -> int:
    with (
        mock.patch("cuda.tile.launch", lambda *_: None),
        mock.patch("torch.cuda.current_stream"),
        torch.profiler.profile(profile_memory=True) as profile,
    ):
        function(*arguments)
    events = sorted(profile.profiler.kineto_results.events(), key=lambda event: event.start_ns())
    changes = (event.nbytes() for event in events if event.name() == "[memory]")
    return max(itertools.accumulate(changes, initial=0))


def our_needs(folder: Path, name: str, arguments: list[Any]) -> tuple[int, int, int]:
    """The number of allocations, their bytes, and the bytes of the results."""
    blocks: list[torch.Tensor] = []

    def allocate(context: Any, size: int, *_: Any) -> int:
        blocks.append(torch.empty(size, dtype=torch.uint8))
        return blocks[-1].data_ptr()

    allocator = Allocator(Allocate(allocate), Release(lambda *_: None))
    runtime = ctypes.CDLL(str(build.build_runtime(folder)))
    runtime.tilec_set_allocator(ctypes.byref(allocator))
    results = getattr(tilec.load(folder), name)(*arguments)
    runtime.tilec_set_allocator(None)
    arrays = filter(torch.is_tensor, results if isinstance(results, tuple) else [results])
    return len(blocks), sum(map(len, blocks)), sum(array.nbytes for array in arrays)


def compare(source: Path, signatures: dict[str, str], arguments: list[Any]) -> None:
    functions = runpy.run_path(str(source))
    with tempfile.TemporaryDirectory() as folder:
        options = [f"--sig={name} = {name}({types})" for name, types in signatures.items()]
        command = [os.environ.get("TILEC", "tilec"), source, "-o", folder, "--target", "cpu"]
        subprocess.run([*command, *options], check=True)
        for name in signatures:
            count, ours, results = our_needs(Path(folder), name, arguments)
            theirs = pytorch_peak(functions[name], arguments)
            print(f"{name:16} {count:11} {ours:12} {results:10} {theirs:15}", flush=True)


def compare_prefill(layers: int = 2, tokens: int = 128) -> None:
    """With SmolLM2's widths. More layers would use the same temporaries again."""
    llm = runpy.run_path(str(LLM))
    width, shared, hidden = 576, 192, 1536

    def zeros(*shape: int) -> torch.Tensor:
        return torch.zeros(shape, dtype=torch.bfloat16)

    def matrices(outputs: int, inputs: int) -> Any:
        shape = (layers, outputs // 64, inputs // 32, 64)
        return llm["Matrices"](zeros(*shape, 32).view(torch.uint8), zeros(*shape).half())

    attention = matrices(width + 2 * shared, width), matrices(width, width)
    mlp = matrices(2 * hidden, width), matrices(width, hidden)
    gains = zeros(2 * layers + 1, width)
    model = llm["Model"](matrices(49152, width), *attention, *mlp, gains, 49152, hidden, 1e-5, 1e5)
    cache = llm["Cache"](*zeros(2, layers, shared // 64, tokens, 64))
    line = LLM.with_suffix(".sig").read_text().splitlines()[1]
    signature = line.removeprefix("prefill = prefill(").removesuffix(")")
    compare(LLM, {"prefill": signature}, [model, cache, torch.zeros(tokens, dtype=torch.int32)])


def main() -> None:
    os.environ.setdefault("TILEC_CXXFLAGS", "-O0")
    print(f"{'function':16} allocations  temporaries    results  PyTorch's peak")
    compare(HERE / "functions.py", {"thrice": "float32[:], float32[:]"}, [*torch.rand(2, 1 << 18)])
    compare_prefill()
    names = [name for name, value in runpy.run_path(str(ARRAYS)).items() if callable(value)]
    compare(ARRAYS, dict.fromkeys(names, "*[float32[:, :]] * 2"), [*torch.rand(2, 512, 512)])


if __name__ == "__main__":
    main()
