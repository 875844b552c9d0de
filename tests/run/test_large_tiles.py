import numpy as np
import pytest
from harness import assert_no_stray_writes, cdiv, laid_out, poisoned

SOURCE = "large_tiles.py"


@pytest.mark.parametrize("layout", ["compact", "unaligned"])
@pytest.mark.parametrize("dtype", [np.int8, np.float32, np.float64])
def test_transpose(build, rng, dtype, layout):
    x = laid_out(rng.integers(-100, 100, (144, 272)).astype(dtype), layout)
    out = poisoned(x.T.shape, dtype, layout)
    kernel = getattr(build(SOURCE), f"turn{8 * x.itemsize}")
    kernel((cdiv(144, kernel.constants["M"]), cdiv(272, kernel.constants["N"])), x, out)
    np.testing.assert_array_equal(out, x.T)
    assert_no_stray_writes(out)


def test_collectives_and_views(build, rng):
    x = laid_out(rng.integers(-100, 100, (64, 1000), np.int32))
    columns, running, halves = (poisoned((rows, 1000), np.int32) for rows in (1, 64, 64))
    build(SOURCE).sums(1, x, columns, running, halves)
    np.testing.assert_array_equal(columns[0], x.sum(axis=0))
    np.testing.assert_array_equal(running, x[::-1].cumsum(axis=0)[::-1])
    np.testing.assert_array_equal(halves, np.roll(x, 32, axis=0))


@pytest.mark.parametrize("limit", [-1, 13, 16, 99])
@pytest.mark.parametrize("shift", [0, 4, -3, 2**31 - 8, -(2**31) + 8])
def test_counting_indices(build, rng, shift, limit):
    x = laid_out(rng.standard_normal((6, 24), np.float32))
    out = laid_out(np.zeros((9, 28), np.float32))
    build(SOURCE).shifted(1, x, out, shift, limit)
    expected = np.zeros_like(out)
    for row, column in np.ndindex(6, min(max(limit, 0), 32)):
        inside = row not in (0, 3) and 0 <= column + shift < 24
        if 0 <= column - shift < 28:
            expected[row + 1, column - shift] = x[row - 1, column + shift] if inside else 7
    np.testing.assert_array_equal(out, expected)
    assert_no_stray_writes(out)


def test_a_block_sees_its_own_writes(build):
    x = laid_out(np.arange(512, dtype=np.int32))
    build(SOURCE).rotate(1, x, 3)
    np.testing.assert_array_equal(x, np.roll(np.arange(512), -3 * 67) + 3)


@pytest.mark.parametrize("layout", ["compact", "unaligned"])
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_blocks_add_to_one_box(build, rng, dtype, layout):
    x = laid_out(rng.integers(-4, 5, (50 * 32, 56)).astype(dtype))
    total = laid_out(np.ones((30, 56), dtype), layout)
    getattr(build(SOURCE), f"pile{8 * x.itemsize}")(50, x, total)
    np.testing.assert_array_equal(total, 1 + x.reshape(50, 32, 56).sum(axis=0)[:30])
    assert_no_stray_writes(total)


@pytest.mark.parametrize(("pitch", "width"), [(128, 128), (131, 128), (128, 125)])
@pytest.mark.parametrize("columns", [128, 124])
def test_chosen_rows(build, rng, columns, pitch, width):
    table = laid_out(rng.standard_normal((9, columns)).astype(np.float16), "padded")
    picks = np.arange(16, dtype=np.int32) * 5 % 11 - 1
    out = laid_out(np.zeros(16 * pitch, np.float16))
    build(SOURCE).move_rows(1, table, picks, out, pitch, width)
    padded = np.pad(table, [(1, 1), (0, 128 - columns)], constant_values=-1)
    expected = np.pad(padded[picks + 1, :width], [(0, 0), (0, pitch - width)])
    np.testing.assert_array_equal(out.reshape(16, pitch), expected)
    assert_no_stray_writes(out)


def test_parts_of_a_tile(build, rng):
    x, out = laid_out(rng.integers(-99, 99, (64, 64), np.int32)), np.zeros((4, 64, 32), np.int32)
    build(SOURCE).parts(1, x, out)
    np.testing.assert_array_equal(out[:3], [x[:, 1::2], x[:, 32:], x[32:].T])
    counted = np.arange(4096).reshape(64, 64)
    np.testing.assert_array_equal(out[3, :16, :16], x[48:, 32:48] + counted[16:32, 48:])


@pytest.mark.parametrize("grid", [(1, 1), (3, 7), (67, 65)])
def test_each_small_block_runs_once(build, rng, grid):
    count = grid[0] * grid[1]
    x = rng.integers(-99, 99, (count + 3, 32), np.int32)
    out, tops = np.zeros_like(x), np.zeros(count + 3, np.int32)
    build(SOURCE).groups(grid, x.ravel(), out.ravel(), tops)
    np.testing.assert_array_equal(out[:count], ((x // 8).cumsum(axis=1) + x % 16)[:count])
    np.testing.assert_array_equal(tops[:count], x.max(axis=1)[:count])
    assert not out[count:].any() and not tops[count:].any()


def test_a_factor_too_long_for_shared_memory(build, rng):
    a, b = (rng.integers(-9, 9, shape).astype(np.float64) for shape in [(1, 2), (2, 32768)])
    out = poisoned((1, 32768), np.float64)
    build(SOURCE).long_row(1, a, b, out)
    np.testing.assert_array_equal(out, a @ b)
