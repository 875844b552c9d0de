"""A tape must launch an adjoint with the lanes that its kernel had."""

import unittest

import warp as wp


@wp.kernel
def total(x: wp.array[float], out: wp.array[float]):
    wp.tile_store(out, wp.tile_sum(wp.tile(x[wp.tid()])))


class Lanes(unittest.TestCase):
    def test_every_lane_gets_its_gradient(self):
        x, out = (wp.ones(n, dtype=float, device="cpu", requires_grad=True) for n in (8, 1))
        with wp.Tape() as tape:
            wp.launch(total, 8, [x, out], device="cpu", block_dim=8)
        tape.backward(out)
        assert x.grad.numpy().tolist() == [1] * 8
