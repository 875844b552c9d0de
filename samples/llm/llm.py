"""A language model of the Llama family. `prefill` reads a prompt, and `decode` one more token.

Each becomes one C++ function, and so does `pack`, which stores weights in 16, 8 or 4 bits. Of the
model's sizes, only that of a head is built in.
"""

import math
from dataclasses import dataclass

import cuda.tile as ct
import torch

Size = ct.Constant[int]
ZERO = ct.PaddingMode.ZERO
HEAD = 64
KEYS = 64  # that attention takes in one step
COLUMNS = 64  # the outputs of a tile of weights
GROUP = 32  # and its inputs, which share a scale
PART = 64  # of a row, for the kernels that take a row at a time


@dataclass
class Matrices:
    """One for each layer, in tiles that lie in the order in which a product reads them."""

    tiles: torch.Tensor  # bytes: [layer, outputs / COLUMNS, inputs / GROUP, COLUMNS, 4 * bits]
    scales: torch.Tensor  # the same without the last axis; bfloat16 weights need none


@dataclass
class Model:
    embedding: Matrices  # of one layer; also gives the logits
    attention_in: Matrices  # the queries, the keys and the values
    attention_out: Matrices
    mlp_in: Matrices  # the gates, and what they let through
    mlp_out: Matrices
    gains: torch.Tensor  # [norm, width]: two norms for each layer, and then the last
    vocabulary: int
    hidden: int
    epsilon: float
    rope_theta: float


@dataclass
class Cache:
    keys: torch.Tensor  # [layer, head, position, HEAD]
    values: torch.Tensor


def rounded(x):
    return ct.floor(x + 0.5)


def to_int8(x):
    """Each row as integers, and its scale."""
    scale = ct.max(ct.abs(x), axis=1, keepdims=True) / 127
    return rounded(x / max(scale, 1e-30)).astype(ct.int8), scale


def to_int4(x):
    """The same from -8 to 7, plus 8. A byte has a weight from each half of the row."""
    low, high = ct.min(x, axis=1, keepdims=True), ct.max(x, axis=1, keepdims=True)
    scale = ct.where(high > -low, high, low) / -8
    steps = min(rounded(x / ct.where(scale == 0, 1, scale)) + 8, 15).astype(ct.uint8)
    half = (COLUMNS, GROUP // 2)
    return ct.extract(steps, (0, 0), half) | ct.extract(steps, (0, 1), half) << 4, scale


@ct.kernel
def pack_tile(matrix, tiles, scales):
    column, step = ct.bid(0), ct.bid(1)
    tile = ct.load(matrix, (column, step), (COLUMNS, GROUP), padding_mode=ZERO)
    if tiles.dtype != ct.bfloat16:
        tile, scale = (to_int8 if tiles.dtype == ct.int8 else to_int4)(tile.astype(ct.float32))
        ct.store(scales, (column, step, 0), scale.reshape((1, 1, COLUMNS)).astype(scales.dtype))
    ct.store(tiles, (column, step, 0, 0), tile[None, None])


def stored(tiles, column, step, first=0, count=COLUMNS):
    """`count` rows of a tile of weights, before they are scaled."""
    if tiles.dtype != ct.uint8:
        return ct.load(tiles, (column, step, first, 0), (1, 1, count, GROUP)).reshape((count, -1))
    pairs = ct.load(tiles, (column, step, first, 0), (1, 1, count, GROUP // 2)).reshape((count, -1))
    return ct.cat((pairs & 15, pairs >> 4), axis=1).astype(ct.int8) - 8


def weights(tiles, scales, column, step, first=0, count=COLUMNS):
    """The same after, as bfloat16."""
    tile = stored(tiles, column, step, first, count)
    if tiles.dtype == ct.bfloat16:
        return tile
    scale = ct.load(scales, (column, step, first), (1, 1, count)).reshape((count, 1))
    return (tile.astype(ct.float32) * scale.astype(ct.float32)).astype(ct.bfloat16)


@ct.kernel
def embed(tokens, out, tiles, scales):
    row = ct.bid(0)
    token = ct.load(tokens, row, 1).item()
    for step in range(tiles.shape[1]):
        part = weights(tiles, scales, token // COLUMNS, step, token % COLUMNS, 1)
        ct.store(out, (row, step), part.astype(ct.float32))


def finish(out, total, adds):
    index = (ct.bid(0), ct.bid(1))
    ct.store(out, index, total + ct.where(adds, ct.load(out, index, total.shape), 0))


@ct.kernel
def project(x, out, adds, ROWS: Size, tiles, scales):
    """x @ weights.T, in bfloat16."""
    total = ct.zeros((ROWS, COLUMNS), ct.float32)
    for step in range(tiles.shape[1]):
        left = ct.load(x, (ct.bid(0), step), (ROWS, GROUP), padding_mode=ZERO)
        total = ct.mma(left, weights(tiles, scales, ct.bid(1), step).transpose(), total)
    finish(out, total, adds)


@ct.kernel
def quantize(x, out, out_scales):
    for step in range(out_scales.shape[1]):
        part = ct.load(x, (0, step), (1, GROUP), padding_mode=ZERO)
        part, scale = to_int8(part.astype(ct.float32))
        ct.store(out, (0, step), part)
        ct.store(out_scales, (0, step), scale)


@ct.kernel
def project_integers(x, x_scales, out, adds, tiles, scales):
    """The same for one quantized row. A weight that is used only once is not worth scaling."""
    total = ct.zeros((1, COLUMNS), ct.float32)
    for step in range(tiles.shape[1]):
        left, right = ct.load(x, (0, step), (1, GROUP)), stored(tiles, ct.bid(1), step)
        sums = ct.mma(left, right.transpose(), ct.zeros((1, COLUMNS), ct.int32))
        scale = ct.load(scales, (ct.bid(1), step, 0), (1, 1, COLUMNS)).reshape((1, COLUMNS))
        total += sums * (scale.astype(ct.float32) * ct.load(x_scales, (0, step), (1, 1)))
    finish(out, total, adds)


@ct.kernel
def normalize(x, gains, out, epsilon):
    row, parts = ct.bid(0), ct.cdiv(x.shape[1], PART)
    squares = ct.zeros((1, PART), ct.float32)
    for part in range(parts):
        values = ct.load(x, (row, part), (1, PART), padding_mode=ZERO)
        squares += values * values
    scale = ct.rsqrt(ct.sum(squares) / x.shape[1] + epsilon)
    for part in range(parts):
        values = ct.load(x, (row, part), (1, PART)) * scale * ct.load(gains, part, PART)
        ct.store(out, (row, part), values.astype(out.dtype))


@ct.kernel
def let_through(gates, x, out):
    for part in range(ct.cdiv(out.shape[1], PART)):
        index = (ct.bid(0), part)
        gate, values = ct.load(gates, index, (1, PART)), ct.load(x, index, (1, PART))
        ct.store(out, index, (gate / (1 + ct.exp(-gate)) * values).astype(out.dtype))


@ct.kernel
def place_heads(x, out, position, theta, rotates):
    """Writes the heads of a token to [head, token, HEAD], perhaps turned by its position."""
    row, half = ct.bid(0), (1, HEAD // 2)
    exponent = ct.arange(HEAD // 2, dtype=ct.float32)[None, :] * (2 / HEAD)
    angle = (position + row) * rotates / theta**exponent
    cos, sin = ct.cos(angle), ct.sin(angle)
    for head in range(out.shape[0]):
        first, second = ct.load(x, (row, 2 * head), half), ct.load(x, (row, 2 * head + 1), half)
        turned = ct.cat((first * cos - second * sin, second * cos + first * sin), axis=1)
        ct.store(out, (head, row, 0), turned[None].astype(out.dtype))


def rows_of(heads, head, block, count):
    tile = ct.load(heads, (head, block, 0), (1, count, HEAD), padding_mode=ZERO)
    return tile.reshape((count, HEAD))


@ct.kernel
def attend(queries, keys, values, out, start, ROWS: Size):
    """Causal flash attention. Neighbouring heads of queries share one of keys and values."""
    block, head = ct.bid(0), ct.bid(1)
    shared = head // (queries.shape[0] // keys.shape[0])
    q = rows_of(queries, head, block, ROWS)
    position = start + block * ROWS + ct.arange(ROWS, dtype=ct.int32)[:, None]
    top = ct.full((ROWS, 1), -math.inf, ct.float32)
    weight_sum = ct.zeros((ROWS, 1), ct.float32)
    total = ct.zeros((ROWS, HEAD), ct.float32)
    for step in range(ct.cdiv(min(keys.shape[1], start + (block + 1) * ROWS), KEYS)):
        k, v = rows_of(keys, shared, step, KEYS), rows_of(values, shared, step, KEYS)
        visible = step * KEYS + ct.arange(KEYS, dtype=ct.int32)[None, :] <= position
        scores = ct.mma(q, k.transpose(), ct.zeros((ROWS, KEYS), ct.float32)) * HEAD**-0.5
        scores = ct.where(visible, scores, -math.inf)
        new_top = max(top, ct.max(scores, axis=1, keepdims=True))
        shares, fade = ct.exp(scores - new_top), ct.exp(top - new_top)
        weight_sum = weight_sum * fade + ct.sum(shares, axis=1, keepdims=True)
        total = ct.mma(shares.astype(v.dtype), v, total * fade)
        top = new_top
    ct.store(out, (block, head), (total / weight_sum).astype(out.dtype))


@ct.kernel
def pick(logits, out):
    """The place of the largest."""
    best, where = ct.full((1, PART), -math.inf, ct.float32), ct.zeros((1, PART), ct.int32)
    for part in range(ct.cdiv(logits.shape[1], PART)):
        values = ct.load(logits, (0, part), (1, PART), padding_mode=ct.PaddingMode.NEG_INF)
        best, where = max(best, values), ct.where(values > best, part, where)
    places = where * PART + ct.arange(PART, dtype=ct.int32)
    ct.store(out, 0, ct.min(ct.where(best == ct.max(best), places, logits.shape[1] - 1), axis=1))


def launch(kernel, grid, *arguments):
    ct.launch(torch.cuda.current_stream(), grid, kernel, arguments)


def launch_on(matrices, layer, kernel, grid, *arguments):
    """Adds a layer's tiles and scales to the arguments. The dtype of the tiles tells their form."""
    tiles, scales = matrices.tiles[layer], matrices.scales[layer]
    if tiles.shape[3] == GROUP // 2:
        launch(kernel, grid, *arguments, tiles, scales)
    elif tiles.shape[3] == GROUP:
        launch(kernel, grid, *arguments, tiles.view(torch.int8), scales)
    elif kernel is not project_integers:
        launch(kernel, grid, *arguments, tiles.view(torch.bfloat16), scales)


def pack(weights, matrices, layer):
    """Stores a matrix of [outputs, inputs] as that of a layer."""
    launch_on(matrices, layer, pack_tile, matrices.tiles.shape[1:3], weights)


def linear(x, matrices, layer, out, rows, adds=False):
    grid = (ct.cdiv(x.shape[0], rows), matrices.tiles.shape[1])
    if rows == 1 and matrices.tiles.shape[4] <= GROUP:
        groups = matrices.tiles.shape[2]
        integers = x.new_empty((1, groups * GROUP), dtype=torch.int8)
        scales = x.new_empty((1, groups), dtype=torch.float32)
        launch(quantize, (1,), x, integers, scales)
        launch_on(matrices, layer, project_integers, grid, integers, scales, out, adds)
    else:
        launch_on(matrices, layer, project, grid, x, out, adds, rows)
    return out


def rms_norm(x, model, index):
    out = torch.empty_like(x, dtype=torch.bfloat16)
    launch(normalize, (x.shape[0],), x, model.gains[index], out, model.epsilon)
    return out


def attention(x, model, layer, keys, values, start, rows):
    """Appends to the keys and the values, and adds what attention finds to x."""
    (count, width), shared, theta = x.shape, keys.shape[0] * HEAD, model.rope_theta
    h = rms_norm(x, model, 2 * layer)
    mixed = linear(h, model.attention_in, layer, x.new_empty((count, width + 2 * shared)), rows)
    queries, found = h.new_empty((width // HEAD, count, HEAD)), torch.empty_like(h)
    launch(place_heads, (count,), mixed, queries, start, theta, 1)
    launch(place_heads, (count,), mixed[:, width:], keys[:, start:], start, theta, 1)
    launch(place_heads, (count,), mixed[:, width + shared :], values[:, start:], start, theta, 0)
    launch(attend, (ct.cdiv(count, rows), width // HEAD), queries, keys, values, found, start, rows)
    linear(found, model.attention_out, layer, x, rows, adds=True)


def mlp(x, model, layer, rows):
    count, h = x.shape[0], rms_norm(x, model, 2 * layer + 1)
    mixed = linear(h, model.mlp_in, layer, x.new_empty((count, 2 * model.hidden)), rows)
    hidden = h.new_empty((count, model.hidden))
    launch(let_through, (count,), mixed, mixed[:, model.hidden :], hidden)
    linear(hidden, model.mlp_out, layer, x, rows, adds=True)


def forward(model, cache, tokens, start, rows):
    """The likeliest token after these, which stand from `start` on."""
    count, layers, end = tokens.shape[0], cache.keys.shape[0], start + tokens.shape[0]
    assert count > 0, "there are no tokens"
    assert start >= 0 and end <= cache.keys.shape[2], "the cache has no room for these tokens"
    x = torch.empty((count, model.gains.shape[1]), dtype=torch.float32, device=tokens.device)
    launch_on(model.embedding, 0, embed, (count,), tokens, x)
    for i in range(layers):
        attention(x, model, i, cache.keys[i, :, :end], cache.values[i, :, :end], start, rows)
        mlp(x, model, i, rows)
    last = rms_norm(x[-1:], model, 2 * layers)
    logits = linear(last, model.embedding, 0, x.new_empty((1, model.vocabulary)), 1)
    token = tokens.new_empty(1)
    launch(pick, (1,), logits, token)
    return token


def prefill(model, cache, tokens):
    return forward(model, cache, tokens, 0, rows=64)


def decode(model, cache, token, position):
    return forward(model, cache, token, position, rows=1)
