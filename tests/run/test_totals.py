"""Atomic additions to fixed elements, which a GPU first sums in registers. The numbers are small
integers, so that every order gives the same sum."""

import numpy as np
import pytest
from test_products import assert_variant

F32, I32 = np.float32, np.int32


@pytest.fixture
def kernels(build):
    return build("totals.py")


@pytest.fixture
def many(backend):
    """Enough blocks that each persistent one runs several, and some more than others."""
    return 20_011 if backend.startswith("cuda") else 71


@pytest.mark.parametrize("large", [0, 3])
def test_threads_add_in_loops_branches_and_helpers(kernels, backend, rng, many, large):
    x = rng.integers(-1, 2, (many * 256 - 100, 2)).astype(F32)
    x[:large, 0] = 101
    total = F32([1, 2, 3])
    count = (
        I32([5, 5]) if large else np.zeros(0, I32)
    )  # nothing may touch an element never added to
    kernels.moments(len(x), x, 1, total, count)
    assert total.tolist() == [1 + x.sum(), 2 + (x * x).sum(), 3]
    assert count.tolist() == ([5, 2] if large else [])
    assert_variant(kernels.moments, backend, "persistent")


@pytest.mark.parametrize("count", [1, 33, 1000])
def test_a_vector(kernels, backend, rng, count):
    v, total = rng.integers(-9, 9, (count, 3)).astype(np.float64), np.ones((2, 3))
    kernels.momentum(count, v, total)
    np.testing.assert_array_equal(total, [1 + v.sum(0), [1, 1, 1]])
    assert_variant(kernels.momentum, backend, "persistent")


def test_blocks_add_their_sums(kernels, backend, rng, many):
    x, total = rng.integers(0, 4, many * 128 - 5).astype(F32), F32([7])
    kernels.block_sums(len(x), x, total)
    assert total[0] == 7 + x.sum()
    assert_variant(kernels.block_sums, backend, "persistent")


def test_a_grid_of_two_axes(kernels, backend, rng, many):
    x, total = rng.integers(0, 2, (many, 600)).astype(F32), F32([7, 7])
    kernels.row_sums((many, 3), x, total)
    assert total.tolist() == [7, 7 + x.sum()]
    assert_variant(kernels.row_sums, backend, "persistent")


def test_a_thread_sees_its_addition_through_another_parameter(kernels, backend):
    total, out = F32([1]), F32([0])
    kernels.read_back(1, total, total, out)
    assert out[0] == 3
    assert_variant(kernels.read_back, backend, "general")


def test_additions_are_not_delayed_past_a_ticket(kernels, backend):
    total, out = F32([0]), F32([0])
    kernels.last_one_reads(300, np.ones(300, F32), total, I32([0]), out)
    assert (total[0], out[0]) == (300, 1)
    assert_variant(kernels.last_one_reads, backend, "general")
