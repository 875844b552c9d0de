"""Products and loops as models have them, whose loads a GPU must start ahead."""

import cuda.tile as ct

Size = ct.Constant[int]
Flag = ct.Constant[bool]
ZERO = ct.PaddingMode.ZERO


@ct.kernel
def experts(tokens, rows, places, which, W, out, FLAT: Flag):
    """Rows that tables name, in and out, times the weights of an expert that another names."""
    block = ct.bid(0)
    row = ct.gather(rows, block * 64 + ct.arange(64, dtype=ct.int32), padding_value=-1)
    expert = ct.load(which, (block,), (1,)).item()
    depth = W.shape[2]
    total = ct.zeros((64, 64), ct.float32)
    for k in range(ct.cdiv(depth, 32)):
        column = (k * 32 + ct.arange(32, dtype=ct.int32))[None, :]
        if FLAT:
            a = ct.gather(tokens, row[:, None] * depth + column, mask=column < depth)
        else:
            a = ct.gather(tokens, (row[:, None], column))
        w = ct.load(W, (expert, 0, k), (1, 64, 32), padding_mode=ZERO).reshape((64, 32))
        total = ct.mma(a, w.transpose(), total)
    place = ct.gather(places, block * 64 + ct.arange(64, dtype=ct.int32), padding_value=-1)
    ct.scatter(
        out, (place[:, None], ct.arange(64, dtype=ct.int32)[None, :]), total.astype(out.dtype)
    )


@ct.kernel
def moving_columns(A, B, picks, C):
    """A gather whose neighbours lie down its columns, at indices that the loop carries."""
    pick = ct.load(picks, (0,), (64,))
    depth = ct.arange(32, dtype=ct.int32)[:, None] + ct.zeros((32, 64), ct.int32)
    total = ct.zeros((64, 64), ct.float32)
    for k in range(ct.cdiv(A.shape[1], 32)):
        b = ct.gather(B, (pick[None, :], depth), padding_value=1)
        total = ct.mma(ct.load(A, (0, k), (64, 32), padding_mode=ZERO), b, total)
        depth += 32
    ct.store(C, (0, 0), total)


@ct.kernel
def chained_pages(Q, pool, following, first, step, out):
    """A list of pages in a `while` loop, and then some of a range with a step of any sign."""
    q = ct.load(Q, (0, 0), (64, 32))
    total = ct.zeros((64, 64), ct.float32)
    page = first
    while page >= 0:
        total = ct.mma(q, ct.load(pool, (page, 0), (32, 64)), total)
        page = ct.load(following, (page,), ())
    count = 0
    for i in range(first, 7, step):
        if i != 3:
            total = ct.mma(q, ct.load(pool, (count, 0), (32, 64)), total * 2)
            count += 1
    ct.store(out, (0, 0), total)


@ct.kernel
def decode(Q, K, V, pages, out, ROWS: Size):
    """A few queries against pages of keys and values, whose rows are gathered."""
    q = ct.load(Q, (0, 0), (ROWS, 64))
    total = ct.zeros((ROWS, 32), ct.float32)
    for i in range(ct.cdiv(pages.shape[0], 32)):
        row = ct.load(pages, (i,), (32,))[:, None]
        keys = ct.gather(K, (row, ct.arange(64, dtype=ct.int32)[None, :]))
        values = ct.gather(V, (row, ct.arange(32, dtype=ct.int32)[None, :]))
        scores = ct.mma(q, keys.transpose(), ct.zeros((ROWS, 32), ct.float32))
        total = ct.mma(scores.astype(V.dtype), values, total)
    ct.store(out, (0, 0), total)


@ct.kernel
def quantised(X, W, scales, out, ROWS: Size, PACKED: Flag):
    """Weights of 8 bits, or of 4 bits in pairs, with a scale for each 32 rows."""
    column = ct.bid(0)
    total = ct.zeros((ROWS, 64), ct.float32)
    for k in range(ct.cdiv(X.shape[1], 32)):
        if PACKED:
            pairs = ct.load(W, (k, column), (16, 64), padding_mode=ZERO)[:, None, :]
            w = ct.cat((pairs & 15, pairs >> 4), 1).reshape((32, 64)).astype(X.dtype) - 8
        else:
            w = ct.load(W, (k, column), (32, 64), padding_mode=ZERO).astype(X.dtype)
        w *= ct.load(scales, (k, column), (1, 64), padding_mode=ZERO)
        total = ct.mma(ct.load(X, (0, k), (ROWS, 32), padding_mode=ZERO), w, total)
    ct.store(out, (0, column), total)


@ct.kernel
def normed(A, B, C):
    """A factor that is also summed."""
    total, norm = ct.zeros((64, 64), ct.float32), ct.zeros((64, 1), ct.float32)
    for k in range(ct.cdiv(A.shape[1], 32)):
        a = ct.load(A, (0, k), (64, 32), padding_mode=ZERO)
        norm += ct.sum(a.astype(ct.float32), 1, keepdims=True)
        total = ct.mma(a, ct.load(B, (k, 0), (32, 64), padding_mode=ZERO), total)
    ct.store(C, (0, 0), total * norm)


@ct.kernel
def persistent_rows(X, out):
    """No product: each block walks rows, and pads them with something else than zeros."""
    for row in range(ct.bid(0), X.shape[0], ct.num_blocks(0)):
        x = ct.load(X, (row, 0), (1, 1024), padding_mode=ct.PaddingMode.NEG_INF)
        ct.store(out, (row, 0), x - ct.max(x))


@ct.kernel
def latent(Q, K, V, out, LENGTH: Size):
    """Keys and values too wide for two stages of each, or for one."""
    q = ct.load(Q, (0, 0), (16, 512)).transpose()
    total = ct.zeros((512, 16), ct.float32)
    for i in range(ct.cdiv(K.shape[0], LENGTH)):
        keys = ct.load(K, (i, 0), (LENGTH, 512), padding_mode=ZERO)
        scores = ct.mma(keys, q, ct.zeros((LENGTH, 16), ct.float32))
        values = ct.load(V, (i, 0), (LENGTH, 512), padding_mode=ZERO).transpose()
        total = ct.mma(values, scores.astype(V.dtype), total)
    ct.store(out, (0, 0), total)


@ct.kernel
def wide(A, B, C, M: Size, N: Size):
    """More accumulators than a block holds, and an epilogue that knows its rows and its columns."""
    row, column = ct.bid(0), ct.bid(1)
    total = ct.zeros((M, N), ct.float32)
    for k in range(ct.cdiv(A.shape[1], 16)):
        a = ct.load(A, (row, k), (M, 16), padding_mode=ZERO)
        total = ct.mma(a, ct.load(B, (k, column), (16, N), padding_mode=ZERO), total)
    below = ct.arange(M, dtype=ct.int32)[:, None] >= ct.arange(N, dtype=ct.int32)[None, :]
    ct.store(C, (row, column), ct.where(below, total, -total))


@ct.kernel
def turned(Q, K, G, shift, out):
    """As in the gradient of attention: two products, whose blend is needed transposed."""
    keys = ct.load(K, (ct.bid(0), 0), (64, 32))
    total = ct.zeros((64, 32), ct.float32)
    for i in range(ct.cdiv(Q.shape[0], 64)):
        rows = ct.load(Q, (i, 0), (64, 32), padding_mode=ct.PaddingMode.ZERO)
        other = ct.load(G, (i, 0), (64, 32), padding_mode=ct.PaddingMode.ZERO)
        zeros = ct.zeros((64, 64), ct.float32)
        scores = ct.mma(rows, keys.transpose(), zeros)
        scores += ct.load(shift, i, 64, padding_mode=ct.PaddingMode.ZERO)[:, None]
        blend = ct.maximum(scores, 0) - ct.mma(other, keys.transpose(), zeros)
        total = ct.mma(blend.astype(ct.float16).transpose(), rows, total)
    ct.store(out, (ct.bid(0), 0), total)


@ct.kernel(occupancy=ct.ByTarget(sm_90=2, default=1))
def two_passes(X, out):
    """No product, and each row is read twice."""
    row, steps = ct.bid(0), ct.cdiv(X.shape[1], 2048)
    total = ct.zeros((), ct.float32)
    for step in range(steps):
        total += ct.sum(ct.load(X, (row, step), (1, 2048), padding_mode=ZERO))
    for step in range(steps):
        ct.store(out, (row, step), ct.load(X, (row, step), (1, 2048), padding_mode=ZERO) - total)


@ct.kernel
def short_rows(A, B, out, first):
    """Tiles of 64 rows, whatever the arrays have. The first of them may lie before A."""
    total = ct.zeros((64, 64), ct.float32)
    for k in range(ct.cdiv(A.shape[1], 128)):
        a = ct.load(A, (first + ct.bid(0), k), (64, 128), padding_mode=ZERO)
        b = ct.load(B, (0, k), (64, 128), padding_mode=ZERO)
        total = ct.mma(a, b.transpose(), total)
    ct.store(out, (ct.bid(0), 0), total)


@ct.kernel
def substituted(A, B, out, AXIS: Size):
    """Between two products, a loop that reduces the tile which it carries."""
    a, b = ct.load(A, (0, 0), (64, 32)), ct.load(B, (0, 0), (32, 32))
    tile = ct.mma(a, b, ct.zeros((64, 32), ct.float32))
    place = ct.expand_dims(ct.arange(tile.shape[AXIS], dtype=ct.int32), 1 - AXIS)
    for i in range(1, 9):
        before = ct.max(ct.where(place < i, tile, -99), axis=AXIS, keepdims=True)
        tile = ct.where(place == i, before - 1, tile)
    ct.store(out, (0, 0), ct.mma(tile.astype(ct.float16), b, tile))


@ct.kernel(occupancy=2)
def rescaled(Q, K, V, out):
    """Products that start from zero and are then added, with room for one stage each."""
    q = ct.load(Q, (0, 0), (64, 128))
    total, zeros = ct.zeros((64, 128), ct.float32), ct.zeros((64, 128), ct.float32)
    for j in range(ct.cdiv(K.shape[0], 128)):
        k, v = ct.load(K, (j, 0), (128, 128)), ct.load(V, (j, 0), (128, 128))
        weights = ct.mma(q, k.transpose(), zeros).astype(ct.float16)
        total = 2 * total + ct.mma(weights, v, zeros)
    ct.store(out, (0, 0), total)


@ct.kernel
def chunked(X, B, scale, states, chunks, TURNED: Flag):
    """A state that each chunk stores, and then adds to. Its scales go along both axes."""
    state = ct.zeros((64, 64), ct.float32)
    for step in range(X.shape[0] // 64):
        stored = state.transpose() if TURNED else state
        ct.store(
            states, (step // chunks, step % chunks, 0, 0), stored.astype(ct.float16)[None, None]
        )
        s = ct.load(scale, (step,), (64,))
        b = ct.load(B, (step, 0), (64, 64)) * s[:, None]
        state = state * ct.extract(s, (63,), (1,)) + s[:, None]
        state = ct.mma(b.transpose().astype(ct.float16), ct.load(X, (step, 0), (64, 64)), state)


@ct.kernel
def convolution(x, weight, out):
    """Gathers the neighbours of 8 x 8 pixels, and stores the result in two halves."""
    pixels = ct.arange(64, dtype=ct.int32)[:, None]
    channels = ct.arange(32, dtype=ct.int32)[None, :]
    total = ct.zeros((64, 64), ct.float32)
    for tap in range(9):
        place = ct.bid(0), pixels // 8 + tap // 3 - 1, pixels % 8 + tap % 3 - 1, channels
        total = ct.mma(ct.gather(x, place), ct.load(weight, (tap, 0), (32, 64)), total)
    for half in ct.static_iter(range(2)):
        ct.store(out, (ct.bid(0), half), ct.extract(total, (0, half), (64, 32)) + half)


# tilec: convolution = convolution(float16[:, :, :, :], float16[:, :], float32[:, :])
# tilec: experts = experts(float16[:, :], *[int32[:]] * 3, float16[:, :, :], float16[:, :], False)
# tilec: flat = experts(float16[:], *[int32[:]] * 3, float16[:, :, :], float32[:, :], True)
# tilec: moving_columns = moving_columns(float16[:, :], float16[:, :], int32[:], float32[:, :])
# tilec: chained_pages = chained_pages(*[float16[:, :]] * 2, int32[:], int32, int32, float32[:, :])
# tilec: decode4 = decode(*[float16[:, :]] * 3, int32[:], float32[:, :], 4)
# tilec: bytes1 = quantised(bfloat16[:, :], int8[:, :], bfloat16[:, :], float32[:, :], 1, False)
# tilec: bytes64 = quantised(float16[:, :], int8[:, :], float16[:, :], float32[:, :], 64, False)
# tilec: nibbles8 = quantised(float16[:, :], uint8[:, :], float16[:, :], float32[:, :], 8, True)
# tilec: normed = normed(float16[:, :], float16[:, :], float32[:, :])
# tilec: persistent_rows = persistent_rows(float32[:, :], float32[:, :])
# tilec: latent64 = latent(*[float16[:, :]] * 3, float32[:, :], 64)
# tilec: latent256 = latent(*[float16[:, :]] * 3, float32[:, :], 256)
# tilec: wide = wide(float16[:, :], float16[:, :], float32[:, :], 256, 512)
# tilec: turned = turned(*[float16[:, :]] * 3, float32[:], float32[:, :])
# tilec: two_passes = two_passes(float32[:, :], float32[:, :])
# tilec: short_rows = short_rows(float16[:, :], float16[:, :], float32[:, :], int32)
# tilec: substituted0 = substituted(float16[:, :], float16[:, :], float32[:, :], 0)
# tilec: substituted1 = substituted(float16[:, :], float16[:, :], float32[:, :], 1)
# tilec: rescaled = rescaled(*[float16[:, :]] * 3, float32[:, :])
# tilec: states = chunked(*[float16[:, :]] * 2, float32[:], float16[:, :, :, :], int32, False)
# tilec: turned_states = chunked(*[float16[:, :]] * 2, float32[:], float16[:, :, :, :], int32, True)
