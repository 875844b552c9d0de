"""y += a x, in the Warp dialect: an element a thread. The annotations say all that tilec needs."""

import warp as wp


@wp.kernel
def run(a: float, x: wp.array(dtype=float), y: wp.array(dtype=float)):
    i = wp.tid()
    y[i] = a * x[i] + y[i]
