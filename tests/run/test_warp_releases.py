"""`--warp` chooses whose meaning applies. Without it that is 1.17's, with a warning."""

import json

import numpy as np
import pytest
from harness import KERNELS, run_tilec
from numpy.testing import assert_allclose, assert_array_equal

SOURCE = "warp_releases.py"


@pytest.mark.parametrize("is_new", [False, True])
def test_values(build, is_new):
    library = build(SOURCE, *["--warp=1.20"] * is_new)
    a, b, out = np.int32([7, -7, 7, -7]), np.int32([2, 2, -2, -2]), np.zeros((3, 4), np.int32)
    library.divide(4, a, b, out)
    assert_array_equal(out[0], [3, -4, -4, 3] if is_new else [3, -3, -3, 3])
    assert_array_equal(out[1:], [[-4 if is_new else -3] * 4, [0, -6, -5, 1]])

    steps = np.full(5, -1, np.int32)
    library.every_third(1, steps)
    assert_array_equal(steps, [0, 3, 6, 9 if is_new else -1, -1])

    v, length = np.float16([[300, 400, 0]]), np.zeros(1, np.float16)
    library.lengths(1, v, length)
    assert_allclose(
        [*v[0], *length], [0.6, 0.8, 0, 500] if is_new else [0, 0, 0, np.inf], atol=1e-3
    )

    c = np.full((4, 4), np.nan, np.float32)
    library.product(1, np.ones((4, 4), np.float32), c, 0.0)
    assert_array_equal(c, 8 if is_new else np.nan)


def warned_lines(*options):
    done = run_tilec(KERNELS / SOURCE, "--emit=ir", "--diagnostics=json", *options)
    found = map(json.loads, done.stderr.splitlines())
    return [each["line"] for each in found if each["severity"] == "warning"]


def test_only_lines_that_may_differ_get_a_warning():
    assert warned_lines() == [9, 10, 16, 22, 23, 29]


@pytest.mark.parametrize("release", ["1.17", "1.20"])
def test_choosing_a_release_ends_the_warnings(release):
    assert warned_lines("--warp", release) == []
