"""The Triton kernels that tilec is compared with."""

import triton
import triton.language as tl


@triton.jit
def add_kernel(x, y, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, i < n) + tl.load(y + i, i < n), i < n)


@triton.jit
def transpose_kernel(x, out, n, ROWS: tl.constexpr, COLS: tl.constexpr):
    i = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    j = tl.program_id(1) * COLS + tl.arange(0, COLS)[None, :]
    inside = (i < n) & (j < n)
    tl.store(out + j * n + i, tl.load(x + i * n + j, inside), inside)


@triton.jit
def row_kernel(x, weight, bias, out, n, epsilon, OP: tl.constexpr, BLOCK: tl.constexpr):
    j = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * n + j, j < n
    if OP == "softmax":
        v = tl.load(x + at, inside, float("-inf")).to(tl.float32)
        v = tl.exp(v - tl.max(v))
        v *= 1 / tl.sum(v)
    else:
        v = tl.load(x + at, inside, 0.0).to(tl.float32)
        if OP == "layer norm":
            v = tl.where(inside, v - tl.sum(v) / n, 0.0)
        v *= tl.rsqrt(tl.sum(v * v) / n + epsilon) * tl.load(weight + j, inside)
        if OP == "layer norm":
            v += tl.load(bias + j, inside)
    tl.store(out + at, v, inside)


@triton.jit
def tile_origin(index, n, BM: tl.constexpr, BN: tl.constexpr):
    """Groups of 16 tile rows; n is a multiple of 16 * BM and of BN."""
    per_group = 16 * (n // BN)
    return (index // per_group * 16 + index % 16) * BM, index % per_group // 16 * BN


@triton.jit
def matmul_pointer_kernel(
    a, b, c, n, PRECISION: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
):
    row, col = tile_origin(tl.program_id(0), n, BM, BN)
    i, j, k = row + tl.arange(0, BM)[:, None], col + tl.arange(0, BN)[None, :], tl.arange(0, BK)
    a_tile, b_tile = a + i * n + k[None, :], b + k[:, None] * n + j
    acc = tl.zeros((BM, BN), tl.float32)
    for _ in range(n // BK):
        acc = tl.dot(tl.load(a_tile), tl.load(b_tile), acc, input_precision=PRECISION)
        a_tile += BK
        b_tile += BK * n
    tl.store(c + i * n + j, acc)


@triton.jit
def matmul_tma_tile(a, b, c, n, index, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    row, col = tile_origin(index, n, BM, BN)
    acc = tl.zeros((BM, BN), tl.float32)
    for k in range(n // BK):
        acc = tl.dot(a.load([row, k * BK]), b.load([k * BK, col]), acc)
    c.store([row, col], acc.to(c.dtype))


@triton.jit
def matmul_tma_kernel(
    a, b, c, n, PERSISTENT: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
):
    if PERSISTENT:
        for index in tl.range(
            tl.program_id(0), (n // BM) * (n // BN), tl.num_programs(0), flatten=True
        ):
            matmul_tma_tile(a, b, c, n, index, BM, BN, BK)
    else:
        matmul_tma_tile(a, b, c, n, tl.program_id(0), BM, BN, BK)


@triton.jit
def attend(
    q,
    k,
    v,
    acc,
    top,
    total,
    base,
    row,
    begin,
    end,
    MASKED: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    SPECIALIZE: tl.constexpr,
):
    scale = 1.4426950408889634 * 128**-0.5
    for key in tl.range(begin, end, BN, warp_specialize=SPECIALIZE):
        s = tl.dot(q, k.load([base + key, 0]).T)
        if MASKED:
            s = tl.where(
                key + tl.arange(0, BN)[None, :] <= row + tl.arange(0, BM)[:, None], s, float("-inf")
            )
        new_top = tl.maximum(top, tl.max(s, 1) * scale)
        p, alpha = tl.exp2(s * scale - new_top[:, None]), tl.exp2(top - new_top)
        top, total = new_top, total * alpha + tl.sum(p, 1)
        acc = tl.dot(p.to(tl.float16), v.load([base + key, 0]), acc * alpha[:, None])
    return acc, top, total


@triton.jit
def attention_kernel(
    q,
    k,
    v,
    out,
    length,
    CAUSAL: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    SPECIALIZE: tl.constexpr,
):
    base, row = tl.program_id(1) * length, length - (tl.program_id(0) + 1) * BM
    if SPECIALIZE:  # Triton 3.6 cannot split descriptors made on the host between warpgroups
        rows = tl.num_programs(1) * length
        q = tl.make_tensor_descriptor(q, [rows, 128], [128, 1], [BM, 128])
        k = tl.make_tensor_descriptor(k, [rows, 128], [128, 1], [BN, 128])
        v = tl.make_tensor_descriptor(v, [rows, 128], [128, 1], [BN, 128])
        out = tl.make_tensor_descriptor(out, [rows, 128], [128, 1], [BM, 128])
    q_tile = q.load([base + row, 0])
    acc, total = tl.zeros((BM, 128), tl.float32), tl.zeros((BM,), tl.float32)
    top = tl.full((BM,), float("-inf"), tl.float32)
    if SPECIALIZE:  # one loop only
        end = row + BM if CAUSAL else length
        acc, top, total = attend(
            q_tile, k, v, acc, top, total, base, row, 0, end, CAUSAL, BM, BN, True
        )
    elif CAUSAL:
        acc, top, total = attend(
            q_tile, k, v, acc, top, total, base, row, 0, row, False, BM, BN, False
        )
        acc, top, total = attend(
            q_tile, k, v, acc, top, total, base, row, row, row + BM, True, BM, BN, False
        )
    else:
        acc, top, total = attend(
            q_tile, k, v, acc, top, total, base, row, 0, length, False, BM, BN, False
        )
    out.store([base + row, 0], (acc / total[:, None]).to(tl.float16))
