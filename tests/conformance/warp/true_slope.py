"""Runs Warp 1.7.1's test_binary_ops to its end, with the right value in its one wrong assertion."""

import sys
import unittest
from unittest import mock

import numpy as np
import warp as wp
from warp.tests import test_arithmetic

WRONG_LINE = 426


class BinaryOperations(unittest.TestCase):
    def test_every_float(self):
        strict, slopes = test_arithmetic.assert_np_equal, []

        def corrected(found, expected, **tolerance):
            caller = sys._getframe(1)
            if caller.f_lineno == WRONG_LINE:  # the slope of 2 * (x % y) along y
                at = 4, caller.f_locals["i"]
                x, y = (float(caller.f_locals[name].numpy()[at]) for name in ("in1", "in2"))
                expected[at] = -2 * np.trunc(x / y)
                slopes.append(expected[at])
            strict(found, expected, **tolerance)

        with mock.patch.object(test_arithmetic, "assert_np_equal", corrected):
            for dtype in (np.float16, np.float32, np.float64):
                test_arithmetic.test_binary_ops(self, wp.get_device("cpu"), dtype)
        self.assertTrue(any(slopes))
