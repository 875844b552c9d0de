"""Times generated CPU code beside OpenBLAS, NumPy, PyTorch and Warp, after checking each result.

    python bench/cpu.py [WORD ...]

runs the rows whose names hold one of the words, or all. The two sides of a row take turns, and
each keeps its best time. Both have one thread, unless the row says otherwise.
"""

import ctypes
import functools
import importlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", TILEC_NUM_THREADS="2")
os.environ.pop("OPENBLAS_CORETYPE", None)

import numpy as np
import tilec
from numpy.testing import assert_allclose
from tilec.build import build_runtime

ROOT = Path(__file__).resolve().parents[1]
TILEC = os.environ.get("TILEC", "tilec")
TILES = "bench/cpu_kernels/tiles.py"
LANES = "bench/cpu_kernels/lanes.py"
NARROW = "bench/cpu_kernels/narrow.py"
OUTPUT = tempfile.TemporaryDirectory()
RNG = np.random.default_rng(0)

Run = Callable[[], object]
Pair = tuple[Run, Run]


@functools.cache
def generate(source: str, *options: str) -> Path:
    folder = Path(tempfile.mkdtemp(dir=OUTPUT.name))
    command = [TILEC, str(ROOT / source), "-o", str(folder), "--target", "cpu", *options]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(done.stderr)
    return folder


def library(source: str, *options: str) -> tilec.Library:
    return tilec.load(generate(source, *options))


@contextmanager
def one_thread() -> Iterator[None]:
    """Puts an executor that only calls the work in place of the thread pool."""
    runtime = ctypes.CDLL(str(build_runtime(generate("samples/vector_add/vector_add.py"))))
    address = ctypes.c_void_p
    signature = ctypes.CFUNCTYPE(None, address, ctypes.CFUNCTYPE(None, address), address, address)
    executor = signature(lambda _context, work, job, _most: work(job))
    runtime.tilec_set_executor(executor, None)
    try:
        yield
    finally:
        runtime.tilec_set_executor(None, None)


def best_times(pair: Pair, clock: Callable[[], float], seconds: float = 8) -> list[float]:
    best = [float("inf")] * 2
    end, rounds = time.perf_counter() + seconds, 0
    while (rounds := rounds + 1) <= 3 or time.perf_counter() < end:
        for side, run in enumerate(pair):
            start = clock()
            run()
            best[side] = min(best[side], clock() - start)
    return best


def normal(*shape: int, dtype: Any = np.float32) -> Any:
    return RNG.standard_normal(shape).astype(dtype)


def checked(ours: Run, peer: Run, found: Any, tolerance: float = 1e-5) -> Pair:
    """`ours` fills `found`, and `peer` gives the same."""
    ours()
    expected = np.asarray(peer())
    assert_allclose(found, expected.reshape(found.shape), atol=tolerance * abs(expected).max())
    return ours, peer


def linear(source: str, name: str, n: int = 2048, dtype: Any = np.float32) -> Pair:
    """OpenBLAS is spared the bias and the ReLU."""
    a, b, c, d = (normal(n, n, dtype=dtype) for _ in range(4))
    bias, entry = normal(n, dtype=dtype), library(source).entries[name]
    ours = functools.partial(entry, [-(-n // 256)] * 2, a, b, c, bias)
    peer = functools.partial(np.matmul, a, b.T if name.endswith("nt") else b, out=d)
    checked(ours, lambda: np.maximum(peer() + bias, 0), c)
    return ours, peer


def sample_matmul(tile: tuple[int, int, int]) -> Pair:
    a, b, c, d = (normal(2048, 2048) for _ in range(4))
    signature = f"f = matmul(*[float32[:, :]] * 3, *{tile})"
    entry = library("samples/matmul/matmul.py", "--sig", signature).f
    grid = (2048 // tile[0], 2048 // tile[1])
    return checked(lambda: entry(grid, a, b, c), lambda: np.matmul(a, b, out=d), c)


def narrow_product(dtype: str, transposed: bool, tile: tuple[int, int, int], n: int = 2048) -> Pair:
    torch = importlib.import_module("torch")
    result = "int32" if dtype == "int8" else dtype
    a, b = (torch.tensor(30 * normal(n, n)).to(getattr(torch, dtype)) for _ in range(2))
    c, d = (torch.empty((n, n), dtype=getattr(torch, result)) for _ in range(2))
    signature = f"f = product(*[{dtype}[:, :]] * 2, {result}[:, :], *{tile}, {transposed})"
    entry = library(NARROW, "--sig", signature).f
    ours = functools.partial(entry, (n // tile[0], n // tile[1]), a, b, c)
    multiply = torch._int_mm if dtype == "int8" else torch.mm
    peer = functools.partial(multiply, a, b.T if transposed else b, out=d)
    ours()
    tolerance = 0 if dtype == "int8" else 2**-7
    assert_allclose(c.double(), peer().double(), atol=tolerance * d.abs().max().item())
    return ours, peer


def few_rows(form: str, m: int, tile: tuple[int, int] = (64, 256), k: int = 4096) -> Pair:
    """The weights have 64 MiB, and a row for each output. The peer only reads them, and scales."""
    torch = importlib.import_module("torch")
    bits = {"float32": 32, "bfloat16": 16, "int8": 8, "scaled int8": 8, "scaled int4": 4}[form]
    n = (8 << 26) // bits // k
    x, weights = torch.randint(-8, 8, (m, k)), torch.randint(-8, 8, (n, k), dtype=torch.int8)
    if form.startswith("scaled"):
        scales = torch.randint(1, 4, (n, k // 32)).half()
        nibbles = (weights + 8).to(torch.uint8)
        stored = [weights if bits == 8 else nibbles[:, ::2] | nibbles[:, 1::2] << 4, scales]
        arguments = [x.float(), *stored, torch.empty(m, n)]
        weights = weights * scales.to(torch.int8).repeat_interleave(32, 1)
    else:
        stored = [weights.to(getattr(torch, form))]
        out = torch.empty(m, n, dtype=torch.int32 if form == "int8" else torch.float32)
        arguments = [x.to(stored[0].dtype), *stored, out]
    types = ", ".join(f"{str(array.dtype).removeprefix('torch.')}[:, :]" for array in arguments)
    call = "quantized({}, {}, *{})" if form.startswith("scaled") else "product({}, {}, *{}, True)"
    entry = library(NARROW, "--sig", "f = " + call.format(types, m, tile)).f
    ours = functools.partial(entry, (1, n // tile[0]), *arguments)
    ours()
    assert torch.equal(arguments[-1].float(), x.float() @ weights.float().T)
    words = [array.view(torch.int64).numpy().ravel() for array in stored]
    return ours, lambda: [array.max() for array in words]


def rows(name: str) -> Pair:
    """PyTorch makes the arrays, aligned as it likes them. Its outputs reuse freed pages."""
    torch = importlib.import_module("torch")
    tx, result, spare = (torch.tensor(normal(1024, 4096)) for _ in range(3))
    tw, tb = (torch.tensor(normal(4096)) for _ in range(2))
    x, out, weight, bias = (tensor.numpy() for tensor in (tx, spare, tw, tb))
    peers: dict[str, Run] = {
        "softmax": lambda: torch.softmax(tx, 1, out=result),
        "layer_norm": lambda: torch.nn.functional.layer_norm(tx, (4096,), tw, tb, 1e-5),
        "rms_norm": lambda: torch.nn.functional.rms_norm(tx, (4096,), tw, 1e-5),
    }
    entry = library(TILES).entries[name]
    peer = peers[name.removesuffix("_gather")]
    return checked(lambda: entry(len(x), x, weight, bias, out), peer, out)


def attention() -> Pair:
    torch = importlib.import_module("torch")
    signature = "f32 = attend(*[float32[:, :, 128]] * 4, scale=float32, CAUSAL=False)"
    entry = library("samples/attention/attention.py", "--sig", signature).f32
    q, k, v, out = (normal(4, 2048, 128) for _ in range(4))
    tensors = [torch.from_numpy(array)[None] for array in (q, k, v)]
    return checked(
        lambda: entry((2048 // entry.constants["TM"], 4), q, k, v, out, 128**-0.5),
        lambda: torch.nn.functional.scaled_dot_product_attention(*tensors),
        out,
    )


def vector_add() -> Pair:
    x, y, out, other = (normal(2**24) for _ in range(4))
    entry = library("samples/vector_add/vector_add.py").add
    grid = len(x) // entry.constants["TILE"]
    return checked(lambda: entry(grid, x, y, out), lambda: np.add(x, y, out=other), out)


def under_warp(name: str, grid: tuple[int, ...], *arguments: Any, backward: bool = False) -> Pair:
    """Each side has its own copy of the arguments. Going backward, so it has of the gradients."""
    wp = importlib.import_module("warp")
    wp.config.log_level = wp.LOG_WARNING
    kernel = getattr(importlib.import_module("cpu_kernels.lanes"), name)
    gradients = [normal(*array.shape) for array in arguments if backward]
    kinds = [parameter.type for parameter in kernel.adj.args] * 2
    ours = [*arguments, *gradients]
    theirs = [
        wp.array(value, kind.dtype, device="cpu") if isinstance(value, np.ndarray) else value
        for value, kind in zip(ours, kinds, strict=False)
    ]
    count = len(arguments)
    options = {"adj_inputs": theirs[count:], "adjoint": backward, "device": "cpu"}
    entry = library(LANES).entries[name + "_backward" * backward]
    pair = (lambda: entry(grid, *ours), lambda: wp.launch(kernel, grid, theirs[:count], **options))
    for run in pair:
        run()
    for found, expected in zip(ours, theirs, strict=True):
        if isinstance(found, np.ndarray):
            assert_allclose(found, expected.numpy(), atol=1e-4 * abs(found).max())
    return pair


def n_body(n: int = 4096) -> Pair:
    return under_warp("attract", (n,), normal(n, 3), abs(normal(n)), normal(n, 3))


def particles(n: int = 2**18) -> Pair:
    state = (normal(n, 3), normal(n, 3), normal(n, 4) / 2, normal(n, 3))
    return under_warp("step_particles", (n,), *state, 0.002, 4)


def stencil(n: int = 2048) -> Pair:
    return under_warp("diffuse", (n, n), normal(n, n), normal(n, n), 0.1)


def tile_gemm(backward: bool, n: int = 1024) -> Pair:
    arrays = [normal(n, n) for _ in range(3)]
    return under_warp("gemm", (n // 64,) * 2, *arrays, backward=backward)


def two_threads() -> Pair:
    ours, _ = linear(TILES, "linear")
    return ours, one_thread()(ours)


def cases() -> Iterator[tuple[str, str, Callable[[], Pair]]]:
    case = functools.partial
    for side in [128, 64]:
        name = f"matmul sample 2048, {side} x {side}"
        yield name, "OpenBLAS", case(sample_matmul, (side, side, 32))
    for dialect, source in [("cuTile", TILES), ("Warp", LANES)]:
        yield f"linear 2048, {dialect}", "OpenBLAS", case(linear, source, "linear")
        yield f"linear 2048, {dialect}, B^T", "OpenBLAS", case(linear, source, "linear_nt")
    yield "linear 2048, float64", "OpenBLAS", case(linear, TILES, "linear_f64", dtype=np.float64)
    yield "linear 1999, ragged", "OpenBLAS", case(linear, TILES, "linear", 1999)
    for dtype in ["bfloat16", "int8"]:
        yield f"{dtype} matmul 2048", "PyTorch", case(narrow_product, dtype, False, (512, 512, 128))
        yield (
            f"{dtype} matmul 2048, B^T",
            "PyTorch",
            case(narrow_product, dtype, True, (512, 512, 128)),
        )
        yield (
            f"{dtype} matmul 2048, GPU tiles",
            "PyTorch",
            case(narrow_product, dtype, True, (128, 256, 64)),
        )
    for form in ["float32", "bfloat16", "int8", "scaled int8", "scaled int4"]:
        for m in [1, 4, 8]:
            yield f"rows: {m} by 64 MiB, {form}", "a read", case(few_rows, form, m)
    for name in ["softmax", "layer_norm", "rms_norm"]:
        for form in [name, f"{name}_gather"]:
            yield f"{form} 1024 x 4096", "PyTorch", case(rows, form)
    yield "attention 4 x 2048 x 128", "PyTorch", attention
    yield "vector add 2^24", "NumPy", vector_add
    yield "n-body 4096", "Warp", n_body
    yield "particles 2^18", "Warp", particles
    yield "stencil 2048 x 2048", "Warp", stencil
    yield "tile GEMM 1024", "Warp", case(tile_gemm, False)
    yield "tile GEMM 1024, gradient", "Warp", case(tile_gemm, True)
    yield "two threads, linear 2048", "one thread", two_threads


def keep_freed_pages() -> None:
    """Or glibc would return PyTorch's temporaries to the system, and each call would fault."""
    trim_threshold, mmap_threshold = -1, -3
    ctypes.CDLL(None).mallopt(trim_threshold, 1 << 30)
    ctypes.CDLL(None).mallopt(mmap_threshold, 32 << 20)


def main(
    table: Callable[[], Iterator[tuple[str, str, Callable[[], Pair]]]], words: list[str]
) -> None:
    keep_freed_pages()
    print(f"| {'Work':30} | tilec, ms | {'Peer':10} | Peer, ms | Speed |\n|---|--:|---|--:|--:|")
    for name, peer, prepare in table():
        if words and not any(word in name for word in words):
            continue
        if prepare is two_threads:
            ours, theirs = best_times(prepare(), time.perf_counter)
        elif os.environ["TILEC_NUM_THREADS"] == "1":
            ours, theirs = best_times(prepare(), time.thread_time)
        else:
            with one_thread():
                ours, theirs = best_times(prepare(), time.thread_time)
        row = f"| {name:30} | {ours * 1e3:9.2f} | {peer:10} | {theirs * 1e3:8.2f} |"
        print(f"{row} {theirs / ours:5.2f} |", flush=True)


if __name__ == "__main__":
    main(cases, sys.argv[1:])
