"""The gradients of random programs. TILEC_TEST_SEEDS=100:200 tries others."""

import functools
import os

import gradient_programs as programs
import numpy as np
import pytest
from differences import assert_matches_differences

SEEDS = range(*map(int, os.environ.get("TILEC_TEST_SEEDS", "0:4").split(":")))
KINDS = [programs.CuTile, programs.WarpThreads, programs.WarpTiles]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    @functools.cache
    def written(kind):
        path = tmp_path_factory.mktemp(kind.__name__) / "programs.py"
        path.write_text(programs.source(kind, SEEDS))
        return path

    return written


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", KINDS)
def test_random_program(build, source, rng, kind, seed):
    library = build(source(kind), "--backward")
    for trips in (0, 5):
        arrays = rng.uniform(-1, 1, (4, 11, 7))
        assert_matches_differences(library, f"program{seed}", kind.GRID, *arrays, trips)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_random_program_in_a_fixed_order(build, source, rng, seed):
    library = build(source(programs.CuTile), "--backward", "--deterministic")
    for trips in (0, 5):
        assert_matches_differences(
            library, f"program{seed}", 3, *rng.uniform(-1, 1, (4, 11, 7)), trips
        )


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", KINDS)
def test_keeping_gradients_changes_no_input(build, source, rng, kind, seed):
    arrays, seeds = rng.uniform(-1, 1, (2, 4, 11, 7))
    build(source(kind), "--backward").entries[f"program{seed}"](kind.GRID, *arrays, 5)
    consumed, kept = seeds.copy(), seeds.copy()
    for gradients, options in [(consumed, []), (kept, ["--keep-output-grads"])]:
        library = build(source(kind), "--backward", *options)
        library.entries[f"program{seed}_backward"](kind.GRID, *arrays, 5, *gradients)
    np.testing.assert_allclose(kept[:2], consumed[:2], rtol=1e-9, atol=1e-9)
