"""What the backward entry of a host function keeps, saves and reuses."""

import re

import numpy as np
import pytest
from harness import KERNELS, run_tilec
from numpy.testing import assert_allclose


@pytest.fixture
def lib(build):
    return build("host_undoing.py")


def leapfrog(x, steps):
    older = x
    for step in range(steps):
        force = np.roll(np.pad(np.sin(x), (0, step % 3)), 1)
        older, x = x, 0.5 * x * older + force[: len(x)]
    return x


@pytest.mark.parametrize(("steps", "size"), [(0, 1), (1, 1), (8, 1), (37, 0.03)])
def test_the_gradients_of_trips_take_turns_in_their_buffers(lib, rng, steps, size):
    """On CUDA, the last has more trips than one clear serves."""
    (x, seed), gradient = rng.uniform(-1, 1, (2, 70)).astype(np.float32), np.zeros(70, np.float32)
    x *= size
    assert_allclose(lib.leapfrog(x, steps), leapfrog(x, steps), atol=1e-5, equal_nan=False)
    lib.leapfrog_backward(x, steps, np.zeros_like(x), gradient, seed.copy())
    slopes = [seed @ leapfrog(x + 1e-30j * nudge, steps).imag * 1e30 for nudge in np.eye(70)]
    assert_allclose(gradient, slopes, atol=1e-5, equal_nan=False)


def test_a_trip_keeps_only_what_its_gradient_reads():
    done = run_tilec(KERNELS / "host_undoing.py", "--emit", "ir=pack-temporaries")
    backward = done.stdout.split("kernel leapfrog_backward(")[1].split("\nkernel ")[0]
    trip = re.search(r" = for .*?^  }", backward, re.M | re.S)[0]
    assert sum("count=" not in line for line in re.findall(r"allocate .*", trip)) == 1
    assert " save " not in trip
    assert trip.count("batched") == trip.count("clear ") == 3


def test_zeros_are_put_back_for_a_gradient_that_reads_them(lib):
    x, gradient = np.float32([2, 3]), np.zeros(2, np.float32)
    lib.horner_backward(x, np.zeros_like(x), gradient, np.ones_like(x))
    assert_allclose(gradient, 2 * x + 1)


def test_a_kernel_that_is_named_like_a_gradient_is_not_taken_for_one(lib):
    x, gradient = np.float32([2, 3]), np.zeros(2, np.float32)
    lib.namesakes_backward(x, np.zeros_like(x), gradient, np.ones_like(x))
    assert_allclose(gradient, 6 * x + 1)
