"""A small transformer that predicts the next character of a text.

There is no backward kernel in this file. tilec writes `losses_backward` from `losses`, and from the
five kernels that it launches.
"""

import math

import cuda.tile as ct
import torch

LETTERS = 128
CONTEXT = 64
WIDTH = 64
HEADS = 2
LAYERS = 2
HEAD = WIDTH // HEADS
ROWS = 32  # of a tile
ZERO = ct.PaddingMode.ZERO

# tilec: losses = losses(float32[:], *[int32[:, 64]] * 2).options(backward=True)
# tilec: descend = descend(*[float32[:]] * 4, rate=float32, step=int32)


@ct.kernel
def embed(letters, table, places, out):
    block = ct.bid(0)
    chosen = ct.load(letters, block, ROWS)[:, None]
    rows = ct.gather(table, (chosen, ct.arange(WIDTH, dtype=ct.int32)))
    ct.store(out, (block, 0), rows + ct.load(places, (block % (CONTEXT // ROWS), 0), (ROWS, WIDTH)))


@ct.kernel
def rms_norm(x, gain, out):
    rows = ct.load(x, (ct.bid(0), 0), (ROWS, WIDTH))
    scale = ct.rsqrt(ct.sum(rows * rows, 1, keepdims=True) / WIDTH + 1e-5)
    ct.store(out, (ct.bid(0), 0), rows * scale * (1 + ct.load(gain, 0, WIDTH)))


@ct.kernel
def linear(x, matrix, bias, out, SILU: ct.Constant[bool]):
    row, column = ct.bid(0), ct.bid(1)
    total = ct.zeros((64, 64), ct.float32)
    for k in range(ct.cdiv(x.shape[1], 32)):
        total = ct.mma(
            ct.load(x, (row, k), (64, 32)), ct.load(matrix, (k, column), (32, 64)), total
        )
    total += ct.load(bias, column, 64)
    ct.store(out, (row, column), total / (1 + ct.exp(-total)) if SILU else total)


@ct.kernel
def attend(q, k, v, out):
    """Causal attention with an online softmax. The arrays are [text, place, all the heads]."""
    block, head, text = ct.bid(0), ct.bid(1), ct.bid(2)

    def rows(array, index):
        return ct.load(array, (text, index, head), (1, ROWS, HEAD)).reshape((ROWS, HEAD))

    lanes = ct.arange(ROWS, dtype=ct.int32)
    queries = rows(q, block) / math.sqrt(HEAD)
    top = ct.full((ROWS, 1), -math.inf, ct.float32)
    weight = ct.zeros((ROWS, 1), ct.float32)
    total = ct.zeros((ROWS, HEAD), ct.float32)
    for step in range(block + 1):
        visible = step * ROWS + lanes <= block * ROWS + lanes[:, None]
        scores = ct.where(visible, queries @ rows(k, step).transpose(), -math.inf)
        higher = ct.maximum(top, ct.max(scores, 1, keepdims=True))
        shares, fade = ct.exp(scores - higher), ct.exp(top - higher)
        weight = weight * fade + ct.sum(shares, 1, keepdims=True)
        total = ct.mma(shares, rows(v, step), total * fade)
        top = higher
    ct.store(out, (text, block, head), (total / weight)[None])


@ct.kernel
def cross_entropy(logits, targets, out):
    rows = ct.load(logits, (ct.bid(0), 0), (ROWS, LETTERS))
    rows -= ct.max(rows, 1, keepdims=True)
    right = ct.arange(LETTERS, dtype=ct.int32) == ct.load(targets, ct.bid(0), ROWS)[:, None]
    ct.store(out, ct.bid(0), ct.log(ct.sum(ct.exp(rows), 1)) - ct.sum(ct.where(right, rows, 0), 1))


def launch(kernel, grid, *arguments):
    ct.launch(torch.cuda.current_stream(), grid, kernel, arguments)


def layer_shapes(inputs, outputs):
    return [(inputs, outputs), (outputs,)]


def shapes():
    """Those of the weights, in the order in which they lie in their one vector."""
    block = [(WIDTH,), *layer_shapes(WIDTH, 3 * WIDTH), *layer_shapes(WIDTH, WIDTH)]
    block += [(WIDTH,), *layer_shapes(WIDTH, 4 * WIDTH), *layer_shapes(4 * WIDTH, WIDTH)]
    last = [(WIDTH,), *layer_shapes(WIDTH, LETTERS)]
    return [(LETTERS, WIDTH), (CONTEXT, WIDTH), *block * LAYERS, *last]


def losses(weights, letters, targets):
    """For each letter of each text, how surprised the model is by the next one."""
    sizes = [math.prod(shape) for shape in shapes()]
    assert weights.shape[0] == sum(sizes), "the model has another number of weights"
    assert targets.shape == letters.shape, "each letter needs a target"
    pieces = weights.contiguous().split(sizes)
    parts = [piece.view(shape) for piece, shape in zip(pieces, shapes(), strict=True)]
    texts, count = letters.shape[0], letters.numel()

    def run(kernel, grid, shape, *arguments, last=()):
        out = weights.new_empty(shape)
        launch(kernel, grid, *arguments, out, *last)
        return out

    def norm(x):
        return run(rms_norm, (count // ROWS,), x.shape, x, parts.pop(0))

    def project(x, silu=False):
        matrix, bias = parts.pop(0), parts.pop(0)
        shape = (count, bias.shape[0])
        return run(linear, (count // 64, shape[1] // 64), shape, x, matrix, bias, last=(silu,))

    x = run(embed, (count // ROWS,), (count, WIDTH), letters.flatten(), parts.pop(0), parts.pop(0))
    for _ in range(LAYERS):
        q, k, v = project(norm(x)).view(texts, CONTEXT, 3 * WIDTH).chunk(3, 2)
        mixed = run(attend, (CONTEXT // ROWS, HEADS, texts), q.shape, q, k, v)
        x = x + project(mixed.view(count, WIDTH))
        x = x + project(project(norm(x), silu=True))
    return run(cross_entropy, (count // ROWS,), (count,), project(norm(x)), targets.flatten())


@ct.kernel
def descend(weights, gradient, means, squares, rate, step):
    """One step of Adam on 1,024 weights, which also clears their gradient."""

    def part(array):
        return ct.load(array, ct.bid(0), 1024, padding_mode=ZERO)

    slope = part(gradient)
    mean = 0.9 * part(means) + 0.1 * slope
    square = 0.99 * part(squares) + 0.01 * slope * slope
    move = mean / (1 - 0.9**step) / (ct.sqrt(square / (1 - 0.99**step)) + 1e-6)
    ct.store(weights, ct.bid(0), part(weights) - rate * move)
    ct.store(means, ct.bid(0), mean)
    ct.store(squares, ct.bid(0), square)
    ct.store(gradient, ct.bid(0), ct.zeros(1024, ct.float32))
