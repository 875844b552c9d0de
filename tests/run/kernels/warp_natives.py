"""Native snippets, addresses, and other ways of writing that simulators depend on."""

from typing import Any

import warp as wp


@wp.func_native("int n = 0; for (; x; x &= x - 1) ++n; return n;  // costs $0")
def bits_set(x: wp.uint32) -> int: ...


@wp.func_native("spare += 1; return wp::vec3(v[2], v[0], scale * v[1]);")
def turned(v: wp.vec3, scale: float, spare: wp.ref[int]) -> wp.vec3: ...


@wp.kernel(enable_backward=False)
def values(words: wp.array[wp.uint32], points: wp.array[wp.vec3], out: wp.array[int]):
    i = wp.tid()
    count = bits_set(words[i])
    points[i] = turned(points[i], 2.0, count)
    out[i] = count * 100 + wp.bit_count(words[i])


@wp.func_native(
    "*wp::address(y, i) = a * x[i] * x[i];",
    "adj_x[i] += 2 * a * x[i] * adj_y[i]; adj_a += x[i] * x[i] * adj_y[i];",
)
def put_square(a: float, x: wp.array[float], y: wp.array[float], i: int): ...


@wp.kernel
def squares(a: wp.array[float], x: wp.array[float], y: wp.array[float]):
    put_square(a[0], x, y, wp.tid())


@wp.func_native("#if defined(__CUDA_ARCH__)\n__syncthreads();\n#endif\n")
def barrier(): ...


# tilec: reverse = reverse().options(tiled=True, grid_rank=1, block_dim=24, backward=False)
@wp.kernel
def reverse(staged: wp.array[int], out: wp.array[int]):
    _block, lane = wp.tid()
    for i in range(lane, 64, wp.block_dim()):
        staged[i] = i * i
    barrier()
    for i in range(lane, 64, wp.block_dim()):
        out[i] = staged[63 - i]


class vec3n(wp.types.vector(length=3, dtype=wp.int32)):
    pass


ORDER = vec3n(2, 0, 1)


@wp.struct
class Shape:
    heights: wp.array[int]


@wp.kernel
def idioms(x: wp.array[int], shapes: wp.array[Shape], out: wp.array[int]):
    i = wp.tid()
    k = 0.5 * float(i)
    total = int(k)
    for k in range(x.shape[0]):
        total += k * ORDER[k]
    shape = Shape()
    if i > 0:
        shape.heights = x[i:]
    shapes[i] = shape
    if shapes[i].heights:
        total += 100 * shapes[i].heights[0]
    wp.array(ptr=out.ptr, shape=(3,), dtype=int)[i] = total


@wp.func_native("x += 2 * y; return y * y;", "adj_y += 2 * adj_x + 2 * y * adj_ret;")
def add_twice(x: wp.ref[float], y: float) -> float: ...


@wp.func
def doubled(x: wp.ref[float]):
    return 2.0 * x


@wp.func_grad(doubled)
def doubled_gradient(x: wp.ref[float], adj: float):
    wp.adjoint[x] += 100.0 * adj


@wp.kernel
def references(x: wp.array[float], y: wp.array[float]):
    i = wp.tid()
    total = 3.0 * x[i]
    square = add_twice(total, x[i])
    y[i] = doubled(total) + square


@wp.struct
class Padded:
    flag: wp.uint8
    point: wp.vec3


@wp.func_native("((float*)at)[0] += 1; ((float*)at)[1] += 10;")
def bump_two(at: wp.uint64): ...


@wp.kernel(enable_backward=False)
def addresses(trips: int, rows: wp.array2d[wp.vec3], out: wp.array[wp.vec3]):
    i = wp.tid()
    own = Padded(wp.uint8(1), wp.vec3())
    for _ in range(trips):
        bump_two(wp.address_of(own.point[i]))
    out[i] = own.point
    place = wp.address_of(rows[i, 1].y)
    bump_two(place)


@wp.func_native("t.data(wp::tile_coord(i, 1)) = t.data(wp::tile_coord(i, 0)) + value;")
def add_to_row(t: wp.tile[float, 8, 2], i: int, value: float): ...


# tilec: shared_rows = shared_rows.options(block_dim=8, tiled=False)
@wp.kernel(enable_backward=False)
def shared_rows(x: wp.array[float]):
    i = wp.tid()
    rows = wp.tile_ones(shape=(8, 2), dtype=float)
    add_to_row(rows, i % 8, x[i])
    x[i] = rows[(i + 1) % 8, 1]


@wp.struct
class Joint:
    is_locked: bool
    pose: wp.transform
    shape: Shape


@wp.func_native("""
auto next = joint;
next.pose.p = wp::transform_point(joint.pose, wp::vec3(float(joint.shape.heights[1]), 0.0f, 0.0f));
next.is_locked = !joint.is_locked;
shape.heights.shape.dims[0] = 1;
return next;
""")
def moved(joint: Joint, shape: wp.ref[Shape]) -> Joint: ...


@wp.kernel(enable_backward=False)
def joints(heights: wp.array[int], out: wp.array[wp.vec4]):
    shape = Shape(heights)
    joint = moved(Joint(False, wp.transform(1.0, 2.0, 3.0, 0.5, 0.5, 0.5, 0.5), shape), shape)
    lengths = 10 * joint.shape.heights.shape[0] + shape.heights.shape[0]
    out[0] = wp.vec4(*joint.pose.p, float(lengths + 100 * int(joint.is_locked)))


@wp.func
def first_part(value: wp.Scalar):
    return value + value


@wp.func
def first_part(value: Any):  # noqa: F811
    return value[0] * value[1]


class Range(wp.types.vector(length=2, dtype=wp.float32)):
    @wp.func
    def around(centre: float):
        if wp.static(len(ORDER) != 3):
            raise ValueError("a branch that is not taken may hold anything")
        return Range(centre - 1.0, centre + 1.0)


@wp.kernel(enable_backward=False)
def earliest_overload(x: wp.array[float]):
    x[1] = first_part(x[0])
    x[2] = first_part(Range.around(x[0]))
