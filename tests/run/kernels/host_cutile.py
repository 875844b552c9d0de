from dataclasses import dataclass

import cuda.tile as ct
import torch

ZERO = ct.PaddingMode.ZERO


@ct.kernel
def rms_kernel(x, w, out, eps, N: ct.Constant[int], TILE: ct.Constant[int]):
    row = ct.load(x, (ct.bid(0), 0), (1, TILE), padding_mode=ZERO)
    scale = ct.rsqrt(ct.sum(row * row) / N + eps)
    ct.store(out, (ct.bid(0), 0), row * scale * ct.load(w, 0, TILE, padding_mode=ZERO))


@ct.kernel
def scale_kernel(x, out, factor, TILE: ct.Constant[int]):
    ct.store(out, ct.bid(0), ct.load(x, ct.bid(0), TILE) * factor)


def rms_norm(x, weight, eps=1e-6):
    rows, width = x.shape
    if weight.shape[0] != width:
        raise ValueError(f"weight has {weight.shape[0]} elements, not {width}")
    out = torch.empty_like(x)
    tile = max(16, 1 << (width - 1).bit_length())
    arguments = (x, weight, out, eps, width, tile)
    ct.launch(torch.cuda.current_stream(), (rows,), rms_kernel, arguments)
    return out


@dataclass
class Layer:
    weight: torch.Tensor
    gain: float


def layers(x, stack, repeats):
    for _ in range(repeats):
        for layer in stack:
            x = rms_norm(x, layer.weight) * layer.gain + x
    return x


def scaled(x, factor):
    flat = x.contiguous().view(-1)
    out = torch.empty_like(flat)
    kernel = scale_kernel.replace_hints(occupancy=2)
    ct.launch(None, (ct.cdiv(flat.numel(), 64),), kernel, (flat, out, factor, 64))
    return out.view_as(x)


class Reversal(torch.autograd.Function):
    """Its `backward` is not the derivative, so a test can tell which was used."""

    signs = {}  # noqa: RUF012

    @staticmethod
    def forward(ctx, x, factor):
        if x.dtype not in Reversal.signs:
            Reversal.signs[x.dtype] = -1
        ctx.save_for_backward(x)
        ctx.factor = factor * Reversal.signs[x.dtype]
        return scaled(x, factor)

    @staticmethod
    def backward(ctx, gradient):
        (x,) = ctx.saved_tensors
        return scaled(gradient, ctx.factor) + x, None


def reversal(x, factor):
    return Reversal.apply(x, factor) * 3


def write_then_check(x, n):
    ct.launch(None, (1,), scale_kernel, (x, x, 0.0, 64))
    assert n > 0, "n must be positive"


@ct.kernel
def add_up(arrays, out):
    total = ct.zeros((4,), ct.float32)
    for i in range(len(arrays)):
        total += ct.load(arrays[i], 0, 4)
    ct.store(out, 0, total)


def listed(x, y):
    pair, single = torch.empty_like(x), torch.empty_like(x)
    ct.launch(torch.cuda.current_stream(), (1,), add_up, ([x, y * 2], pair))
    ct.launch(torch.cuda.current_stream(), (1,), add_up, ([pair], single))
    return single
