"""Warp kernels whose stores meet, for the tests of kept gradients."""

import warp as wp

F = wp.float64
Line = wp.array(dtype=F)


@wp.kernel
def all_to_one(x: Line, out: Line):
    out[0] = x[0] * x[1]


@wp.kernel
def pairs_agree(x: Line, out: Line):
    i = wp.tid() // 2
    out[i] = wp.sin(x[i])


@wp.kernel
def stored_twice(x: Line, out: Line):
    i = wp.tid()
    out[i] = x[i]
    if i % 2 == 0:
        out[i] = x[i] * x[i]


@wp.kernel
def either_array(x: Line, out: Line, other: Line):
    i = wp.tid() // 2
    chosen = out
    if i % 3 == 0:
        chosen = other
    chosen[i] = wp.sin(x[i])


@wp.kernel
def raised(x: Line, out: Line):
    i = wp.tid()
    out[i] = x[i]
    wp.atomic_max(out, i, x[i])


@wp.kernel
def tied(x: Line, out: Line):
    wp.atomic_max(out, 0, x[wp.tid() // 2] + F(100.0))


@wp.kernel
def rescaled(x: Line, out: Line):
    i = wp.tid()
    out[i] = x[i]
    out[i] = F(3.0) * out[i]


@wp.kernel
def in_place(x: Line, out: Line):
    i = wp.tid()
    out[i] = F(3.0) * out[i] + x[i]


@wp.kernel
def pairs_read_back(x: Line, middle: Line, out: Line):
    i = wp.tid()
    middle[i // 2] = x[i // 2]
    out[i] = F(2.0) * middle[i // 2]


@wp.kernel
def one_reads_back(x: Line, middle: Line, out: Line):
    middle[0] = x[0]
    out[0] = F(2.0) * middle[0]


@wp.struct
class Sample:
    tag: wp.int8
    value: wp.float16
    vector: wp.vec2


@wp.kernel
def fields(x: wp.array(dtype=float), out: wp.array(dtype=Sample)):
    i = wp.tid() // 4
    out[i].value = wp.float16(x[i])
    out[i].vector = wp.vec2(2.0, 4.0) * x[i]


@wp.kernel
def tiles(x: Line, out: Line):
    first = wp.tid() // 2 * 16
    wp.tile_store(out, wp.tile_load(x, 16, offset=first) * F(2.0), offset=first)
