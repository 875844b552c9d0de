"""The configurations of the Triton kernels among which each contest tunes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import triton
from kernels import triton_peers as kernels
from measure import Launch, choices
from triton.tools.tensor_descriptor import TensorDescriptor

Side = dict[str, Launch]


def _side(bind: Callable[..., Launch], configurations: list[dict[str, Any]]) -> Side:
    side = {}
    for options in configurations:
        launch = bind(**options)
        try:
            launch()
        except triton.OutOfResources:
            continue
        side[" ".join(f"{name}={value}" for name, value in options.items())] = launch
    return side


def _binder(kernel: Any, grid: Any, *arguments: Any, **fixed: Any) -> Callable[..., Launch]:
    return lambda **options: partial(kernel[grid], *arguments, **fixed, **options)


def _table(names: str, rows: list[tuple[int, ...]]) -> list[dict[str, Any]]:
    return [dict(zip(names.split(), row, strict=True)) for row in rows]


def add(x: torch.Tensor, y: torch.Tensor, out: torch.Tensor) -> Side:
    bind = _binder(kernels.add_kernel, lambda c: (len(x) // c["BLOCK"],), x, y, out, len(x))
    return _side(bind, choices(BLOCK=[512, 1024, 4096], num_warps=[4, 8]))


def transpose(x: torch.Tensor, out: torch.Tensor) -> Side:
    n = len(x)
    bind = _binder(kernels.transpose_kernel, lambda c: (n // c["ROWS"], n // c["COLS"]), x, out, n)
    return _side(bind, choices(ROWS=[32, 64, 128], COLS=[32, 64], num_warps=[4, 8]))


def rows(operation: str, x: torch.Tensor, *others: torch.Tensor) -> Side:
    count, width = x.shape
    bind = _binder(kernels.row_kernel, (count,), x, *others, width, 1e-5, OP=operation, BLOCK=width)
    return _side(bind, choices(num_warps=[2, 4, 8, 16]))


def tfloat32_matmul(a: torch.Tensor, b: torch.Tensor, c: torch.Tensor) -> Side:
    n = len(a)
    tiles = [(128, 256, 32, 8, 3), (256, 128, 32, 8, 3), (128, 128, 32, 4, 3)]
    tiles += [(128, 128, 32, 8, 4), (256, 64, 32, 8, 3), (128, 64, 32, 4, 4)]
    table = _table("BM BN BK num_warps num_stages", tiles)

    def by_tensor_maps(BM: int, BN: int, BK: int, PERSISTENT: bool, **options: int) -> Launch:
        boxes = [(a, [BM, BK]), (b, [BK, BN]), (c, [BM, BN])]
        maps = [TensorDescriptor.from_tensor(*box) for box in boxes]
        processors = torch.cuda.get_device_properties(0).multi_processor_count
        kernel = kernels.matmul_tma_kernel[(processors if PERSISTENT else n * n // (BM * BN),)]
        return partial(kernel, *maps, n, PERSISTENT, BM, BN, BK, **options)

    by_pointers = _binder(
        kernels.matmul_pointer_kernel, lambda t: (n * n // (t["BM"] * t["BN"]),), a, b, c, n, "tf32"
    )
    both = [{**options, "PERSISTENT": flag} for options in table for flag in (False, True)]
    return _side(by_pointers, table) | _side(by_tensor_maps, both)


def attention(arrays: list[torch.Tensor], causal: bool) -> Side:
    heads, length, width = arrays[0].shape
    tiles = [(128, 128, 8, 2), (128, 128, 8, 3), (128, 64, 8, 2), (128, 64, 8, 3), (128, 64, 8, 4)]
    tiles += [(128, 64, 4, 2), (64, 64, 4, 2), (64, 64, 4, 3), (256, 64, 16, 3)]
    specialised = choices(
        BM=[128], BN=[64, 128], num_warps=[4], num_stages=[2, 3], SPECIALIZE=[True]
    )
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))

    def bind(BM: int, BN: int, SPECIALIZE: bool = False, **options: int) -> Launch:
        maps = [
            array
            if SPECIALIZE
            else TensorDescriptor.from_tensor(array.view(-1, width), [tile, width])
            for array, tile in zip(arrays, [BM, BN, BN, BM], strict=True)
        ]
        kernel = kernels.attention_kernel[(length // BM, heads)]
        return partial(kernel, *maps, length, causal, BM, BN, SPECIALIZE, **options)

    return _side(bind, _table("BM BN num_warps num_stages", tiles) + specialised)
