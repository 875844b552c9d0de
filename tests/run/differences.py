"""Checks backward entries against central differences, in float64."""

import numpy as np
from harness import laid_out

# The long step may straddle a jump, and the short one magnifies the order in which atomics round.
STEPS = (1e-6, 1e-7)


def has_gradient(argument):
    return isinstance(argument, np.ndarray) and argument.dtype.kind == "f"


def after_forward(entry, grid, arguments):
    arguments = [laid_out(a) if isinstance(a, np.ndarray) else a for a in arguments]
    entry(grid, *arguments)
    return arguments


def assert_matches_differences(library, name, grid, *arguments, layout="compact"):
    """Takes the kernel as a function from all its arrays to all its arrays, and compares the
    backward entry's product with a random seed against slopes in random directions."""
    rng = np.random.default_rng(0)
    forward, backward = library.entries[name], library.entries[f"{name}_backward"]
    places = [i for i, argument in enumerate(arguments) if has_gradient(argument)]
    seeds = [rng.standard_normal(arguments[i].shape) for i in places]
    gradients = [laid_out(seed, layout) for seed in seeds]
    left = after_forward(forward, grid, arguments)
    before = [left[i].copy() for i in places]
    backward(grid, *left, *gradients)
    for i, values in zip(places, before, strict=True):
        np.testing.assert_array_equal(left[i], values, "backward wrote to a forward argument")

    def loss(place, change):
        moved = list(arguments)
        moved[place] = arguments[place] + change
        left = after_forward(forward, grid, moved)
        return sum((left[i] * seed).sum() for i, seed in zip(places, seeds, strict=True))

    for place, gradient in zip(places, gradients, strict=True):
        for _ in range(2):
            direction = rng.standard_normal(gradient.shape)
            found = (gradient * direction).sum()
            tolerance = {"rtol": 1e-6, "atol": 1e-6 * (1 + np.linalg.norm(gradient))}
            for step in STEPS:
                rise = loss(place, step * direction) - loss(place, -step * direction)
                slope = rise / (2 * step)
                assert np.isfinite(slope)
                if np.isclose(found, slope, **tolerance):
                    break
            message = f"the gradient of argument {place} of {name}"
            np.testing.assert_allclose(found, slope, **tolerance, err_msg=message)
