import numpy as np
import pytest
import tilec

SOURCE = "warp_parts.py"


def test_an_entry_of_a_sliced_row_changes_alone(build):
    matrices = np.arange(27, dtype=np.float32).reshape(3, 3, 3)
    expected = matrices.copy()
    expected[0, 1, 2] += 10
    expected[1, 1, 1] += 10
    expected[2, 1, 2] = 10
    build(SOURCE).add_to_entry(1, matrices, 1, 2)
    np.testing.assert_array_equal(matrices, expected)


@pytest.mark.parametrize("factor", [2.0, np.nan])
def test_lanes_that_agree_scale_a_tile(build, factor):
    x = np.arange(8, dtype=np.float32)
    build(SOURCE).scale(1, x, np.full(4, factor, np.float32))
    np.testing.assert_array_equal(x, np.arange(8) * factor)


def test_lanes_that_disagree_fail_the_launch(build, backend):
    if backend.startswith("cuda"):
        pytest.skip("the trap would ruin this process's context")
    with pytest.raises(tilec.LaunchError):
        build(SOURCE).scale(1, np.ones(8, np.float32), np.arange(4, dtype=np.float32))


def test_the_first_lane_may_call_a_tile_operation_alone(build):
    x = np.ones(5, np.float32)
    build(SOURCE).led(1, x, 0, 4)
    assert x.tolist() == [2, 2, 2, 2, 8]


@pytest.mark.parametrize(("leader", "survivors"), [(1, 4), (0, 3)])
def test_lanes_that_part_before_a_tile_operation_fail_the_launch(build, backend, leader, survivors):
    if backend.startswith("cuda"):
        pytest.skip("the trap would ruin this process's context")
    with pytest.raises(tilec.LaunchError):
        build(SOURCE).led(1, np.ones(5, np.float32), leader, survivors)
