"""Layers of language models, whose kernels combine many features at their real tile sizes."""

import math

import cuda.tile as ct

Size = ct.Constant[int]
ZERO = ct.PaddingMode.ZERO


def head_rows(array, head, block, rows, width):
    tile = ct.load(array, (head, block, 0), (1, rows, width), padding_mode=ZERO)
    return tile.reshape((rows, width))


def absorb(scores, values, state):
    """One step of an online softmax. A row may have seen nothing yet."""
    peak, weight, total = state
    higher = ct.maximum(peak, ct.max(scores, 1, keepdims=True))
    base = ct.where(higher == -math.inf, 0.0, higher)
    shares, fade = ct.exp(scores - base), ct.exp(peak - base)
    weight = weight * fade + ct.sum(shares, 1, keepdims=True)
    return higher, weight, ct.mma(shares.astype(values.dtype), values, total * fade)


def nothing_seen(rows, width):
    column = ct.zeros((rows, 1), ct.float32)
    return column - math.inf, column, ct.zeros((rows, width), ct.float32)


# tilec: rotary = rotary(x=float16[:, :, :, :], angles=float32[:, :], HEADS=8, HALF=32)
@ct.kernel
def rotary(x, angles, HEADS: Size, HALF: Size):
    token = ct.bid(0)
    pair = ct.load(x, (token, 0, 0, 0), (1, HEADS, 2, HALF), padding_mode=ZERO).astype(ct.float32)
    first = ct.extract(pair, (0, 0, 0, 0), (1, HEADS, 1, HALF))
    second = ct.extract(pair, (0, 0, 1, 0), (1, HEADS, 1, HALF))
    angle = ct.load(angles, (token, 0), (1, HALF))
    cos, sin = ct.cos(angle), ct.sin(angle)
    turned = ct.cat((first * cos - second * sin, second * cos + first * sin), 2)
    ct.store(x, (token, 0, 0, 0), turned.astype(x.dtype))


# tilec: decode = decode(*[float16[:, :, :]] * 3, int32[:, :], int32[:], float32[:, :, :])
@ct.kernel
def decode(q, keys, values, pages, lengths, out):
    """Eight heads share a paged cache, and their scores are capped."""
    sequence = ct.bid(0)
    length = ct.load(lengths, sequence, ())
    query, state = head_rows(q, sequence, 0, 8, 128), nothing_seen(8, 128)
    for step in range(ct.cdiv(length, 64)):
        page = ct.gather(pages, (sequence, step))
        scores = ct.mma(
            query, head_rows(keys, page, 0, 64, 128).transpose(), ct.zeros((8, 64), ct.float32)
        )
        written = step * 64 + ct.arange(64, dtype=ct.int32) < length
        scores = ct.where(written[None, :], 5 * ct.tanh(scores / 50), -math.inf)
        state = absorb(scores, head_rows(values, page, 0, 64, 128), state)
    ct.store(out, (sequence, 0, 0), (state[2] / state[1])[None])


# tilec: windowed = windowed(*[float16[:, :, :]] * 5, float32[:], float32[:, :, :], window=int32)
@ct.kernel
def windowed(q, q_place, latent, k_place, v, sinks, out, window):
    """Scores that are two products, a sliding window, and a sink that absorbs some weight."""
    block, head = ct.bid(0), ct.bid(1)
    query, place = head_rows(q, head, block, 64, 128), head_rows(q_place, head, block, 64, 32)
    rows = block * 64 + ct.arange(64, dtype=ct.int32)[:, None]
    _, weight, total = nothing_seen(64, 64)
    state = (weight + ct.load(sinks, head, ()), weight + 1, total)
    for step in range(max(block * 64 - window, 0) // 64, block + 1):
        scores = ct.mma(query, head_rows(latent, 0, step, 64, 128).transpose(), total)
        scores = ct.mma(place, head_rows(k_place, 0, step, 64, 32).transpose(), scores)
        behind = rows - step * 64 - ct.arange(64, dtype=ct.int32)
        scores = ct.where((behind >= 0) & (behind < window), scores / 12, -math.inf)
        state = absorb(scores, head_rows(v, head // 2, step, 64, 64), state)
    ct.store(out, (head, block, 0), (state[2] / state[1])[None])


# tilec: reverse = reverse(*[float16[:, :, :]] * 4, *[float32[:, :, :]] * 3, *[float32[:, :]] * 2)
@ct.kernel
def reverse(q, k, v, grad_out, grad_q, grad_k, grad_v, log_sums, deltas):
    """Attention's gradients: five products a step, some of tiles that the step itself computed."""
    block, head = ct.bid(0), ct.bid(1)
    key, value = head_rows(k, head, block, 64, 64), head_rows(v, head, block, 64, 64)
    lanes = ct.arange(64, dtype=ct.int32)
    for_key = for_value = zeros = ct.zeros((64, 64), ct.float32)
    for step in range(block, ct.cdiv(q.shape[1], 64)):
        query, above = head_rows(q, head, step, 64, 64), head_rows(grad_out, head, step, 64, 64)
        rows = step * 64 + lanes[:, None]
        shares = ct.exp(
            ct.mma(query, key.transpose(), zeros) / 8 - ct.gather(log_sums, (head, rows))
        )
        shares = ct.where(rows >= block * 64 + lanes, shares, 0.0)
        for_value = ct.mma(shares.astype(ct.float16).transpose(), above, for_value)
        slopes = shares * (
            ct.mma(above, value.transpose(), zeros) - ct.gather(deltas, (head, rows))
        )
        slopes = (slopes / 8).astype(ct.float16)
        for_key = ct.mma(slopes.transpose(), query, for_key)
        ct.atomic_add(grad_q, (head, rows, lanes), ct.mma(slopes, key, zeros))
    ct.store(grad_k, (head, block, 0), for_key[None])
    ct.store(grad_v, (head, block, 0), for_value[None])


# tilec: mix = mix(float16[:, :], float16[:, :, :], *[int32[:]] * 2, float32[:], float16[:, :])
@ct.kernel
def mix(x, weights, tokens, owners, gates, out):
    """Tokens are sorted by expert, and each expert's are padded with one that does not exist."""
    block, column = ct.bid(0), ct.bid(1)
    chosen, expert = ct.load(tokens, block, 64), ct.load(owners, block, 1).item()
    lanes = ct.arange(64, dtype=ct.int32)
    total = ct.zeros((64, 64), ct.float32)
    for k in range(ct.cdiv(x.shape[1], 64)):
        rows = ct.gather(x, (chosen[:, None], k * 64 + lanes))
        part = ct.load(
            weights, (expert, k, column), (1, 64, 64), order=(0, 2, 1), padding_mode=ZERO
        )
        total = ct.mma(rows, part.reshape((64, 64)), total)
    total *= ct.gather(gates, chosen)[:, None]
    ct.scatter(out, (chosen[:, None], column * 64 + lanes), total.astype(out.dtype))


# tilec: delta_rule = delta_rule(*[float32[:, :, :]] * 3, *[float32[:, :]] * 2, float32[:, :, :])
@ct.kernel
def delta_rule(q, k, v, rates, decays, out):
    """A recurrence in chunks. Repeated squaring inverts each chunk's triangular matrix."""
    head = ct.bid(0)
    lanes = ct.arange(32, dtype=ct.int32)
    behind = lanes[:, None] - lanes
    memory = ct.zeros((64, 64), q.dtype)
    for chunk in range(ct.cdiv(q.shape[1], 32)):
        query, key = head_rows(q, head, chunk, 32, 64), head_rows(k, head, chunk, 32, 64)
        rate = ct.load(rates, (head, chunk), (1, 32), padding_mode=ZERO).transpose()
        level = ct.cumsum(ct.load(decays, (head, chunk), (1, 32), padding_mode=ZERO), 1).transpose()
        fade = ct.where(behind >= 0, ct.exp(level - level.transpose()), 0.0)
        power = ct.where(behind > 0, -rate * fade * (key @ key.transpose()), 0.0)
        inverse = power + (behind == 0)
        for _ in range(4):
            power = power @ power
            inverse = ct.mma(inverse, power, inverse)
        known = (key * ct.exp(level)) @ memory
        news = inverse @ (rate * (head_rows(v, head, chunk, 32, 64) - known))
        answer = (query * ct.exp(level)) @ memory + (fade * (query @ key.transpose())) @ news
        ct.store(out, (head, chunk, 0), answer[None])
        last = ct.extract(level, (31, 0), (1, 1))
        memory = ct.mma((key * ct.exp(last - level)).transpose(), news, memory * ct.exp(last))


# tilec: cross_entropy = cross_entropy(float32[:, :], int64[:], float32[:])
@ct.kernel
def cross_entropy(logits, labels, losses):
    """The logits are replaced by their gradients."""
    row = ct.bid(0)
    label = ct.load(labels, row, ())
    lanes = ct.arange(2048, dtype=ct.int32)
    peak, weight = -math.inf, 0.0
    for start in range(0, logits.shape[1], 2048):
        part = ct.gather(logits, (row, start + lanes), padding_value=-math.inf)
        higher = max(peak, ct.max(part))
        peak, weight = higher, weight * ct.exp(peak - higher) + ct.sum(ct.exp(part - higher))
    ct.store(losses, row, peak + ct.log(weight) - ct.gather(logits, (row, label)))
    for start in range(0, logits.shape[1], 2048):
        places = (row, start + lanes)
        share = ct.exp(ct.gather(logits, places) - peak) / weight
        ct.scatter(logits, places, share - (start + lanes == label))


# tilec: top_four = top_four(float32[:, :], int32[:, :])
@ct.kernel
def top_four(scores, out):
    left = ct.load(scores, (ct.bid(0), 0), (16, 256), padding_mode=ct.PaddingMode.NEG_INF)
    found = ct.zeros((16, 4), ct.int32)
    for rank in range(4):
        best = ct.argmax(left, 1, keepdims=True)
        found = ct.where(ct.arange(4, dtype=ct.int32) == rank, best, found)
        left = ct.where(ct.arange(256, dtype=ct.int32) == best, -math.inf, left)
    ct.store(out, (ct.bid(0), 0), found)


# tilec: packed_product = packed_product(float16[:, :], uint8[:, :], float32[:, :], float32[:, :])
@ct.kernel
def packed_product(x, nibbles, scales, out):
    """Weights of four bits, with a scale for each 64 of a row."""
    row, column = ct.bid(0), ct.bid(1)
    total = ct.zeros((64, 128), ct.float32)
    for k in range(ct.num_tiles(x, 1, (64, 64))):
        pairs = ct.load(nibbles, (column, k), (128, 32), padding_mode=ZERO)[:, :, None]
        weights = ct.cat((pairs & 15, pairs >> 4), 2).reshape((128, 64)).astype(ct.float16) - 8
        part = ct.load(x, (row, k), (64, 64), padding_mode=ZERO)
        product = ct.mma(part, weights.transpose(), ct.zeros((64, 128), ct.float32))
        total += product * ct.load(scales, (k, column), (1, 128), order="F", padding_mode=ZERO)
    ct.store(out, (row, column), total)


# tilec: sinkhorn = sinkhorn(float32[:, :, :], float32[:, :, :], rounds=int32)
@ct.kernel
def sinkhorn(logits, streams, rounds):
    """Many small matrices are balanced, and each then mixes its own four streams."""
    mixing = ct.exp(ct.load(logits, (ct.bid(0), 0, 0), (32, 4, 4), padding_mode=ZERO))
    for _ in range(rounds):
        mixing /= ct.sum(mixing, 2, keepdims=True)
        mixing /= ct.sum(mixing, 1, keepdims=True)
    mixed = mixing @ ct.load(streams, (ct.bid(0), 0, 0), (32, 4, 64), padding_mode=ZERO)
    ct.store(streams, (ct.bid(0), 0, 0), mixed)
