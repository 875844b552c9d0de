"""A language model of the Llama family. `prefill` reads a prompt, and `decode` one more token.

Each becomes one C++ function. Weights are bfloat16, as in the model's file, and all arithmetic is
float32. Only the number of layers and the size of a head are built in.
"""

import math
from dataclasses import dataclass

import cuda.tile as ct
import torch

Size = ct.Constant[int]
ZERO = ct.PaddingMode.ZERO
HEAD = 64
DEPTH = 64  # of a step of a product: the largest power of two that divides SmolLM2's width, 576
COLUMNS = 64
KEYS = 64


@dataclass
class Layer:
    attention_norm: torch.Tensor
    query: torch.Tensor  # each matrix is [outputs, inputs]
    key: torch.Tensor
    value: torch.Tensor
    output: torch.Tensor
    mlp_norm: torch.Tensor
    gate: torch.Tensor
    up: torch.Tensor
    down: torch.Tensor


@dataclass
class Model:
    embedding: torch.Tensor  # also gives the logits
    layers: list[Layer]
    norm: torch.Tensor
    epsilon: float
    rope_theta: float


@dataclass
class Cache:
    keys: torch.Tensor  # [layer, position, heads * HEAD]
    values: torch.Tensor


@ct.kernel
def embed(tokens, table, out):
    row, part = ct.bid(0), ct.bid(1)
    token = ct.load(tokens, row, 1).item()
    ct.store(out, (row, part), ct.load(table, (token, part), (1, DEPTH)).astype(ct.float32))


@ct.kernel
def normalize(x, weight, out, epsilon):
    row, parts = ct.bid(0), ct.cdiv(x.shape[1], DEPTH)
    squares = ct.zeros((1, DEPTH), ct.float32)
    for part in range(parts):
        values = ct.load(x, (row, part), (1, DEPTH), padding_mode=ZERO)
        squares += values * values
    scale = ct.rsqrt(ct.sum(squares) / x.shape[1] + epsilon)
    for part in range(parts):
        gain = ct.load(weight, part, DEPTH).astype(ct.float32)
        ct.store(out, (row, part), ct.load(x, (row, part), (1, DEPTH)) * scale * gain)


def product(x, weight, rows, columns):
    """This block's tile of x @ weight.T."""
    total = ct.zeros((rows, columns), ct.float32)
    for step in range(ct.cdiv(x.shape[1], DEPTH)):
        left = ct.load(x, (ct.bid(0), step), (rows, DEPTH), padding_mode=ZERO)
        right = ct.load(weight, (ct.bid(1), step), (columns, DEPTH), padding_mode=ZERO)
        total = ct.mma(left, right.astype(ct.float32).transpose(), total)
    return total


@ct.kernel
def project(x, weight, out, ROWS: Size):
    ct.store(out, (ct.bid(0), ct.bid(1)), product(x, weight, ROWS, COLUMNS))


@ct.kernel
def project_and_add(x, weight, out, ROWS: Size):
    index = (ct.bid(0), ct.bid(1))
    ct.store(out, index, ct.load(out, index, (ROWS, COLUMNS)) + product(x, weight, ROWS, COLUMNS))


@ct.kernel
def project_and_gate(x, gate, up, out, ROWS: Size):
    g = product(x, gate, ROWS, COLUMNS)
    ct.store(out, (ct.bid(0), ct.bid(1)), g / (1 + ct.exp(-g)) * product(x, up, ROWS, COLUMNS))


@ct.kernel
def project_and_rotate(x, weight, out, start, theta, ROWS: Size):
    """One head of the queries or the keys, with the rotary embedding of its position."""
    head, half = product(x, weight, ROWS, HEAD), (ROWS, HEAD // 2)
    first, second = ct.extract(head, (0, 0), half), ct.extract(head, (0, 1), half)
    position = start + ct.bid(0) * ROWS + ct.arange(ROWS, dtype=ct.int32)[:, None]
    frequency = 1 / theta ** (ct.arange(HEAD // 2, dtype=ct.float32)[None, :] * (2 / HEAD))
    cos, sin = ct.cos(position * frequency), ct.sin(position * frequency)
    ct.store(out, (ct.bid(0), 2 * ct.bid(1)), first * cos - second * sin)
    ct.store(out, (ct.bid(0), 2 * ct.bid(1) + 1), second * cos + first * sin)


@ct.kernel
def attend(queries, keys, values, out, start, ROWS: Size):
    """Causal flash attention. Neighbouring heads of queries share one of keys and values."""
    block, head = ct.bid(0), ct.bid(1)
    shared = head // (queries.shape[1] // keys.shape[1])
    q = ct.load(queries, (block, head), (ROWS, HEAD), padding_mode=ZERO) / math.sqrt(HEAD)
    position = start + block * ROWS + ct.arange(ROWS, dtype=ct.int32)[:, None]
    top = ct.full((ROWS, 1), -math.inf, ct.float32)
    weight_sum = ct.zeros((ROWS, 1), ct.float32)
    total = ct.zeros((ROWS, HEAD), ct.float32)
    for step in range(ct.cdiv(min(keys.shape[0], start + (block + 1) * ROWS), KEYS)):
        k = ct.load(keys, (step, shared), (KEYS, HEAD), padding_mode=ZERO)
        v = ct.load(values, (step, shared), (KEYS, HEAD), padding_mode=ZERO)
        visible = step * KEYS + ct.arange(KEYS, dtype=ct.int32)[None, :] <= position
        scores = ct.where(visible, q @ k.transpose(), -math.inf)
        new_top = max(top, ct.max(scores, axis=1, keepdims=True))
        weights, fade = ct.exp(scores - new_top), ct.exp(top - new_top)
        weight_sum = weight_sum * fade + ct.sum(weights, axis=1, keepdims=True)
        total = ct.mma(weights, v, total * fade)
        top = new_top
    ct.store(out, (block, head), total / weight_sum)


def launch(kernel, grid, *arguments):
    ct.launch(torch.cuda.current_stream(), grid, kernel, arguments)


def tiles(out, rows, columns):
    return ct.cdiv(out.shape[0], rows), ct.cdiv(out.shape[1], columns)


def rms_norm(x, weight, epsilon):
    out = torch.empty_like(x)
    launch(normalize, (x.shape[0],), x, weight, out, epsilon)
    return out


def attention(x, layer, model, keys, values, start, rows):
    """Appends to the keys and the values, and adds what attention finds to x."""
    h, theta = rms_norm(x, layer.attention_norm, model.epsilon), model.rope_theta
    q, k, v, found = torch.empty_like(x), keys[start:], values[start:], torch.empty_like(x)
    launch(project_and_rotate, tiles(q, rows, HEAD), h, layer.query, q, start, theta, rows)
    launch(project_and_rotate, tiles(k, rows, HEAD), h, layer.key, k, start, theta, rows)
    launch(project, tiles(v, rows, COLUMNS), h, layer.value, v, rows)
    launch(attend, tiles(q, rows, HEAD), q, keys, values, found, start, rows)
    launch(project_and_add, tiles(x, rows, COLUMNS), found, layer.output, x, rows)


def mlp(x, layer, model, rows):
    h = rms_norm(x, layer.mlp_norm, model.epsilon)
    hidden = x.new_empty((x.shape[0], layer.up.shape[0]))
    launch(project_and_gate, tiles(hidden, rows, COLUMNS), h, layer.gate, layer.up, hidden, rows)
    launch(project_and_add, tiles(x, rows, COLUMNS), hidden, layer.down, x, rows)


def forward(model, cache, tokens, start, rows):
    """The likeliest token after these, which stand from `start` on."""
    count, (vocabulary, width) = tokens.shape[0], model.embedding.shape
    end = start + count
    assert count > 0, "there are no tokens"
    assert start >= 0 and end <= cache.keys.shape[1], "the cache has no room for these tokens"
    x = torch.empty((count, width), dtype=torch.float32, device=tokens.device)
    launch(embed, tiles(x, 1, DEPTH), tokens, model.embedding, x)
    for i, layer in enumerate(model.layers):
        attention(x, layer, model, cache.keys[i, :end], cache.values[i, :end], start, rows)
        mlp(x, layer, model, rows)
    last, logits = rms_norm(x[-1:], model.norm, model.epsilon), x.new_empty((1, vocabulary))
    launch(project, tiles(logits, 1, COLUMNS), last, model.embedding, logits, 1)
    return logits.argmax(1).to(torch.int32)


def prefill(model, cache, tokens):
    return forward(model, cache, tokens, 0, rows=64)


def decode(model, cache, token, position):
    return forward(model, cache, token, position, rows=1)
