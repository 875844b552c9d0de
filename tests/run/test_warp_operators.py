import numpy as np
import pytest
import tilec


def test_a_function_replaces_the_operator_for_the_types_that_it_takes(build):
    z, x, n = np.float32([[1, 2], [1, 1]]), np.float32([1, 1]), np.int32([1])
    build("warp_operators.py").operators(1, z, x, n)
    assert (z.tolist(), x.tolist(), n.tolist()) == ([[-6, 8], [4, 1]], [4, -4], [-4])


def test_a_function_may_end_with_no_return_on_a_path_that_is_not_taken(build, backend):
    kernel, x = build("warp_operators.py").signs_with_no_last_return, np.float32([3, -2])
    kernel(2, x)
    assert x.tolist() == [3, 4]
    if backend == "cpu":  # elsewhere a failed assertion ends the stream
        with pytest.raises(tilec.LaunchError, match="`by_sign` ends with no `return`"):
            kernel(2, np.float32([1, np.nan]))
