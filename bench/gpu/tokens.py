"""Our own kernels for one step of decoding, and a tfloat32 product. Some cases also time cuBLAS."""

from collections.abc import Callable
from functools import partial

import torch
from duel import Duel
from kernels import decoding
from production import lengths, normal
from tilegym.ops.cutile.matmul import _matmul_kernel


def linear(duel: Duel, rows: int, columns: int, transposed: bool) -> None:
    x, w = normal(rows, 4096), normal(*((columns, 4096) if transposed else (4096, columns)))
    out = normal(rows, columns)
    tiles = [(32, 256), (64, 128), (128, 64)]
    duel.race(
        [(decoding.linear, (columns // n,), (x, w, out, rows, n, k, transposed)) for n, k in tiles]
    )
    peer = partial(torch.matmul, x, w.T if transposed else w, out=out)
    duel.results[-1].times["cuBLAS"] = duel.microseconds(peer)


def quantised(duel: Duel, rows: int, columns: int, transposed: bool, packed: bool) -> None:
    depth = 2048 if packed else 4096
    shape = (columns, depth) if transposed else (depth, columns)
    w = torch.randint(256, shape, device="cuda", dtype=torch.uint8)
    scales = normal(4096 // decoding.GROUP, columns, scale=0.01)
    arrays = normal(rows, 4096), w if packed else w.view(torch.int8), scales, normal(rows, columns)
    duel.race(
        [
            (decoding.quantised, (columns // n,), (*arrays, rows, n, transposed, packed))
            for n in (32, 64, 128)
        ]
    )


def paged(duel: Duel, rows: int, page: int) -> None:
    batch, heads, most = 64, 8, 4096
    pages = batch * most // page
    table = torch.randperm(pages, device="cuda", dtype=torch.int32).reshape(batch, -1)
    q, out = (normal(batch, heads * rows, 128) for _ in range(2))
    k, v = (normal(pages, page, heads, 128) for _ in range(2))
    arguments = q, k, v, table, lengths(batch, most), out, 0.127, rows, page, 128
    duel.race([(decoding.paged, (heads, batch), arguments)])


def tfloat32(duel: Duel) -> None:
    a, b, c = (normal(4096, 4096, dtype=torch.float32) for _ in range(3))
    tiles = [(128, 128), (128, 256), (256, 128)]
    duel.race([(_matmul_kernel, (4096 // m * 4096 // n,), (a, b, c, m, n, 32)) for m, n in tiles])
    torch.backends.cuda.matmul.allow_tf32 = True
    duel.results[-1].times["cuBLAS"] = duel.microseconds(partial(torch.matmul, a, b, out=c))


CASES: dict[str, Callable[[Duel], None]] = {
    "linear_1x4096": lambda duel: linear(duel, 1, 4096, True),
    "linear_8x4096": lambda duel: linear(duel, 8, 4096, False),
    "linear_4x14336": lambda duel: linear(duel, 4, 14336, False),
    "linear_16x14336": lambda duel: linear(duel, 16, 14336, True),
    "int8_1x4096": lambda duel: quantised(duel, 1, 4096, True, False),
    "int8_16x14336": lambda duel: quantised(duel, 16, 14336, False, False),
    "int4_1x4096": lambda duel: quantised(duel, 1, 4096, False, True),
    "int4_16x14336": lambda duel: quantised(duel, 16, 14336, True, True),
    "paged_4_rows": lambda duel: paged(duel, 4, 64),
    "paged_8_rows": lambda duel: paged(duel, 8, 16),
    "tfloat32": tfloat32,
}
