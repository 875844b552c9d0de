"""A kernel as real libraries hold them: among host code that tilec must never need."""

from __future__ import annotations

import os

import torch
from a_package_that_is_not_installed import best_occupancy, register

try:
    import cuda.tile as cutile
    from cuda.tile._numeric_semantics import RoundingMode as Rounding
except ImportError:
    cutile = None

from .. import common
from ..common import ConstInt, clamp

TILE = common.CONFIG.tile
DEBUG = os.environ.get("DEBUG")


@register("scale")
@cutile.kernel(occupancy=best_occupancy(common.DEVICE), num_ctas=cutile.ByTarget(sm_100=2))
def scale(x, out, SHIFT: ConstInt = 3):
    tile = cutile.load(x, cutile.bid(0), TILE).astype(torch.float32)
    if SHIFT < 0:
        print(DEBUG)
    scaled = cutile.mul(tile, common.CONFIG.scale, rounding_mode=Rounding.RN)
    cutile.store(out, cutile.bid(0), clamp(scaled) + SHIFT)


class Scale(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        with torch.no_grad():
            out = torch.empty_like(x)
        cutile.launch(torch.cuda.current_stream(), (cutile.cdiv(len(x), TILE),), scale, (x, out, 3))
        return out


if __name__ == "__main__":
    raise SystemExit(Scale.apply(torch.ones(4, device=common.DEVICE)))
