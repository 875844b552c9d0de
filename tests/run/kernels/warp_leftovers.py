"""Variables that a loop is the first to assign, and assigns on some trips only."""

import warp as wp

Floats = wp.array[wp.float64]


@wp.struct
class Sample:
    place: int
    value: wp.vec2d


@wp.kernel
def in_branch(x: Floats, out: Floats):
    for i in range(x.shape[0]):
        if x[i] > 0.0:
            last = x[i]
        out[i] = last * x[i]


@wp.kernel
def after_loop(x: Floats, out: Floats):
    for i in range(x.shape[0]):
        if x[i] > 0.0:
            slot = i
            value = x[i]
    out[slot] = value


@wp.kernel
def in_while(x: Floats, out: Floats):
    i = int(0)  # noqa: RUF046, UP018
    while i < x.shape[0]:
        if x[i] > 0.0:
            last = Sample(i, wp.vec2d(x[i], x[i] * x[i]))
        out[i] = last.value[1] + wp.float64(last.place)
        i += 1


@wp.kernel
def in_other_arm(x: Floats, out: Floats):
    for i in range(x.shape[0]):
        if x[i] > 0.0:
            last = x[i]
        else:
            last *= x[i]
        out[i] = last


@wp.kernel
def in_inner_loop(x: Floats, out: Floats):
    for i in range(x.shape[0]):
        for j in range(int(x[i] > 0.0)):
            last = x[i + j]
        out[i] = last


@wp.kernel
def in_nested_branch(x: Floats, out: Floats):
    for i in range(x.shape[0]):
        for j in range(i + 1):
            if j == i and x[j] > 0.0:
                last = x[j]
        out[i] = last


@wp.kernel
def in_unrolled_loop(x: Floats, out: Floats):
    for i in range(x.shape[0]):
        for k in range(3):
            if x[i] > 2 * k:
                level = k + 1
        out[i] = wp.float64(level)


@wp.kernel
def past_jumps(x: Floats, out: Floats):
    for i in range(x.shape[0]):
        if i == 5:
            break
        if x[i] < 0.0:
            continue
        last = x[i]
    out[0] = last


@wp.kernel
def of_array(x: Floats, out: Floats):
    for i in range(x.shape[0]):
        if x[i] > 0.0:
            rest = x[i:]
        out[i] = rest[0]


@wp.kernel
def of_two_types(x: Floats, out: Floats):
    for i in range(x.shape[0]):
        if i % 2 == 0:
            if x[i] > 0.0:
                scratch = x[i]
                out[i] = scratch
        elif x[i] < 0.0:
            scratch = i
            out[i] = wp.float64(scratch)


@wp.kernel
def of_tile(x: Floats, out: Floats):
    for i in range(x.shape[0]):
        if x[i] > 0.0:
            last = wp.tile_load(x, 1, i)
        wp.tile_store(out, last, i)


@wp.func
def first_or(kind: int, values: Floats, sample: Sample, fallback: wp.float64):
    if kind == 1:
        return values[0] + sample.value[0]
    return fallback


@wp.func
def by_kind(kind: int, x: Floats, i: int):
    if kind == 1:
        values = x
    elif kind == 2:
        values = x[1:]
        if kind > 1:
            sample = Sample(i, wp.vec2d(x[i]))
    for _ in range(i + 1):
        if kind == 3:
            scale = x[i]
        if x[i] > 99.0:
            return scale
    return first_or(kind, values, sample, x[i])


@wp.kernel
def ruled_out(x: Floats, out: Floats):
    for i in range(x.shape[0]):
        out[i] = by_kind(0, x, i)


@wp.func
def shift(kind: int, x: Floats, out: Floats):
    for i in range(x.shape[0]):
        if kind == 1:
            last = x[0]
        if i > 0:
            out[i] = last
        last = x[i]


@wp.kernel
def after_ruled_out(x: Floats, out: Floats):
    shift(0, x, out)


@wp.struct
class Source:
    values: Floats
    trips: int


@wp.kernel(enable_backward=False)
def of_array_field(x: Floats, out: Floats):
    """The loop carries the field as a descriptor, and the branch then meets it with an array."""
    for i in range(x.shape[0]):
        source = Source()
        for j in range(i + 1):
            source.trips += 1
            if x[j] > 0.0:
                source.values = x[j:]
        if i == 1:
            source.values = x[3:]
        out[i] = source.values[0] * wp.float64(source.trips)
