"""Our own uses of Warp's host interface, for the worker to run under `python -m tilec`."""

import functools
import importlib
import os
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np
import warp as wp
from numpy.testing import assert_array_equal

wp.set_device("cpu")


@wp.kernel
def double_and_add(x: wp.array[float], amount: float):
    assert amount >= 0.0
    x[wp.tid()] = 2.0 * x[wp.tid()] + amount


@wp.kernel
def count_down(left: wp.array[int]):
    left[0] -= 1


@wp.kernel
def square(x: wp.array[float], y: wp.array[float]):
    y[wp.tid()] = x[wp.tid()] * x[wp.tid()]


@wp.func_native("""
#if defined(__CUDA_ARCH__)
for (int apart = 16; apart > 0; apart /= 2) x += __shfl_xor_sync(0xffffffff, x, apart);
#endif
return x;
""")
def sum_of_lanes(x: int) -> int: ...


@wp.kernel(enable_backward=False)
def count_to(n: int, out: wp.array[int]):
    block, lane = wp.tid()
    own = 0
    for i in range(lane, n, wp.block_dim()):
        own += i
    out[block] = sum_of_lanes(own)


class Snippets(unittest.TestCase):
    def test_one_that_counts_on_a_single_lane_gets_it(self):
        out = wp.zeros(2, dtype=int)
        wp.launch_tiled(count_to, dim=2, inputs=[100, out], block_dim=32)
        assert_array_equal(out.numpy(), 4950)


class Graphs(unittest.TestCase):
    def test_launches_run_at_each_replay_in_order_and_not_before(self):
        x, between = wp.ones(2), wp.zeros(2)
        with wp.ScopedCapture() as capture:
            command = wp.launch(double_and_add, 2, [x, 1.0], record_cmd=True)
            command.launch()
            wp.copy(between, x)
            command.set_param_by_name("amount", 10.0)
            command.launch()
        assert_array_equal(x.numpy(), 1)
        for _ in range(2):
            wp.capture_launch(capture.graph)
        assert_array_equal([between.numpy(), x.numpy()], [[33, 33], [76, 76]])

    def test_conditions_are_tested_at_the_replay(self):
        x, left = wp.zeros(2), wp.zeros(1, dtype=int)

        def trip():
            wp.launch(double_and_add, 2, [x, 1.0])
            wp.launch(count_down, 1, [left])

        with wp.ScopedCapture() as capture:
            wp.capture_while(left, trip)
        left.fill_(3)
        wp.capture_launch(capture.graph)
        assert_array_equal(x.numpy(), 7)

    def test_backward_pass_is_captured(self):
        x, y = wp.zeros(2, requires_grad=True), wp.zeros(2, requires_grad=True)
        with wp.ScopedCapture() as capture:
            with wp.Tape() as tape:
                wp.launch(square, 2, [x, y])
            y.grad.fill_(1.0)
            tape.backward()
        x.fill_(3.0)
        wp.capture_launch(capture.graph)
        assert_array_equal(x.grad.numpy(), 6)

    def test_failed_launch_fails_the_replay_and_saving_is_refused(self):
        with wp.ScopedCapture(apic=True) as capture:
            wp.launch(double_and_add, 2, [wp.zeros(2), -1.0])
        with self.assertRaisesRegex(RuntimeError, "amount >= 0.0"):
            wp.capture_launch(capture.graph)
        with self.assertRaisesRegex(RuntimeError, "cannot be saved"):
            wp.capture_save(capture.graph, "unwritten")


@wp.kernel
def tripled(x: wp.array[float]):
    x[0] = wp.static(make_scaling())(x[0])


def make_scaling():
    @functools.partial(wp.func, name=f"scale_{os.getpid()}")
    def scale(x: float):
        return 3.0 * x

    return scale


class Packages(unittest.TestCase):
    def test_static_call_of_a_function_further_down(self):
        x = wp.ones(1)
        wp.launch(tripled, 1, [x])
        assert_array_equal(x.numpy(), [3])

    def test_module_whose_name_ends_like_warps_keeps_its_functions(self):
        with tempfile.TemporaryDirectory() as root:
            source = Path(root, "rover_warp/_src/math.py")
            source.parent.mkdir(parents=True)
            source.write_text(
                "import warp as wp\n@wp.func\ndef quat_inverse(q: wp.quat):\n"
                "    return wp.quat(q[0], -q[1], -q[2], -q[3])\n"
            )
            sys.path.append(root)
            own = importlib.import_module("rover_warp._src.math")

            @wp.kernel
            def invert(q: wp.array[wp.quat]):
                q[0] = own.quat_inverse(q[0])

            q = wp.array(np.float32([[1, 2, 3, 4]]), dtype=wp.quat)
            wp.launch(invert, 1, [q])
        assert_array_equal(q.numpy(), [[1, -2, -3, -4]])
