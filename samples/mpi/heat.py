"""One step of heat flow on a plate. The grid covers the cells inside the array's border."""

import warp as wp


@wp.kernel
def step(old: wp.array2d(dtype=float), new: wp.array2d(dtype=float), rate: float):
    row, column = wp.tid()
    i = row + 1
    j = column + 1
    around = old[i - 1, j] + old[i + 1, j] + old[i, j - 1] + old[i, j + 1]
    new[i, j] = old[i, j] + rate * (around - 4.0 * old[i, j])
