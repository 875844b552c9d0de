"""Many worlds of one model: vectors across the worlds, and lanes that have nothing to do."""

import numpy as np
import pytest
from harness import KERNELS, assert_no_stray_writes, laid_out, run_tilec
from numpy.testing import assert_allclose, assert_array_equal

PARENT = np.array([-1, 0, 1, 0, -1, 4, 3], np.int32)
CHAINS = {"2": np.float32, "3": np.float32, "10": np.float32, "3d": np.float64}


@pytest.fixture
def lib(build):
    return build("batches.py")


def chained(scale, x):
    out = x.copy()
    for part, link in enumerate(PARENT):
        total = x[:, part]
        while link >= 0:
            factor = scale[:, link, None]
            step = total * x[:, link] * factor
            total = step * (step - total) * factor + x[:, link] * (step * total).sum(1)[:, None]
            link = PARENT[link]
        out[:, part] = np.where((total * x[:, part]).sum(1)[:, None] > 0, total, -9)
    return out


def test_fixed_worlds_go_down_the_columns(tmp_path):
    done = run_tilec(KERNELS / "batches.py", "-o", tmp_path, "--target=cpu", "--remarks")
    lines = [line for line in done.stderr.split("\n") if "along the grid's first axis" in line]
    found = {line.split("`")[1] for line in lines}
    assert found >= {"chain2", "chain3", "chain10", "chain3d", "hashed"}
    assert not any(name.startswith("any_") for name in found)


@pytest.mark.parametrize("name", CHAINS)
@pytest.mark.parametrize("grid", [(50, 7), (48, 7), (17, 3), (1, 7), (0, 7)])
@pytest.mark.parametrize("layout", ["compact", "reversed"])
def test_vectors_of_any_length(lib, rng, name, grid, layout):
    x = rng.uniform(-1, 1, (50, 7, int(name.strip("d")))).astype(CHAINS[name])
    scale = rng.uniform(0.5, 1, (50 if name == "3d" else 1, 7)).astype(x.dtype)
    expected = np.full_like(x, -9)
    out, along_rows = laid_out(expected, layout), expected.copy()
    reached = np.s_[: grid[0], : grid[1]]
    expected[reached] = chained(scale, x)[reached]
    lib.entries[f"chain{name}"](grid, PARENT, scale, laid_out(x, layout), out)
    lib.entries[f"any_chain{name}"](grid, PARENT, scale, x, along_rows)
    assert_allclose(out, expected, rtol=1e-3, atol=1e-6)
    assert_allclose(out, along_rows, rtol=1e-3, atol=1e-6)
    assert_no_stray_writes(out)


def test_the_gradient_is_that_along_rows(lib, rng):
    x, seed = rng.uniform(-1, 1, (2, 50, 7, 3)).astype(np.float32)
    scale, found = rng.uniform(0.5, 1, (1, 7)).astype(np.float32), []
    for entry in (lib.chain3_backward, lib.any_chain3_backward):
        found.append([0 * scale, 0 * x, seed.copy()])
        entry((50, 7), PARENT, scale, x, 0 * x, *found[-1])
    for fixed, general in zip(*found, strict=True):
        assert general.any()
        assert_allclose(fixed, general, rtol=1e-3, atol=1e-4)


def test_each_thread_of_three_axes_runs_once(lib, rng):
    trips, skip = np.arange(2, 7, dtype=np.int32), rng.random((50, 5)) < 0.3
    small, seen = rng.integers(0, 99, (50, 3), np.int8), np.zeros((50, 5, 3), np.uint32)
    lib.hashed(seen.shape, trips, skip, small, seen)
    for i, j in np.ndindex(5, 3):
        mixed = small[:, j].astype(np.uint32)
        for k in range(trips[i] + j):
            mixed = (mixed * 31 + int(trips[k % 5])) ^ (mixed >> 7)
        assert_array_equal(seen[:, i, j], np.where(skip[:, i], 0, mixed))


@pytest.mark.parametrize("step", [4, -3])
@pytest.mark.parametrize("late", [0, 5])
def test_an_idle_lane_ends_the_work_only_if_later_ones_are_idle(lib, step, late):
    starts = np.array([[9, 0], [3, 8], [0, 0], [7, 7], [2**31 - 3] * 2], np.int32)
    stops, seen = np.array([4, 9, 0, 20, -(2**31) + 2], np.int32), np.zeros((5, 14), np.int32)
    if step < 0:
        starts[4], stops[4] = 0, 2
    lib.listed(seen.shape, starts, stops, step, late, seen)
    ids = starts[:, None, :] + np.arange(14, dtype=np.int32)[:, None]
    for world, lane in np.ndindex(seen.shape):
        firsts = ids[world, lane] if late == 0 else [lane] * 2
        trips = sum(len(range(first, stops[world], step)) for first in firsts)
        assert seen[world, lane] == trips + 100 * (ids[world, lane, 0] <= late)
