import numpy as np


def test_a_function_replaces_the_operator_for_the_types_that_it_takes(build):
    z, x, n = np.float32([[1, 2], [1, 1]]), np.float32([1, 1]), np.int32([1])
    build("warp_operators.py").operators(1, z, x, n)
    assert (z.tolist(), x.tolist(), n.tolist()) == ([[-6, 8], [4, 1]], [4, -4], [-4])
