from typing import Annotated

import cuda.tile as ct

ZERO = ct.PaddingMode.ZERO


# tilec: padded = padded(x=float32[:, :], out=float32[:, :, :])
@ct.kernel
def padded(x, out):
    modes = (ZERO, ct.PaddingMode.NAN, ct.PaddingMode.NEG_INF)
    for i, mode in ct.static_iter(enumerate(modes)):
        ct.store(out, (i, 0, 0), ct.load(x, (0, 0), (4, 8), padding_mode=mode)[None])


# tilec: reordered = reordered(x=int16[:, :, :], out=int16[:, :, :])
@ct.kernel
def reordered(x, out):
    index = (ct.bid(0), ct.bid(1), ct.bid(2))
    ct.store(out, index, ct.load(x, index, (2, 4, 2), order=(2, 0, 1)))


# tilec: picked = picked(x=float16[:, :], rows=int64[:], out=float16[:, :])
@ct.kernel
def picked(x, rows, out):
    row = ct.load(rows, 0, 8)[:, None]
    column = ct.arange(4, dtype=ct.uint8)[None, :]
    values = ct.gather(x, (row, column), mask=column != 2, padding_value=-1)
    ct.scatter(out, (7 - ct.arange(8, dtype=ct.int32)[:, None], column), values)


# tilec: sliced = sliced(x=int32[:, :], out=int32[:, :], start=int32, stop=int32)
@ct.kernel
def sliced(x, out, start, stop):
    rows = x.slice(0, 1, 3) if start < stop else x.slice(0, 0, 2)
    part = rows.slice(1, start, stop)
    tile = ct.load(part, (0, 0), (part.shape[0], 8), padding_mode=ZERO)
    ct.store(out.slice(0, 2, 4), (0, 0), tile + part.shape[1])


# tilec: windows = windows(x=float32[:], out=float32[:])
@ct.kernel
def windows(x, out):
    view = x.tiled_view(8, padding_mode=ZERO, traversal_steps=3)
    sums = out.tiled_view(())
    for i in range(view.num_tiles(0)):
        sums.store(i, ct.sum(view.load(i)))


# tilec: overlapped = overlapped(out=int32[:, :])
@ct.kernel
def overlapped(out):
    view = out.tiled_view((2, 4), traversal_steps=(2, 1))
    view.atomic_store_add((0, ct.bid(0)), ct.arange(4, dtype=ct.int32) + 1)


# tilec: raw = raw(x=int32[:, :], out=int32[:])
@ct.kernel
def raw(x, out):
    i = ct.arange(8, dtype=ct.int32)
    diagonal = i * (x.strides[0] + x.strides[1])
    memory = x.get_raw_memory()
    ct.store(out, 0, memory.load_offset(diagonal, mask=i < x.shape[0], padding_value=-1))
    memory.store_offset(diagonal, 100, mask=i < 2)
    memory.atomic_max_offset(x.strides[1], 1000)


# tilec: advanced = advanced(x=float32[:, :], rows=int32[:], out=float32[:, :], start=int32)
@ct.kernel
def advanced(x, rows, out, start):
    row = ct.load(rows, 0, 4)
    tile = ct.load_advanced_indexing(x, (row, ct.Slice(start, 4)), padding_mode=ZERO)
    ct.store_advanced_indexing(out, (ct.Slice(0, 4), 3 - ct.arange(4, dtype=ct.int32)), tile)


# tilec: atomics = atomics(x=int32[:, :], update=int32[:], old=int32[:, :])
# tilec: atomics_u64 = atomics(x=uint64[:, :], update=uint64[:], old=uint64[:, :])
@ct.kernel
def atomics(x, update, old):
    i = ct.arange(8, dtype=ct.int32)
    value = ct.load(update, 0, 8, padding_mode=ZERO)
    extremes = (ct.atomic_add, ct.atomic_min, ct.atomic_max, ct.atomic_xchg)
    bitwise = (ct.atomic_and, ct.atomic_or, ct.atomic_xor)
    for row, atomic in ct.static_iter(enumerate(extremes + bitwise)):
        ct.scatter(old, (row, i), atomic(x, (row, i), value))
    ct.scatter(old, (7, i), ct.atomic_cas(x, (7, i), value, 99))


# tilec: histogram = histogram(x=uint8[:], counts=float32[:])
# tilec: histogram_f16 = histogram(x=uint8[:], counts=float16[:])
@ct.kernel
def histogram(x, counts):
    bins = ct.load(x, ct.bid(0), 32)
    ct.atomic_add(counts, bins, 1.0, memory_order=ct.MemoryOrder.RELAXED)


# tilec: add_rows_float16 = add_rows(float16[:, :], float16[:])
# tilec: add_rows_bfloat16 = add_rows(bfloat16[:, :], bfloat16[:])
@ct.kernel
def add_rows(x, sums):
    ct.atomic_add(
        sums, ct.arange(64, dtype=ct.int32), ct.load(x, (ct.bid(0), 0), (1, 64)).reshape((64,))
    )


# tilec: locked = locked(lock=int32[:], total=int32[:])
@ct.kernel
def locked(lock, total):
    while ct.atomic_cas(lock, 0, 0, 1, memory_order=ct.MemoryOrder.ACQUIRE) == 1:
        pass
    ct.store(total, 0, ct.load(total, 0, 64) + ct.arange(64, dtype=ct.int32))
    ct.store(lock, 0, 0, memory_order=ct.MemoryOrder.RELEASE, memory_scope=ct.MemoryScope.DEVICE)


# tilec: rereads = rereads(x=int32[:, :])
@ct.kernel
def rereads(x):
    for _ in range(3):
        ct.store(x, (0, 0), ct.load(x, (0, 0), (16, 16), order="F") + 1)
        ct.scatter(x, (0, 1), ct.gather(x, (15, 14)) * 2)


Static = Annotated[ct.Array, ct.ArrayAnnotation(static_shape_dims=(-1,))]


# tilec: arguments = arguments(arrays=list[int32[:]], pair=(int32[8], int64), SCALES=(2, (3,)))
@ct.kernel
def arguments(arrays, pair: tuple[Static, ct.ScalarInt64], SCALES: ct.Constant[tuple]):
    out, big = pair
    total = ct.full(out.shape, big >> 32, ct.int32)
    for i in range(len(arrays)):
        total = total * SCALES[0] + ct.load(arrays[i], 0, out.shape) * SCALES[1][0]
    ct.store(out, 0, total)
