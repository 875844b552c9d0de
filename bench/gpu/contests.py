"""The workloads: their data, their reference results, and the launches that compete."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
import triton
import triton_sides
from entries import built
from measure import Contest, Launch
from tilec.tensors import as_tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

HERE = Path(__file__).parent
PRODUCTS = HERE / "kernels/products.py"
STREAMING = HERE / "kernels/streaming.py"
F16, F32, F8 = torch.float16, torch.float32, torch.float8_e4m3fn
Contests = Iterator[tuple[str, Contest]]
Side = dict[str, Launch]
Tiles = tuple[tuple[int, ...], ...]


def randn(*shape: int, dtype: torch.dtype = F32) -> torch.Tensor:
    return torch.randn(*shape, device="cuda").to(dtype)


def described(arguments: list[Any]) -> list[Any]:
    """Describes the tensors once: DLPack takes about as long as the shortest kernels."""
    return [as_tensor(value) if isinstance(value, torch.Tensor) else value for value in arguments]


def ours(
    source: Path,
    kernel: str,
    arguments: list[Any],
    grids: dict[str, tuple[int, ...]],
    *options: str,
) -> Side:
    """A launch for each text of constants in `grids`, with the grid that goes with it."""
    kinds = [
        f"{str(value.dtype).removeprefix('torch.')}[{', '.join(':' * value.ndim)}]"
        if isinstance(value, torch.Tensor)
        else {float: "float32", int: "int32"}[type(value)]
        for value in arguments
    ]

    def bind(constants: str) -> Launch:
        entry = built(source, f"entry = {kernel}({', '.join(kinds)}, {constants})", *options)
        return partial(entry, grids[constants], *described(arguments))

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return dict(zip(grids, pool.map(bind, grids), strict=True))


def product(a: torch.Tensor, b: torch.Tensor, dtype: torch.dtype, tolerance: float) -> Contest:
    expected = (a.double() @ b.double()).float()
    out = torch.empty_like(expected, dtype=dtype)
    contest = Contest(out, expected, tolerance, 2e-12 * out.numel() * a.shape[-1], "TFLOP/s")
    contest.sides["cuBLAS"] = {"": partial(torch.matmul, a, b, out=out)}
    return contest


def tiled(out: torch.Tensor, tiles: Tiles, more: str = "") -> dict[str, tuple[int, ...]]:
    *batch, rows, columns = out.shape
    return {
        f"TM={m}, TN={n}, TK={k}{more}": (triton.cdiv(rows, m), triton.cdiv(columns, n), *batch)
        for m, n, k in tiles
    }


WIDE = ((128, 256, 64),)


def half_products(n: int, dtype: torch.dtype) -> Contests:
    a, b, bias = randn(n, n, dtype=dtype), randn(n, n, dtype=dtype), randn(n, dtype=dtype)
    title = f"{str(dtype).removeprefix('torch.')} matmul {n}^3"
    contest = product(a, b, dtype, 4e-3)
    out = contest.out
    contest.sides["tilec"] = ours(PRODUCTS, "matmul", [a, b, out], tiled(out, WIDE))
    yield title, contest

    turned = b.T.contiguous()
    contest.sides["cuBLAS"] = {"": partial(torch.mm, a, turned.T, out=out)}
    grids = tiled(out, WIDE, ", TRANSPOSED=True")
    contest.sides["tilec"] = ours(PRODUCTS, "matmul", [a, turned, out], grids)
    yield f"{title}, B transposed", contest

    contest.expected = (contest.expected + bias).relu()
    contest.sides["cuBLAS"] = {"": partial(torch._addmm_activation, bias, a, b, out=out)}
    contest.sides["tilec"] = ours(PRODUCTS, "linear_relu", [a, b, bias, out], tiled(out, WIDE))
    yield f"{title}, bias and ReLU", contest


def product_forms() -> Contests:
    a, b = randn(4096, 4096, dtype=F16), randn(4096, 4096, dtype=F16)
    contest = product(a, b, F16, 1e-3)
    arrays = [a, b, contest.out]
    entry = built(HERE / "kernels/warp_gemm.py", "entry = gemm.options(tiled=True)")
    contest.sides["tilec"] = {"128x256x64": partial(entry, (32, 16), *described(arrays))}
    yield "float16 matmul 4096^3 in Warp", contest

    processors = torch.cuda.get_device_properties(0).multi_processor_count
    grids = dict.fromkeys(tiled(contest.out, WIDE), (processors,))
    contest.sides["tilec"] = ours(PRODUCTS, "persistent", arrays, dict(grids))
    yield "float16 matmul 4096^3, persistent", contest

    grids = tiled(contest.out, (*WIDE, (128, 128, 64), (128, 128, 32), (128, 256, 32)))
    contest.sides["tilec"] = ours(PRODUCTS, "matmul", arrays, grids, "--arch", "80")
    yield "float16 matmul 4096^3, sm_80 path", contest

    for title, kernel, batch, (m, n, k) in [
        ("16 x 2048^3, batched", "batched", (16,), (2048, 2048, 2048)),
        ("4000 x 3000 x 2504", "matmul", (), (4000, 3000, 2504)),
    ]:
        a, b = randn(*batch, m, k, dtype=F16), randn(*batch, k, n, dtype=F16)
        contest = product(a, b, F16, 1e-3)
        grids = tiled(contest.out, (*WIDE, (256, 128, 64)))
        contest.sides["tilec"] = ours(PRODUCTS, kernel, [a, b, contest.out], grids)
        yield f"float16 matmul {title}", contest


def other_products(with_triton: bool) -> Contests:
    a, turned = randn(4096, 4096), randn(4096, 4096)
    b = turned.T.contiguous()
    contest = product(a, b, F32, 1e-5)
    out = contest.out
    grids = tiled(out, ((128, 128, 32), (128, 128, 16), (128, 64, 32)))
    contest.sides["tilec"] = ours(PRODUCTS, "matmul", [a, b, out], grids)
    yield "float32 matmul 4096^3", contest

    torch.backends.cuda.matmul.allow_tf32 = True
    contest.tolerance = 2e-3
    tiles = ((128, 256, 32), (128, 128, 32), (256, 128, 32))
    contest.sides["tilec"] = ours(PRODUCTS, "matmul", [a, b, out], tiled(out, tiles, ", TF32=True"))
    if with_triton:
        contest.sides["Triton"] = triton_sides.tfloat32_matmul(a, b, out)
    yield "tfloat32 matmul 4096^3", contest

    grids = tiled(out, tiles[:2], ", TF32=True, TRANSPOSED=True")
    contest.sides = {
        "cuBLAS": {"": partial(torch.mm, a, turned.T, out=out)},
        "tilec": ours(PRODUCTS, "matmul", [a, turned, out], grids),
    }
    yield "tfloat32 matmul 4096^3, B transposed", contest
    torch.backends.cuda.matmul.allow_tf32 = False

    a, turned, one = a.to(F8), turned.to(F8), torch.ones((), device="cuda")
    contest = product(a, turned.T, F16, 2e-3)
    grids = tiled(contest.out, ((128, 128, 256), (128, 256, 128)), ", TRANSPOSED=True")
    contest.sides = {
        "cuBLAS": {"": partial(torch._scaled_mm, a, turned.T, one, one, out_dtype=F16)},
        "tilec": ours(PRODUCTS, "matmul", [a, turned, contest.out], grids),
    }
    yield "float8 matmul 4096^3, B transposed", contest


def attention_contest(causal: bool, with_triton: bool) -> tuple[Contest, list[torch.Tensor]]:
    heads, length, width = 4 * 32, 4096, 128
    arrays = [randn(heads, length, width, dtype=F16) for _ in range(4)]

    def library(backend: SDPBackend) -> torch.Tensor:
        with sdpa_kernel(backend):
            inputs = (array[None] for array in arrays[:3])
            return F.scaled_dot_product_attention(*inputs, is_causal=causal)[0]

    work = (2e-12 if causal else 4e-12) * heads * length**2 * width
    contest = Contest(arrays[3], library(SDPBackend.FLASH_ATTENTION).float(), 2e-3, work, "TFLOP/s")
    contest.sides["cuDNN"] = {"": partial(library, SDPBackend.CUDNN_ATTENTION)}
    if with_triton:
        contest.sides["Triton"] = triton_sides.attention(arrays, causal)
    return contest, arrays


def attention(causal: bool, with_triton: bool, samples: Path | None) -> Contests:
    contest, arrays = attention_contest(causal, with_triton)
    heads, length, width = contest.out.shape
    title = f"attention {heads} x {length} x {width}{', causal' if causal else ''}"
    tiles = [(128, 128), (128, 64), (64, 64)]
    grids: dict[str, tuple[int, ...]] = {
        f"CAUSAL={causal}, TM={m}, TN={n}": (length // m, heads) for m, n in tiles
    }
    source = HERE.parents[1] / "samples/attention/attention.py"
    contest.sides["tilec"] = ours(source, "attend", [*arrays, width**-0.5], grids)
    yield title, contest
    if samples is None:
        return
    fixed = f"TILE_D={width}, H={heads}, QUERY_GROUP_SIZE=1, CAUSAL={causal}, EVEN_K=True"
    grids = {f"{fixed}, TILE_M=128, TILE_N=128": (length // 128, heads)}
    arguments = [*(array[None] for array in arrays), width**-0.5, 0]
    contest.sides["tilec"] = ours(samples / "AttentionFMHA.py", "fmha_kernel", arguments, grids)
    yield f"{title}, NVIDIA's sample", contest


def sample_product(samples: Path) -> Contests:
    a, b = randn(4096, 4096, dtype=F16), randn(4096, 4096, dtype=F16)
    contest = product(a, b, F16, 1e-3)
    grids: dict[str, tuple[int, ...]] = {"tm=128, tn=256, tk=64": (32 * 16,)}
    contest.sides["tilec"] = ours(
        samples / "MatMul.py", "matmul_kernel", [a, b, contest.out], grids
    )
    yield "float16 matmul 4096^3, NVIDIA's sample", contest


def both_forms(
    title: str,
    kernel: str,
    arrays: list[torch.Tensor],
    expected: torch.Tensor,
    grids: dict[str, tuple[int, ...]],
    triton_side: Callable[[], Side] | None,
) -> Iterator[tuple[str, Contest]]:
    """The copy that is timed beside a kernel moves as many bytes."""
    moved = sum(array.nbytes for array in arrays)
    contest = Contest(arrays[-1], expected.float(), 1e-3, 1e-9 * moved, "GB/s")
    contest.copied_bytes = moved // 2
    if triton_side is not None:
        contest.sides["Triton"] = triton_side()
    for form in ("load", "gather"):
        flagged = {f"{text}, GATHER={form == 'gather'}": grid for text, grid in grids.items()}
        contest.sides["tilec"] = ours(STREAMING, kernel, arrays, flagged)
        yield f"{title}, {form}", contest


def streaming(with_triton: bool) -> Contests:
    x, y, out = (randn(2**28) for _ in range(3))
    side = partial(triton_sides.add, x, y, out) if with_triton else None
    grids: dict[str, tuple[int, ...]] = {f"TILE={tile}": (len(x) // tile,) for tile in (512, 1024)}
    yield from both_forms("float32 vector add 2^28", "add", [x, y, out], x + y, grids, side)

    x, out = randn(8192, 8192), randn(8192, 8192)
    side = partial(triton_sides.transpose, x, out) if with_triton else None
    grids = {
        f"ROWS={m}, COLUMNS={n}": (8192 // m, 8192 // n) for m, n in [(64, 64), (128, 32), (64, 32)]
    }
    yield from both_forms("float32 transpose 8192^2", "transpose", [x, out], x.T, grids, side)


def rowwise(with_triton: bool, samples: Path | None) -> Contests:
    rows, width = 16384, 4096
    for name, dtype in ("softmax", F16), ("softmax", F32), ("RMS norm", F16), ("layer norm", F16):
        x, out = randn(rows, width, dtype=dtype), randn(rows, width, dtype=dtype)
        weight, bias = randn(width, dtype=dtype), randn(width, dtype=dtype)
        inputs = {"softmax": [], "RMS norm": [weight], "layer norm": [weight, bias]}[name]
        reference = {
            "softmax": partial(torch.softmax, dim=1),
            "RMS norm": F.rms_norm,
            "layer norm": F.layer_norm,
        }[name]
        others = [(width,), *(array.float() for array in inputs), 1e-5] if inputs else []
        expected = reference(x.float(), *others)
        side = partial(triton_sides.rows, name, x, weight, bias, out) if with_triton else None
        title = f"{str(dtype).removeprefix('torch.')} {name} {rows} x {width}"
        kernel = name.lower().replace(" ", "_")
        for entry in both_forms(
            title, kernel, [x, *inputs, out], expected, {f"WIDTH={width}": (rows,)}, side
        ):
            yield entry
    if samples is not None:
        contest = entry[1]
        grids: dict[str, tuple[int, ...]] = {f"TILE_N={tile}": (rows,) for tile in (1024, 4096)}
        arguments = [x, weight, bias, out, randn(rows), randn(rows), 1e-5]
        contest.sides["tilec"] = ours(samples / "LayerNorm.py", "layer_norm_fwd", arguments, grids)
        yield f"{title}, NVIDIA's sample", contest
