"""Arguments for each public operation of `tilegym.ops.cutile`, and what PyTorch gives for them."""

from typing import NamedTuple

import torch
from torch.nn import functional as fn

B = 2  # the batch, which the signatures leave free
CASES = {}


class Case(NamedTuple):
    file: str
    function: str
    arguments: dict
    reference: object
    tolerance: float


def case(place, reference, tolerance=1e-2, **arguments):
    file, _, function = place.partition(":")
    function = function or file.rpartition("/")[2]
    CASES[function] = Case(f"ops/cutile/{file}.py", function, arguments, reference, tolerance)


def half(*shape, scale=1.0):
    return (torch.randn(shape) * scale).half()


def attend(q, k, v, scale=None, causal=False, window=0, cap=None, sinks=None, allowed=None):
    """All are [batch, head, position, feature]. The queries are the last positions."""
    k, v = (x.repeat_interleave(q.shape[1] // x.shape[1], 1) for x in (k, v))
    scores = q @ k.mT * (scale or q.shape[-1] ** -0.5)
    scores = scores if cap is None else cap * torch.tanh(scores / cap)
    age = torch.arange(k.shape[2] - q.shape[2], k.shape[2])[:, None] - torch.arange(k.shape[2])
    hidden = ((age < 0) & causal) | ((age >= window) & (window > 0))
    scores = scores.masked_fill(hidden if allowed is None else hidden | ~allowed, -torch.inf)
    if sinks is None:
        return scores.softmax(-1) @ v
    column = sinks.view(1, -1, 1, 1).expand(*scores.shape[:3], 1)
    return torch.cat([scores, column], -1).softmax(-1)[..., :-1] @ v


def causal(q, k, v):
    return attend(q, k, v, causal=True)


def qkv(queries=256, keys=256, heads=2):
    return {
        "q": half(B, 4, queries, 64),
        "k": half(B, heads, keys, 64),
        "v": half(B, heads, keys, 64),
    }


# ---- Element-wise operations and norms

rows, weight, bias = half(B, 8, 256), half(256), half(256)
case("activation/relu", fn.relu, x=rows)
case("activation/gelu", fn.gelu, input=rows)
case("activation/geglu", lambda x: x[..., :128] * fn.gelu(x[..., 128:]), input=rows)
case("silu_and_mul", lambda x: fn.silu(x[..., :128]) * x[..., 128:], input=rows)
case("swiglu", lambda a, b: fn.silu(a) * b, a=rows, b=half(B, 8, 256))
case("dropout", lambda x, seed, p: x, x=rows, seed=1, p=1e-9)
case("softmax", lambda x: x.softmax(-1), x=half(B, 300))
case("transpose", lambda x: x.T, inp=half(192, 320))
norm = {"input": rows, "normalized_shape": (256,), "weight": weight}
case("rms_norm", fn.rms_norm, **norm, eps=1e-5)
case("layer_norm_legacy", fn.layer_norm, **norm, bias=bias, eps=1e-5)
brain = norm | {"input": rows.bfloat16(), "weight": weight.bfloat16(), "bias": bias.bfloat16()}
case("layer_norm_legacy:persistent_layer_norm", fn.layer_norm, **brain, eps=1e-5)
case(
    "layer_norm",
    lambda x, start, end, *rest: fn.layer_norm(x, (256,), *rest),
    **{"x": rows, "start_dim": 2, "end_dim": 3, "weight": weight, "bias": bias, "eps": 1e-5},
)


def rope(q, k, cos, sin):
    return tuple(x * cos + torch.cat([-x[..., 32:], x[..., :32]], -1) * sin for x in (q, k))


angles = torch.randn(1, 16, 32).repeat(1, 1, 2)
turns = {"cos": angles.cos().half(), "sin": angles.sin().half()}
case("rope:apply_rope_base", rope, q=half(B, 4, 16, 64), k=half(B, 2, 16, 64), **turns)


def nvfp4(x):
    blocks = x.view(len(x), -1, 16)
    scales = (blocks.abs().amax(-1, keepdim=True) / 6).to(torch.float8_e4m3fn).float()
    levels = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])
    codes = ((blocks / scales).abs()[..., None] - levels).abs().argmin(-1) + 8 * (blocks < 0)
    return (codes[..., ::2] + 16 * codes[..., 1::2]).view(len(x), -1).to(torch.uint8)


case("experimental/nvfp4_quantize:tile_nvfp4_quantize", nvfp4, x=torch.randn(128, 64))

# ---- Products

case("matmul", torch.matmul, a=half(256, 192), b=half(192, 320))
case("bmm", torch.bmm, a=half(B, 256, 128), b=half(B, 128, 256))
case(
    "group_gemm",
    lambda left, right: tuple(map(torch.matmul, left, right)),
    group_A=[half(128, 128), half(256, 64)],
    group_B=[half(128, 256), half(64, 128)],
)
case(
    "linear_gluact_linear",
    lambda x, act, plain, last: (fn.silu(x @ act.T) * (x @ plain.T)) @ last.T,
    input=half(B, 64, 128),
    **{name: half(128, 128, scale=0.1) for name in ("weight_act", "weight_noact", "weight2")},
)
case(
    "fp8_quantization_matmul:w8a8_block_fp8_matmul",
    lambda a, b, of_a, of_b: (
        (a * of_a.repeat_interleave(128, 1))
        @ (b * of_b.repeat_interleave(128, 0).repeat_interleave(128, 1)).T
    ),
    A=torch.randn(128, 256).to(torch.float8_e4m3fn),
    B=torch.randn(384, 256).to(torch.float8_e4m3fn),
    As=torch.rand(128, 2),
    Bs=torch.rand(3, 2),
)
case(
    "experimental/fused_linear_cross_entropy",
    lambda x, w, target: fn.cross_entropy((x @ w.T).flatten(0, 1), target.flatten()),
    hidden_states=half(B, 16, 64),
    weight=half(500, 64, scale=0.2),
    target=torch.randint(500, (B, 16)),
)


def mhc_scale(x, w, n, pre, post, rest, bias):
    size = x.square().mean(1, keepdim=True).sqrt()
    y = x @ w / size * torch.tensor([pre] * n + [post] * n + [rest] * n * n) + bias
    return torch.cat([y[:, :n].sigmoid(), 2 * y[:, n : 2 * n].sigmoid(), y[:, 2 * n :]], 1), size


def mhc_residual(x, f, y, n):
    mixed = y[:, 2 * n :].view(-1, n, n) @ x.view(len(x), n, -1)
    return (mixed + y[:, n : 2 * n, None] * f[:, None]).flatten(1)


def sinkhorn(y, n):
    square = y[:, 2 * n :].view(-1, n, n).exp()
    for axis in [2, 1] * 20:
        square = square / square.sum(axis, keepdim=True)
    return torch.cat([y[:, : 2 * n], square.flatten(1)], 1)


mhc = "experimental/mhc:mhc_"
gains = {"alpha_pre": 0.5, "alpha_post": 0.25, "alpha_res": 2.0, "bias": half(24)}
case(
    mhc + "gemm_rms_scale", mhc_scale, x=half(64, 1024), w=half(1024, 24, scale=0.03), n=4, **gains
)
case(mhc + "apply_residual", mhc_residual, x=half(B, 4096), f_out=half(B, 1024), y=half(B, 24), n=4)
case(mhc + "sinkhorn", sinkhorn, y=torch.randn(B, 24), n=4)

# ---- Attention

case("attention:tile_fmha", causal, **qkv())
case("attention:tile_fmha_with_backward", causal, **qkv())
case("attention_varlen:tile_fmha_varlen", causal, **qkv())
case("attention_variant:fmha_variant_cutile", lambda *a: causal(*a[:3]), **qkv(), seed=0)
case(
    "gemma_attention:gemma_attention_cutile",
    lambda q, k, v, cap: attend(q, k, v, causal=True, cap=cap),
    **qkv(),
    soft_cap=2.0,
)
case(
    "experimental/swa_attention:tile_swa_attention",
    lambda q, k, v, window: attend(q, k, v, causal=True, window=window),
    **qkv(heads=4),
    window_size=200,
)
case("flash_decode:fmha_decode", attend, **qkv(1, 700), sm_scale=0.125)
case("gemma_attention_decode:gemma_fmha_decode", attend, **qkv(1, 700))


def with_sinks(query, key, value, sinks, start):
    q, k, v = (x.transpose(1, 2) for x in (query.flatten(2, 3), key, value))
    return attend(q, k, v, causal=True, sinks=sinks).transpose(1, 2).flatten(2)


for name, queries in (("attention_sink", 256), ("attention_sink_decode", 1)):
    cache = {"key": half(B, 256, 2, 64), "value": half(B, 256, 2, 64), "sinks": half(16)}
    start = torch.tensor([256 - queries], dtype=torch.int32)
    case(name, with_sinks, query=half(B, queries, 2, 8, 64), **cache, start_q=start)


def latent(q, k, v, qpe, kpe, *options, allowed=None):
    keys = torch.cat([k, kpe.expand(*k.shape[:3], -1)], -1)
    return attend(torch.cat([q, qpe], -1), keys, v, causal=True, allowed=allowed)


def sparse_latent(q, k, v, indices, qpe, kpe):
    allowed = torch.zeros(B, 1, 128, 128, dtype=torch.bool)
    return latent(
        q, k, v, qpe, kpe, allowed=allowed.scatter(3, indices.transpose(1, 2).long(), True)
    )


def latent_step(q, qpe, kv, kpe, scale):
    keys = torch.cat([kv, kpe], -1)[:, None]
    return attend(torch.cat([q, qpe], -1)[:, :, None], keys, kv[:, None], scale)[:, :, 0]


rotary = {"qpe": half(B, 4, 128, 32), "kpe": half(B, 1, 128, 32)}
case("mla:tile_mla", latent, **qkv(128, 128), **rotary, is_causal=True, scaling=None)
chosen = torch.arange(0, 128, 2, dtype=torch.int32).repeat(B, 128, 1, 1)
case(
    "experimental/sparse_mla:tile_sparse_mla",
    sparse_latent,
    **qkv(128, 128, 1),
    indices=chosen,
    **rotary,
)
step = {
    "q": half(B, 16, 128),
    "qpe": half(B, 16, 32),
    "kv": half(B, 512, 128),
    "kpe": half(B, 512, 32),
}
case("mla_decoding", latent_step, **step, sm_scale=0.1)
case("mla_decoding_split_kv", latent_step, **step, sm_scale=0.1)
case(
    "splitk_reduce",
    lambda parts, lse, out, length: ((lse * 0.693147).softmax(-1)[..., None] * parts).sum(2),
    attn_splitk_out=half(B, 4, 6, 64),
    lse_splitk_out=torch.randn(B, 4, 6),
    attn_out=half(B, 4, 64),
    S_kv=768,
)

# ---- Recurrences


def delta_rule(query, key, value, g, beta):
    state, outputs = torch.zeros(B, 2, 64, 64), []
    for q, k, v, decay, rate in zip(
        *(x.unbind(1) for x in (query, key, value, g, beta)), strict=True
    ):
        state = state * decay.exp()[..., None, None]
        error = (v - (k[..., None] * state).sum(-2)) * rate[..., None]
        state = state + k[..., None] * error[..., None, :]
        outputs.append((q[..., None] * state).sum(-2) / 8)
    return torch.stack(outputs, 1)


for name, length in (("recurrent_gated_delta_rule", 5), ("chunk_gated_delta_rule", 128)):
    shape = (B, length, 2)
    vectors = {part: half(*shape, 64, scale=0.12) for part in ("query", "key", "value")}
    case(name, delta_rule, 3e-2, **vectors, g=-torch.rand(shape) / 8, beta=torch.rand(shape).half())


def mamba(x, a, b, c, d, dt, state):
    outputs = []
    for now, into, out, time in zip(*(part.unbind(1) for part in (x, b, c, dt)), strict=True):
        state = state * (a * time).exp()[..., None, None]
        state = state + (time[..., None] * now)[..., None] * into[:, :, None]
        outputs.append((state * out[:, :, None]).sum(-1) + d[:, None] * now)
    return torch.stack(outputs, 1), state


def mamba_backward(*arguments):
    leaves = [x.requires_grad_() for x in arguments[:7]]
    return torch.autograd.grad(mamba(*leaves), leaves, arguments[7:])


ssm = {
    "x": half(B, 128, 4, 64),
    "a": -torch.rand(4),
    "b": half(B, 128, 1, 64),
    "c": half(B, 128, 1, 64),
}
ssm |= {
    "d": torch.randn(4),
    "dt": torch.rand(B, 128, 4) / 4,
    "init_state": torch.randn(B, 4, 64, 64),
}
seeds = {"dout": half(B, 128, 4, 64), "dfinal_state": torch.randn(B, 4, 64, 64)}
case("mamba2:mamba2_chunk_forward", mamba, **ssm)
case("mamba2:mamba2_chunk_backward", mamba_backward, 3e-2, **ssm, **seeds)

# ---- Mixtures of experts

experts = torch.stack([torch.randperm(4)[:2] for _ in range(24)]).int()


def aligned(ids, block, count):
    tokens = [torch.where(ids.flatten() == expert)[0] for expert in range(count)]
    padded = [fn.pad(own, (0, -len(own) % block), value=ids.numel()) for own in tokens]
    owners = [expert for expert, own in enumerate(padded) for _ in range(len(own) // block)]
    return torch.cat(padded).int(), torch.tensor(owners, dtype=torch.int32)


def align(ids, block, count):
    order, _ = aligned(ids, block, count)
    room = ids.numel() + count * (block - 1) - len(order)
    return fn.pad(order, (0, room), value=ids.numel()), None, torch.tensor([len(order)])


case("moe_align_block:moe_align_block_size", align, topk_ids=experts, block_size=16, num_experts=4)
order, owners = aligned(experts, 16, 4)
case(
    "moe:invoke_fused_moe_kernel",
    lambda a, b, c, _, __, gains, ids, *rest: {
        "C": (b[ids.long()] @ a[:, None, :, None])[..., 0] * gains[..., None]
    },
    **{"A": half(24, 64), "B": half(4, 128, 64), "C": half(24, 2, 128)},
    **{"A_scale": None, "B_scale": None, "topk_weights": half(24, 2), "topk_ids": experts},
    **{"sorted_token_ids": order, "expert_ids": owners},
    num_tokens_post_padded=torch.tensor([len(order)], dtype=torch.int32),
    **{"mul_routed_weight": True, "top_k": 2},
    config={"TILE_SIZE_M": 16, "TILE_SIZE_N": 64, "TILE_SIZE_K": 32, "GROUP_SIZE_M": 1},
    **{"compute_type": torch.float16, "use_fp8_w8a8": False},
)


def expert_gradients(dout, h, w2, dh, ds, b2, db2, scaled, scores, offsets, gather, scatter, kind):
    owner = torch.arange(4).repeat_interleave(offsets.diff())
    back = (w2[owner] @ dout[gather.long(), :, None])[..., 0]
    gain, h = scores[scatter.long(), None], h.requires_grad_()
    y = fn.silu(h[:, :128]) * h[:, 128:]
    return {"dh": torch.autograd.grad(y, h, back * gain)[0], "a_prime": (y * gain).detach()}


ranked = experts.flatten().argsort(stable=True).int()
case(
    "moe_actgrad_bwd",
    expert_gradients,
    **{"dout": half(24, 64), "h": half(48, 256), "w2": half(4, 128, 64), "dh": half(48, 256)},
    **{"ds": torch.zeros(48), "b2": None, "db2": None, "a_prime": half(48, 128)},
    topk_scores=torch.rand(48),
    expert_frequency_offset=fn.pad(experts.flatten().bincount().cumsum(0), (1, 0)).int(),
    **{"x_gather_idx": ranked // 2, "s_scatter_idx": ranked, "activation_type": "swiglu"},
)
