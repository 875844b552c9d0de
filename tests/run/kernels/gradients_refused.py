"""Kernels with no gradient that tilec can stand behind. Each error names the marked line."""

import warp as wp

Line = wp.array(dtype=float)
Counts = wp.array(dtype=int)


@wp.kernel
def squared_in_place(a: Line):
    a[0] = a[0] * a[0]  # refused: the gradient needs the values of `a` from here


@wp.kernel
def shifted_in_place(a: Line):
    i = wp.tid()
    ahead = a[i + 1]  # refused: may overwrite them
    a[i] = wp.sin(ahead)


@wp.kernel
def overwritten_next_trip(x: Line, a: Line, out: Line, n: int):
    for i in range(n):
        out[i] = wp.sin(a[i + 1])  # refused: the gradient needs the values of `a`
        a[i] = x[i]


@wp.kernel
def overwritten_index(x: Line, picks: Counts, out: Line):
    i = wp.tid()
    out[i] = x[picks[i]]  # refused: the gradient needs the values of `picks`
    picks[i] = 0


@wp.kernel
def counted(x: Line, counter: Counts, out: Line):
    slot = wp.atomic_add(counter, 0, 1)  # refused: what this atomic operation returned
    out[slot] = x[wp.tid()]


@wp.kernel
def running_total(x: Line, total: Line, out: Line):
    out[wp.tid()] = wp.atomic_add(total, 0, x[wp.tid()])  # refused: and so on timing


@wp.kernel
def swapped(x: Line, out: Line):
    wp.atomic_cas(out, 0, 0.0, x[0])  # refused: whether this compare-and-swap took place


@wp.kernel
def from_bits(x: Line, out: Line):
    bits = wp.cast(x[0], wp.int32) >> 1
    out[0] = wp.cast(bits, wp.float32)  # refused: it makes a float from bits


@wp.func
def noisy_add(a: float, b: float):
    wp.printf("%f\n", a)
    return a + 2.0 * b


# tilec: noisy_combiner = noisy_combiner().options(tiled=True)
@wp.kernel
def noisy_combiner(x: Line, out: Line):
    top = wp.tile_reduce(noisy_add, wp.tile_load(x, shape=8))  # refused: the elements has effects
    wp.tile_store(out, top)
