"""A Warp variable keeps its value from one trip to the next, wherever it is first assigned."""

import numpy as np
import pytest
from differences import assert_matches_differences
from harness import run_tilec

X = np.array([3.0, -1.0, -2.0, 5.5, -1.5, 1.0, -4.0])
FILLED = [3, 3, 3, 5.5, 5.5, 1, 1]
EXPECTED = {
    "in_branch": FILLED * X,
    "after_loop": [0, 0, 0, 0, 0, 1, 0],
    "in_while": [9, 9, 9, 33.25, 33.25, 6, 6],
    "in_other_arm": [3, -3, 6, 5.5, -8.25, 1, -4],
    "in_inner_loop": FILLED,
    "in_nested_branch": FILLED,
    "in_unrolled_loop": [2, 2, 2, 3, 3, 1, 1],
    "past_jumps": [5.5, 0, 0, 0, 0, 0, 0],
    "of_array": FILLED,
    "of_two_types": [3, 1, 0, 0, 0, 0, 0],
    "of_tile": FILLED,
    "ruled_out": X,
    "after_ruled_out": [0, *X[:-1]],
}


@pytest.mark.parametrize("name", EXPECTED)
def test_value_and_gradient(build, name):
    library, out = build("warp_leftovers.py", "--backward"), np.zeros(7)
    library.entries[name](1, X, out)
    np.testing.assert_array_equal(out, EXPECTED[name])
    assert_matches_differences(library, name, 1, X, np.zeros(7))


def test_reading_what_another_type_may_have_replaced_is_refused(tmp_path):
    (tmp_path / "k.py").write_text("""\
import warp as wp
@wp.kernel
def k(x: wp.array[float]):
    for i in range(x.shape[0]):
        if i % 2 == 0:
            if x[i] > 0.0:
                last = x[i]
            x[i] = last
        else:
            last = i
""")
    done = run_tilec("k.py", "--emit", "ir", "--strict", cwd=tmp_path)
    assert "k.py:4:5: error: this loop may read `last` from a trip that left" in done.stderr


def test_what_only_a_static_branch_assigns_does_not_exist(tmp_path):
    (tmp_path / "k.py").write_text("""\
import warp as wp
@wp.kernel
def k(x: wp.array[float]):
    if wp.static(1 > 2):
        value = 1.0
    x[0] = value
""")
    done = run_tilec("k.py", "--emit", "ir", "--strict", cwd=tmp_path)
    assert "k.py:6:12: error: variable `value` is used before it is assigned" in done.stderr


def test_a_field_that_is_an_array_on_some_paths(build):
    out = np.zeros(7)
    build("warp_leftovers.py").of_array_field(1, X, out)
    np.testing.assert_array_equal(out, np.array([FILLED[0], X[3], *FILLED[2:]]) * np.arange(1, 8))
