"""Host functions whose backward entries keep only some of their temporaries."""

import warp as wp

Line = wp.array[float]


@wp.kernel
def pull(x: Line, force: Line):
    i = wp.tid()
    wp.atomic_add(force, (i + 1) % len(force), wp.sin(x[i]))


@wp.kernel
def move(x: Line, older: Line, force: Line, new: Line):
    i = wp.tid()
    new[i] = 0.5 * x[i] * older[i] + force[i]


@wp.kernel
def scale_and_shift(x: Line, y: Line):
    i = wp.tid()
    y[i] = y[i] * x[i] + x[i]


# tilec: leapfrog = leapfrog(wp.array[float], int32).options(backward=True)
def leapfrog(x, steps):
    older = x
    for step in range(steps):
        force, new = wp.zeros(len(x) + step % 3), wp.empty_like(x)
        wp.launch(pull, len(x), [x, force])
        wp.launch(move, len(x), [x, older, force, new])
        older, x = x, new
    return x


# tilec: horner = horner(wp.array[float]).options(backward=True)
def horner(x):
    y = wp.zeros_like(x)
    for _ in range(2):
        wp.launch(scale_and_shift, len(x), [x, y])
    return y


@wp.kernel
def scale_and_shift_backward(x: Line, y: Line, unused: Line, neither: Line):
    """It has the name and the parameters of another's gradient."""
    y[wp.tid()] += 3.0 * x[wp.tid()]


# tilec: namesakes = namesakes(wp.array[float]).options(backward=True)
def namesakes(x):
    y = wp.zeros_like(x)
    wp.launch(scale_and_shift_backward, len(x), [x, y, x, x])
    wp.launch(scale_and_shift, len(x), [x, y])
    return y
