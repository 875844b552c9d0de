from typing import Any

import warp as wp

TM, TN, TK = 16, 8, 4
N = 6


@wp.kernel
def gemm(a: wp.array2d[Any], b: wp.array2d[Any], c: wp.array2d[Any]):
    i, j = wp.tid()
    total = wp.tile_zeros((TM, TN), dtype=c.dtype)
    for k in range((a.shape[1] + TK - 1) // TK):
        left = wp.tile_load(a, (TM, TK), (i * TM, k * TK))
        wp.tile_matmul(left, wp.tile_load(b, (TK, TN), (k * TK, j * TN)), total)
    wp.tile_store(c, total, (i * TM, j * TN))


# tilec: gemm32 = gemm(a=float32[:, :], b=float32[:, :], c=float32[:, :])
# tilec: gemm_mixed = gemm(a=float16[:, :], b=float32[:, :], c=float64[:, :])


@wp.func
def halvings(x: float, limit: float):
    count = 0
    while x > limit:
        x *= 0.5
        count += 1
    if count == 0:
        return wp.vec2(wp.sqrt(x), -1.0)
    return wp.vec2(x, float(count))


@wp.kernel
def mapped(x: wp.array3d[float], out: wp.array3d[wp.vec2]):
    wp.tile_store(out, wp.tile_map(halvings, wp.tile_load(x, (3, 5, 7)), 1.0) * 2.0)


@wp.func
def clear_row(t: wp.tile[float, 4, N], row: int):
    t[row] = wp.tile_zeros(N)


@wp.kernel
def views(x: wp.array2d[float], row: int, out: wp.array3d[float]):
    t = wp.tile_load(x, (4, N))
    turned = wp.tile_transpose(t)
    copy = t
    t += copy
    clear_row(t, row)
    wp.tile_store(out[0], wp.tile_transpose(turned))
    if row < 0:
        return
    t = t + copy
    wp.tile_store(out[1], wp.tile_reshape(turned, (4, -1)))
    t[:, 1:] = t[:, :-1]
    t[::2, ::-1] = copy[1:3]
    wp.tile_store(out[2], t)
    for _ in range(row):
        t, copy = copy, t
    wp.tile_store(out[3], t * wp.tile_broadcast(copy[-1], (4, N)))
    wp.tile_store(out[4], copy[wp.tile_arange(3, -1, -1, dtype=int)])


@wp.struct
class Best:
    score: float
    index: int


@wp.func
def better(a: Best, b: Best):
    if b.score > a.score:
        return b
    return a


@wp.func
def candidate(score: float, index: int):
    return Best(score, index)


@wp.kernel
def reductions(x: wp.array2d[float], out: wp.array2d[float]):
    t = wp.tile_load(x, (3, N))
    flat = wp.tile_reshape(t, -1)
    best = wp.tile_reduce(better, wp.tile_map(candidate, flat, wp.tile_arange(3 * N, dtype=int)))
    wp.tile_store(out[0], wp.tile_sum(t, axis=0))
    wp.tile_store(out[1], wp.tile_reduce(wp.mul, t, axis=1))
    wp.tile_store(out[2], wp.tile_scan_exclusive(flat))
    wp.tile_store(out[3], wp.tile_scan_max_inclusive(flat))
    wp.tile_store(out[4], wp.tile_min(t))
    wp.tile_store(out[4], wp.tile_astype(wp.tile_argmin(t), float), 1)
    wp.tile_store(out[4], wp.tile_full(1, float(best[0].index), float), 2)


@wp.kernel
def indexed(x: wp.array2d[float], rows: wp.array[int], out: wp.array3d[float]):
    chosen = wp.tile_load(rows, 4)
    t = wp.tile_load_indexed(x, chosen, (4, N))
    wp.tile_store(out[0], t)
    wp.tile_atomic_add_indexed(out[1], chosen, t)
    wp.tile_atomic_add(out[2], t, (1, 2))


@wp.kernel
def block_sum(x: wp.array[float], out: wp.array[float]):
    _, lane = wp.tid()
    wp.tile_store(out, wp.tile_sum(wp.tile(x[lane])))


@wp.kernel
def block_totals(x: wp.array[float], total: wp.array[float], out: wp.array2d[float]):
    i = wp.tid()
    t = wp.tile(x[i])
    wp.tile_atomic_add(total, wp.tile_sum(t))
    out[0, i] = wp.tile_min(t)[0]
    out[1, i] = wp.tile_reduce(wp.mul, t)[0]
    out[2, i] = wp.untile(wp.tile(wp.vec2(1.0, 2.0)) * x[i]).y


@wp.kernel
def lane_writes(x: wp.array[float], out: wp.array2d[float]):
    _, lane = wp.tid()
    t = wp.tile_zeros(4)
    t[lane] = x[lane]
    wp.tile_store(out[0], t)
    out[1, lane] = t[(lane + 1) % 4]
    counts = wp.tile_zeros(4)
    counts[lane // 3] += 1.0
    wp.tile_store(out[2], counts)
    stack = wp.tile_stack(capacity=4, dtype=float)
    wp.tile_stack_push(stack, x[lane], lane != 1)
    value, _slot = wp.tile_stack_pop(stack)
    out[3, lane] = value


# tilec: block_sum = block_sum.options(grid_rank=1, block_dim=4)
# tilec: block_totals = block_totals.options(tiled=False, block_dim=4)


def host(x, out):
    wp.launch_tiled(lane_writes, dim=[1], inputs=[x, out], block_dim=4)


@wp.kernel
def transposed_reshape(x: wp.array2d[float], out: wp.array[float]):
    wp.tile_store(out, wp.tile_reshape(wp.tile_transpose(wp.tile_load(x, (2, 2))), 4))


@wp.kernel
def solvers(a: wp.array2d[wp.float64], y: wp.array2d[wp.float64], out: wp.array3d[wp.float64]):
    shift = wp.tile_ones(N, wp.float64)
    factor = wp.tile_cholesky(wp.tile_diag_add(wp.tile_load(a, (N, N)), shift))
    right = wp.tile_load(y, (N, 2))
    wp.tile_store(out[0], factor)
    wp.tile_store(out[1], wp.tile_lower_solve(factor, right))
    wp.tile_store(out[2], wp.tile_upper_solve(wp.tile_transpose(factor), right))
    wp.tile_store(out[3, 0], wp.tile_cholesky_solve(factor, right[:, 0]))


def make_fourier(length):
    @wp.kernel
    def fourier(x: wp.array2d[wp.vec2], out: wp.array3d[wp.vec2]):
        t = wp.tile_load(x, (2, length))
        wp.tile_fft(t)
        wp.tile_store(out[0], t)
        wp.tile_ifft(t)
        wp.tile_store(out[1], t)

    return fourier


fourier16 = make_fourier(16)
fourier30 = make_fourier(30)


def make_shift(dtype):
    @wp.kernel
    def shift(x: wp.array(dtype=dtype), out: wp.array(dtype=dtype)):
        wp.tile_store(out, wp.tile_load(x, 40, -2), 1)

    return shift


shift_floats = make_shift(float)
shift_vec3d = make_shift(wp.vec3d)
shift_vec4 = make_shift(wp.vec4)
shift_mat23 = make_shift(wp.types.matrix((2, 3), float))


@wp.kernel
def sort(keys: wp.array[float], values: wp.array[int]):
    k, v = wp.tile_load(keys, 37), wp.tile_load(values, 37)
    wp.tile_sort(k, v)
    wp.tile_store(keys, k)
    wp.tile_store(values, v)


@wp.kernel
def strided_sum(x: wp.array[float], out: wp.array[float]):
    _, lane = wp.tid()
    total = wp.tile_zeros(1)
    for i in range(lane, x.shape[0], wp.block_dim()):
        total += wp.tile_sum(wp.tile(x[i]))
    wp.tile_store(out, total)


# tilec: strided_sum = strided_sum.options(grid_rank=1, block_dim=4)


@wp.kernel
def rebound(x: wp.array2d[float], turn: bool, trips: int, out: wp.array2d[float]):
    if turn:  # noqa: SIM108
        t = wp.tile_transpose(wp.tile_load(x, (2, 2)))
    else:
        t = wp.tile_load(x, (2, 2))
    for _ in range(trips):
        t = t + wp.tile_transpose(t) * 2.0
    wp.tile_store(out, t)


@wp.kernel
def augmented(x: wp.array[float], out: wp.array2d[float]):
    t = wp.tile_load(x, shape=4)
    view = t[:]
    t += t
    t *= t
    wp.tile_store(out[0], t)
    wp.tile_store(out[1], view)


RAGGED = 27


@wp.func
def quotient(a: int, b: int):
    return a // b + a % 5


@wp.kernel
def ragged_rows(
    x: wp.array2d[int], order: wp.array[int], out: wp.array3d[int], totals: wp.array2d[float]
):
    t = wp.tile_load(x, (3, RAGGED))
    columns = wp.tile_load(order, RAGGED)
    picked = wp.tile_load_indexed(x, columns, shape=(3, RAGGED), axis=1)
    t += picked
    wp.tile_store(out[0], wp.tile_map(quotient, t, picked))
    wp.tile_store(out[1], wp.tile_broadcast(wp.tile_min(t), (3, RAGGED)))
    wp.tile_atomic_add(totals, wp.tile_astype(t, float))


# tilec: ragged_rows = ragged_rows().options(tiled=True, block_dim=32)
