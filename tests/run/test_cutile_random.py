"""Random tile programs against NumPy. TILEC_TEST_SEEDS=FIRST:LAST tries others."""

import os

import numpy as np
import pytest
import random_tiles
from harness import LAYOUTS, laid_out

SEEDS = range(*map(int, os.environ.get("TILEC_TEST_SEEDS", "0:8").split(":")))
STEPS = 12


def kernel_source(seed):
    return random_tiles.Writer(seed).kernel(f"program_{seed}", STEPS)


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    types = ", ".join(f"{dtype}[:, :]" for dtype in random_tiles.INPUTS.values())
    parts = ["import cuda.tile as ct\n"]
    for seed in SEEDS:
        parts += [f"# tilec: program_{seed} = program_{seed}({types}, int64[:, :, :])"]
        parts += [kernel_source(seed)]
    path = tmp_path_factory.mktemp("random") / "programs.py"
    path.write_text("\n".join(parts))
    return path


@pytest.mark.parametrize("seed", SEEDS)
def test_random_program(build, programs, seed):
    rng, name = np.random.default_rng(seed), f"program_{seed}"
    inputs = [
        laid_out(rng.integers(0, 8, random_tiles.INPUT_SHAPE).astype(dtype), rng.choice(LAYOUTS))
        for dtype in random_tiles.INPUTS.values()
    ]
    expected = random_tiles.expected_output(kernel_source(seed), name, inputs)
    out = np.zeros_like(expected)
    build(programs).entries[name](random_tiles.BLOCKS, *inputs, out)
    np.testing.assert_array_equal(out, expected, kernel_source(seed))
