"""NVIDIA's production cuTile kernels, from the `tilegym` package, at the sizes of real models."""

from collections.abc import Callable

import tilegym
import torch
from tilegym import ops
from tilegym.ops.cutile.attention import tile_fmha_with_backward
from tilegym.ops.cutile.swiglu import swiglu
from torch import Tensor

tilegym.set_backend("cutile")
BF, FP8 = torch.bfloat16, torch.float8_e4m3fn


def normal(*shape: int, dtype: torch.dtype = BF, scale: float = 1.0, grad: bool = False) -> Tensor:
    return (torch.randn(*shape, device="cuda") * scale).to(dtype).requires_grad_(grad)


def uniform(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    return torch.rand(*shape, device="cuda").to(dtype)


def both_ways(out: Tensor) -> Tensor:
    out.backward(torch.randn_like(out))
    return out


def heads(
    batch: int, queries: int, keys: int, length: int, width: int, rows: int = 0, grad: bool = False
) -> tuple[Tensor, ...]:
    return (
        normal(batch, queries, rows or length, width, grad=grad),
        *(normal(batch, keys, length, width, grad=grad) for _ in "kv"),
    )


def lengths(batch: int, most: int) -> Tensor:
    return torch.randint(most // 4, most + 1, (batch,), device="cuda", dtype=torch.int32)


def mixture(tokens: int, experts: int, chosen: int, hidden: int, inner: int) -> object:
    weights, ids = torch.randn(tokens, experts, device="cuda").softmax(-1).topk(chosen)
    return ops.fused_moe(
        normal(tokens, hidden),
        normal(experts, 2 * inner, hidden, scale=0.02),
        normal(experts, hidden, inner, scale=0.02),
        weights.to(BF),
        ids,
    )


def latent(batch: int, count: int, length: int) -> tuple[Tensor, ...]:
    return (
        normal(batch, count, 512, scale=0.3),
        normal(batch, count, 64),
        normal(batch, length, 512),
        normal(batch, length, 64),
    )


def sparse_latent(length: int, chosen: int) -> object:
    indices = (
        uniform(1, length, 1, chosen) * torch.arange(1, length + 1, device="cuda")[:, None, None]
    ).int()
    return ops.sparse_mla(
        *heads(1, 16, 1, length, 128), indices, normal(1, 16, length, 64), normal(1, 1, length, 64)
    )


def block_scaled(m: int, n: int, k: int) -> object:
    return ops.w8a8_block_fp8_matmul(
        normal(m, k, dtype=FP8),
        normal(n, k, dtype=FP8),
        uniform(m, k // 128),
        uniform(n // 128, k // 128),
        [128, 128],
    )


def sinks(function: Callable[..., object], batch: int, rows: int, length: int) -> object:
    start = torch.tensor([length - rows], device="cuda", dtype=torch.int32)
    return function(
        normal(batch, rows, 8, 8, 64),
        normal(batch, length, 8, 64),
        normal(batch, length, 8, 64),
        normal(64),
        0.125,
        None,
        start,
    )


def delta(function: Callable[..., object], batch: int, length: int) -> object:
    return function(
        *(normal(batch, length, 16, 128) for _ in "qkv"),
        -uniform(batch, length, 16),
        uniform(batch, length, 16, dtype=BF),
        use_qk_l2norm_in_kernel=True,
    )


def expert_gradients(tokens: int, experts: int, chosen: int, hidden: int, inner: int) -> None:
    ids, order = uniform(tokens, experts).topk(chosen).indices.flatten().sort()
    offsets = torch.searchsorted(ids, torch.arange(experts + 1, device="cuda")).int()
    h, scores = normal(len(ids), 2 * inner), uniform(len(ids))
    inputs = normal(tokens, hidden), h, normal(experts, inner, hidden, scale=0.02)
    outputs = torch.empty_like(h), torch.zeros_like(scores), None, None, normal(len(ids), inner)
    rows = (order // chosen).int()
    ops.moe_actgrad_bwd(*inputs, *outputs, scores, offsets, rows, order.int(), "swiglu")


def mamba(backward: bool, batch: int = 2, length: int = 4096, count: int = 64) -> object:
    x, state = normal(batch, length, count, 64), normal(batch, count, 64, 128, dtype=torch.float32)
    b, c = (normal(batch, length, 8, 128, scale=0.3) for _ in "bc")
    inputs = x, -uniform(count), b, c, uniform(count), 0.1 * uniform(batch, length, count), state
    if backward:
        return ops.mamba2_chunk_backward(*inputs, torch.randn_like(x), torch.randn_like(state))
    return ops.mamba2_chunk_forward(*inputs)


def hyper_connections(tokens: int = 8192, streams: int = 4, width: int = 4096) -> object:
    x, mixes = normal(tokens, streams * width), streams * (streams + 2)
    w, bias = normal(streams * width, mixes, scale=0.02), normal(mixes)
    y, _ = ops.mhc_gemm_rms_scale(x, w, streams, 1.0, 1.0, 1.0, bias)
    return ops.mhc_apply_residual(x, normal(tokens, width), ops.mhc_sinkhorn(y, streams), streams)


def biased_attention(kind: str, bias: Tensor) -> object:
    return ops.fmha_variant(*heads(2, 16, 16, 2048, 128), bias_type=kind, bias=bias)


CASES: dict[str, Callable[[], object]] = {
    "matmul": lambda: ops.matmul(normal(4096, 4096), normal(4096, 4096)),
    "matmul_persistent": lambda: ops.matmul(
        normal(4096, 4096), normal(4096, 14336), static_persistent=True
    ),
    "matmul_8_rows": lambda: ops.matmul(normal(8, 4096), normal(4096, 14336)),
    "matmul_float32": lambda: ops.matmul(
        normal(4096, 4096, dtype=torch.float32), normal(4096, 4096, dtype=torch.float32)
    ),
    "bmm": lambda: ops.bmm(normal(16, 1024, 2048), normal(16, 2048, 1024)),
    "group_gemm": lambda: ops.group_gemm(
        [normal(m, 2048) for m in (512, 1024, 256, 2048)], [normal(2048, 4096) for _ in range(4)]
    ),
    "block_scaled_fp8": lambda: block_scaled(4096, 4096, 7168),
    "block_scaled_fp8_decode": lambda: block_scaled(16, 7168, 7168),
    "moe": lambda: mixture(4096, 64, 6, 2048, 1408),
    "moe_decode": lambda: mixture(16, 64, 6, 2048, 1408),
    "moe_backward": lambda: expert_gradients(4096, 64, 6, 2048, 1408),
    "gated_mlp": lambda: ops.linear_gluact_linear(
        normal(4096, 2048), *(normal(5632, 2048, scale=0.02) for _ in "gu"), normal(2048, 5632)
    ),
    "attention": lambda: ops.fmha(*heads(4, 32, 8, 4096, 128)),
    "attention_width_64": lambda: ops.fmha(*heads(4, 32, 32, 2048, 64), is_causal=False),
    "attention_fp8": lambda: ops.fmha(
        *(t.to(torch.float8_e5m2) for t in heads(4, 32, 32, 2048, 128))
    ),
    "attention_backward": lambda: both_ways(
        tile_fmha_with_backward(*heads(2, 16, 16, 2048, 128, grad=True))
    ),
    "attention_ragged": lambda: ops.fmha_varlen(
        *heads(8, 16, 16, 2048, 128), q_lens=(n := lengths(8, 2048)), kv_lens=n
    ),
    "attention_window": lambda: ops.gemma_attention(
        *heads(2, 16, 8, 4096, 256), window_size=1024, soft_cap=50.0
    ),
    "attention_sinks": lambda: sinks(ops.attention_sink, 1, 4096, 4096),
    "attention_bias": lambda: biased_attention("matrix", normal(2, 16, 2048, 2048)),
    "attention_alibi": lambda: biased_attention("alibi", uniform(16)),
    "attention_sliding": lambda: ops.swa_attention(
        *(t.half() for t in heads(2, 16, 16, 4096, 128)), 1024
    ),
    "decode": lambda: ops.fmha_decode(*heads(16, 32, 8, 8192, 128, rows=1), 0.088),
    "decode_one_user": lambda: ops.fmha_decode(*heads(1, 32, 8, 32768, 128, rows=1), 0.088),
    "decode_window": lambda: ops.gemma_attention_decode(
        *heads(16, 16, 8, 8192, 256, rows=1), soft_cap=50.0
    ),
    "decode_sinks": lambda: sinks(ops.attention_sink_decode, 16, 1, 8192),
    "mla": lambda: ops.mla(
        *heads(1, 16, 16, 4096, 128), normal(1, 16, 4096, 64), normal(1, 1, 4096, 64), True, 0.07
    ),
    "mla_decode": lambda: ops.mla_decoding(*latent(64, 64, 4096), sm_scale=0.04),
    "mla_decode_split": lambda: ops.mla_decoding_split_kv(*latent(8, 16, 8192), sm_scale=0.04),
    "mla_sparse": lambda: sparse_latent(4096, 512),
    "delta_rule": lambda: delta(ops.chunk_gated_delta_rule, 2, 2048),
    "delta_rule_recurrent": lambda: delta(ops.recurrent_gated_delta_rule, 16, 64),
    "mamba": lambda: mamba(False),
    "mamba_backward": lambda: mamba(True),
    "hyper_connections": hyper_connections,
    "rms_norm": lambda: both_ways(
        ops.rms_norm(normal(16384, 4096, grad=True), None, normal(4096, grad=True), 1e-6)
    ),
    "layer_norm": lambda: ops.persistent_layer_norm(
        normal(16384, 4096), None, normal(4096), normal(4096), 1e-5
    ),
    "layer_norm_legacy": lambda: ops.layer_norm_legacy(
        normal(16384, 4096), None, normal(4096), normal(4096), 1e-5
    ),
    "layer_norm_any_axes": lambda: ops.layer_norm(
        normal(16384, 4096), 1, 2, normal(4096), normal(4096), 1e-5
    ),
    "softmax_vocabulary": lambda: ops.softmax(normal(1024, 131072), use_chunked=True),
    "softmax": lambda: ops.softmax(normal(8192, 8192)),
    "silu_and_mul": lambda: both_ways(ops.silu_and_mul(normal(8192, 2 * 5632, grad=True))),
    "swiglu": lambda: both_ways(swiglu(*(normal(1, 8192, 5632, grad=True) for _ in "gu"))),
    "geglu": lambda: both_ways(ops.activation.geglu(normal(8192, 8192, grad=True))),
    "gelu": lambda: both_ways(ops.activation.gelu(normal(8192, 8192, grad=True), "tanh")),
    "relu": lambda: ops.activation.relu(normal(8192, 8192)),
    "rope": lambda: ops.apply_rope_base(
        normal(4, 32, 4096, 128),
        normal(4, 8, 4096, 128),
        normal(1, 4096, 128),
        normal(1, 4096, 128),
    ),
    "dropout": lambda: ops.dropout(normal(8192, 8192), 7, 0.1),
    "transpose": lambda: ops.transpose(normal(8192, 8192)),
    "cross_entropy": lambda: ops.fused_linear_cross_entropy(
        normal(4096, 2048),
        normal(32768, 2048, scale=0.02),
        torch.randint(32768, (4096,), device="cuda"),
    ),
}
