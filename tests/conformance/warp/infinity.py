"""Calls the test of infinities that only Warp 1.1.0 has, from the file that TEST_FILE names."""

import importlib.util
import os
import sys
import unittest

import numpy as np
import warp as wp


class Infinity(unittest.TestCase):
    def test_every_float(self):
        spec = importlib.util.spec_from_file_location("old_arithmetic", os.environ["TEST_FILE"])
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        for dtype in (np.float16, np.float32, np.float64):
            module.test_infinity(self, wp.get_device("cpu"), dtype)
