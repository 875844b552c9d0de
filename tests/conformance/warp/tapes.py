"""Our own uses of `wp.Tape`, for the worker to run under `python -m tilec`."""

import unittest

import numpy as np
import warp as wp
from numpy.testing import assert_array_equal


@wp.struct
class Model:
    power: int
    x: wp.array(dtype=float)


@wp.kernel
def raise_to(model: Model, y: wp.array(dtype=float), copy: wp.array(dtype=float)):
    value = float(1.0)  # noqa: UP018
    for _ in range(model.power):
        value *= model.x[wp.tid()]
    y[wp.tid()] = value
    copy[wp.tid()] = model.x[wp.tid()]


@wp.kernel
def advance(v: wp.array(dtype=float), push: wp.array(dtype=float), new_v: wp.array(dtype=float)):
    i = wp.tid()
    new_v[i] = v[i] + v[i] * v[i] * push[i]


def array(values, **options):
    return wp.array(np.array(values, np.float32), device="cpu", requires_grad=True, **options)


class Tapes(unittest.TestCase):
    def test_struct_arguments_and_retained_gradients(self):
        model = Model()
        model.power, model.x = 3, array([1, 2])
        y, copy = array([0, 0], retain_grad=True), array([0, 0])
        with wp.Tape() as tape:
            wp.launch(raise_to, 2, [model, y, copy], device="cpu")
        tape.backward(grads={y: array([1, 1]), copy: array([10, 10])})
        assert_array_equal(model.x.grad.numpy(), [13, 22])
        assert_array_equal(y.grad.numpy(), 1)
        assert_array_equal(copy.grad.numpy(), 0)

    def test_arithmetic_on_arrays(self):
        a, b = array([1, 2, 3]), array([4, 5, 6])
        with wp.Tape() as tape:
            squares = wp.map(lambda x: x * x, a * b)
        tape.backward(grads={squares: array([1, 1, 1])})
        assert_array_equal(a.grad.numpy(), [32, 100, 216])

    def test_an_input_that_is_also_the_output(self):
        def gradients(values):
            v, push = array([2, 3]), array(values)
            with wp.Tape() as tape:
                wp.launch(advance, 2, [v, push], [v], device="cpu")
            tape.backward(grads={v: array([1, 10])})
            return v.grad.numpy(), push.grad.numpy()

        assert_array_equal(gradients([0, 0]), [[1, 10], [4, 90]])
        with self.assertRaisesRegex(Exception, "v, which the gradient needs, shares no memory"):
            gradients([0, 1])
