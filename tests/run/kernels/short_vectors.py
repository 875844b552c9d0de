"""Threads that read, write and add whole short vectors."""

import warp as wp


def make_pull(vector):
    @wp.kernel
    def pull(
        x: wp.array[vector], ends: wp.array2d[int], spans: wp.array[vector], f: wp.array[vector]
    ):
        edge = wp.tid()
        i, j = ends[edge, 0], ends[edge, 1]
        span = wp.normalize(x[j] - x[i])
        spans[edge] = span
        wp.atomic_add(f, i, span)
        wp.atomic_sub(f, j, span)

    return pull


# tilec: pull3 = make_pull(wp.vec3).options(backward=True)
# tilec: pull2 = make_pull(wp.vec2d)
# tilec: pull4 = make_pull(wp.vec4)
# tilec: chain = chain()
# tilec: spread = spread()


@wp.kernel
def chain(a: wp.array2d[float]):
    i = wp.tid()
    first = a[i, 0]
    a[i, 0] = wp.exp(first)
    a[i, 1] = wp.exp(a[i, 1]) + first


@wp.kernel
def spread(
    x: wp.array2d[wp.vec3],
    row: int,
    places: wp.array[int],
    sums: wp.array2d[wp.vec3],
    own: wp.array[wp.vec3],
):
    """The two arrays differ in length, so a negative index names another place in each."""
    i = wp.tid()
    place = places[i]
    value = wp.normalize(x[row, place])
    if place != 20:
        wp.atomic_add(sums, row, place, wp.normalize(value + x[0, place]))
    wp.atomic_add(own, i, value)
