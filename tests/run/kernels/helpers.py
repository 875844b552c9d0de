import warp as wp

real = wp.float64


@wp.func
def squash(x: real, gain: real):
    y = x * gain
    for _ in range(3):
        y = wp.sin(y) * real(0.75) + x * real(0.25)
    return y


@wp.func
def exchange(a: real, b: real, table: wp.array(dtype=real), sums: wp.array(dtype=real), at: int):
    if a < real(0.0):
        return b, squash(a, b)
    for i in range(at % 3):
        a = a * table[i] + real(0.125)
    wp.atomic_add(sums, at % 4, a * b)
    return squash(b, real(1.5)) - a * a, wp.cos(a) * table[at % 5]


@wp.kernel
def chain(
    x: wp.array(dtype=real),
    table: wp.array(dtype=real),
    y: wp.array(dtype=real),
    sums: wp.array(dtype=real),
):
    i = wp.tid()
    a = x[i]
    b = table[0] + a
    for step in range(12):
        a, b = exchange(a, b, table, sums, i + step)
        a = squash(a, real(wp.static(0.5 + step / 16)))
    y[i] = a + b


@wp.kernel
def nest(x: wp.array(dtype=real), y: wp.array(dtype=real), one: int, two: int):
    a = x[wp.tid()]
    for _i0 in range(two):
        for _i1 in range(two):
            a = a * a
            for _i2 in range(one):
                for _i3 in range(one):
                    for _i4 in range(one):
                        for _i5 in range(one):
                            for _i6 in range(one):
                                for _i7 in range(one):
                                    for _i8 in range(one):
                                        for _i9 in range(two):
                                            a = wp.cos(a)
    y[wp.tid()] = a
