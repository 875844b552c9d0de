"""Merged blocks write what the grid's own blocks would, once, and nothing else."""

import re

import numpy as np
import pytest
from harness import KERNELS, cdiv, run_tilec
from numpy.testing import assert_array_equal

SIDE = 16


@pytest.fixture
def library(build, backend):
    if backend.startswith(("twin", "cuda")):
        pytest.skip("only the CPU merges")
    return build("merging.py")


def integers(rng, *shape, dtype=np.float32):
    return rng.integers(-2, 3, shape).astype(dtype)


def tiles_of(name, rows, columns):
    """The tile of each block, in the grid's order."""
    if name == "grouped":
        groups = [range(first, min(first + 6, rows)) for first in range(0, rows, 6)]
        return [(i, j) for group in groups for j in range(columns) for i in group]
    return [(i, j) for i in range(rows) for j in range(columns)]


@pytest.mark.parametrize("name", ["plain", "by_rows", "grouped", "bytes"])
@pytest.mark.parametrize(("depth", "first", "missing"), [(600, 1, 0), (256, 0, 3), (40, 5, 1)])
def test_any_grid_and_any_trips(library, rng, name, depth, first, missing):
    m, n, dtype = 1030, 1000, np.int8 if name == "bytes" else np.float32
    a, b = integers(rng, m, depth, dtype=dtype), integers(rng, n, depth, dtype=dtype)
    c, bias = integers(rng, m, n), integers(rng, n)
    rows, columns = cdiv(m, SIDE), cdiv(n, SIDE)
    if name in ("plain", "bytes"):
        grid = (rows - missing, columns - missing)
        tiles = tiles_of(name, *grid)
    else:
        grid = rows * columns - missing * (2 * columns + 1)
        tiles = tiles_of(name, rows, columns)[:grid]
    covered = np.zeros((rows, columns), np.float32)
    covered[tuple(np.transpose(tiles))] = 1
    sums = np.float32(a[:, 32 * first :]) @ np.float32(b[:, 32 * first :]).T
    wanted = c + np.maximum(sums + bias, 0) * covered.repeat(SIDE, 0).repeat(SIDE, 1)[:m, :n]
    library.entries[name](grid, a, b, c, bias, first)
    assert_array_equal(c, wanted)


def test_each_item_of_a_batch_merges_alone(library, rng):
    a, b, c = integers(rng, 9, 150, 300), integers(rng, 9, 300, 200), integers(rng, 9, 150, 200)
    library.batched((9, 10, 13), a, b, c)
    assert_array_equal(c, a @ b + np.arange(9)[:, None, None])


def test_blocks_and_trips_that_differ_stay_apart(library, rng):
    a, b, c = integers(rng, 256, 320), integers(rng, 320, 256), integers(rng, 256, 256)
    library.decayed((16, 16), a, b, c)
    total = (a * np.repeat([-1, 1] * 5, 32)) @ b
    largest = total.reshape(256, 16, SIDE).max(2).repeat(SIDE, 1)
    assert_array_equal(c, total + np.arange(256)[:, None] // SIDE + largest)


def test_the_usual_orders_of_blocks_merge():
    done = run_tilec(KERNELS / "merging.py", "--target=cpu", "--emit=ir=merge-trips")
    largest = {
        text.partition("(")[0]: max(re.findall(r"(?:matmul|mma) .* : (\d+x\d+)", text))
        for text in done.stdout.split("kernel ")[1:]
    }
    merged = dict.fromkeys(["plain", "by_rows", "grouped", "bytes", "batched"], "64x64")
    assert largest == merged | {"decayed": "16x16"}
