"""Calls, on the CPU, the tests that Warp 1.7.1 registers only for CUDA devices."""

import unittest
from unittest import mock

import warp as wp
from warp.tests.tile import test_tile_mathdx, test_tile_mlp


class Fourier(unittest.TestCase):
    def test_float32(self):
        test_tile_mathdx.test_tile_math_fft(self, wp.get_device("cpu"), wp.vec2f)

    def test_float64(self):
        test_tile_mathdx.test_tile_math_fft(self, wp.get_device("cpu"), wp.vec2d)


class Training(unittest.TestCase):
    def test_1_lane(self):
        test_tile_mlp.test_multi_layer_nn(self, wp.get_device("cpu"))

    def test_32_lanes(self):
        """The test asks once whether the device is the CPU, to choose its block size."""
        device, answers = wp.get_device("cpu"), iter([False])
        with mock.patch.object(type(device), "is_cpu", property(lambda _: next(answers, True))):
            test_tile_mlp.test_multi_layer_nn(self, device)
