"""cuTile's loads, stores, views and atomics."""

import ml_dtypes
import numpy as np
import pytest
from harness import assert_no_stray_writes, laid_out, poisoned
from numpy.testing import assert_array_equal


@pytest.fixture
def kernels(build):
    return build("cutile_memory.py")


def counting(shape, dtype, layout="strided"):
    return laid_out(np.arange(1, np.prod(shape) + 1).reshape(shape).astype(dtype), layout)


def test_padding_modes(kernels):
    x, out = counting((3, 5), np.float32), poisoned((3, 4, 8), np.float32)
    kernels.padded(1, x, out)
    for tile, padding in zip(out, [0, np.nan, -np.inf], strict=True):
        assert_array_equal(tile, np.pad(x, [(0, 1), (0, 3)], constant_values=padding))


def test_order_permutes_the_axes_of_the_array(kernels):
    x, out = counting((7, 3, 5), np.int16), poisoned((5, 7, 3), np.int16, "padded")
    kernels.reordered((3, 2, 2), x, out)
    assert_array_equal(out, x.transpose(2, 0, 1))
    assert_no_stray_writes(out)


def test_gather_checks_each_axis_and_never_wraps(kernels):
    x, out = counting((5, 4), np.float16), poisoned((8, 4), np.float16)
    rows = np.array([4, -1, 0, 5, 2, 2**32 + 1, 2, 1])
    kernels.picked(1, x, rows, out)
    expected = np.array([x[row] if 0 <= row < 5 else [-1] * 4 for row in rows])
    expected[:, 2] = -1
    assert_array_equal(out, expected[::-1])


def test_slices_have_their_own_bounds(kernels):
    x, out = counting((4, 12), np.int32), laid_out(np.zeros((5, 8), np.int32))
    kernels.sliced(1, x, out, 3, 8)
    assert_array_equal(out[2:4], np.pad(x[1:3, 3:8], [(0, 0), (0, 3)]) + 5)
    assert not out[:2].any() and not out[4].any()


def test_traversal_steps_make_tiles_overlap(kernels):
    x, out = counting((20,), np.float32), poisoned(7, np.float32)
    kernels.windows(1, x, out)
    assert_array_equal(out, [x[start : start + 8].sum() for start in range(0, 20, 3)])


def test_atomic_stores_of_a_view(kernels):
    out = laid_out(np.zeros((2, 6), np.int32), "padded")
    kernels.overlapped(5, out)
    assert_array_equal(out, [np.convolve([1] * 5, [1, 2, 3, 4])[:6]] * 2)
    assert_no_stray_writes(out)


def test_raw_memory(kernels):
    x, out = counting((5, 6), np.int32), poisoned(8, np.int32)
    expected = x.copy()
    kernels.raw(1, x, out)
    assert_array_equal(out, [*expected.diagonal(), -1, -1, -1])
    expected[0, 0], expected[1, 1], expected[0, 1] = 100, 100, 1000
    assert_array_equal(x, expected)


def test_advanced_indexing(kernels):
    x, out = counting((6, 7), np.float32), poisoned((4, 4), np.float32)
    kernels.advanced(1, x, np.array([5, 0, 6, 2], np.int32), out, 4)
    assert_array_equal(out, np.pad(x, [(0, 1), (0, 1)])[[5, 0, 6, 2], 4:8][:, ::-1])


@pytest.mark.parametrize(("name", "dtype"), [("atomics", np.int32), ("atomics_u64", np.uint64)])
def test_atomics_give_the_old_values(kernels, rng, name, dtype):
    before = rng.integers(-50, 50, (8, 6)).astype(dtype)
    update = rng.integers(-50, 50, 6).astype(dtype)
    before[7, ::2] = update[::2]
    x, old = laid_out(before, "strided"), poisoned((8, 6), dtype)
    kernels.entries[name](1, x, update, old)
    rules = [np.add, np.minimum, np.maximum, lambda a, b: b]
    rules += [np.bitwise_and, np.bitwise_or, np.bitwise_xor, lambda a, b: np.where(a == b, 99, a)]
    assert_array_equal(x, [rule(row, update) for rule, row in zip(rules, before, strict=True)])
    assert_array_equal(old, before)
    assert_no_stray_writes(x)


@pytest.mark.parametrize(("name", "dtype"), [("histogram", "f4"), ("histogram_f16", "f2")])
def test_colliding_atomics_all_count(kernels, rng, name, dtype):
    x, counts = rng.integers(0, 9, 2048).astype(np.uint8), np.zeros(7, dtype)
    kernels.entries[name](64, x, counts)
    assert_array_equal(counts, np.bincount(x)[:7])


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_atomics_on_rows_of_narrow_floats(kernels, rng, dtype):
    x, sums = rng.integers(-3, 4, (40, 64)), np.ones(50, dtype)
    kernels.entries[f"add_rows_{sums.dtype}"](40, x.astype(dtype), sums)
    assert_array_equal(sums.astype(int), x.sum(0)[:50] + 1)


def test_a_spin_lock_guards_plain_accesses(kernels):
    total = np.zeros(64, np.int32)
    kernels.locked(40, np.zeros(1, np.int32), total)
    assert_array_equal(total, 40 * np.arange(64))


def test_a_block_sees_its_own_stores(kernels):
    x = counting((16, 16), np.int32, "compact")
    expected = x.copy()
    for _ in range(3):
        expected = expected.T + 1
        expected[0, 1] = expected[15, 14] * 2
    kernels.rereads(1, x)
    assert_array_equal(x, expected)


def test_lists_tuples_and_static_extents(kernels):
    a, b, out = counting((8,), np.int32), -counting((9,), np.int32), poisoned(8, np.int32)
    kernels.arguments(1, [a, b], out, 5 << 32)
    assert_array_equal(out, (5 * 2 + a * 3) * 2 + b[:8] * 3)
    assert kernels.arguments.constants == {"SCALES_0": 2, "SCALES_1_0": 3}
