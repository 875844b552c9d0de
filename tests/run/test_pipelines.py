"""The fast paths that reach beyond plain matrix products, on small integers that sum exactly."""

import numpy as np
import pytest
from harness import assert_no_stray_writes, cdiv, laid_out, poisoned
from test_products import assert_variant, integers


@pytest.fixture
def kernels(build):
    return build("pipelines.py")


def check(out, expected):
    np.testing.assert_array_equal(out, expected)
    assert_no_stray_writes(out)


@pytest.mark.parametrize("name", ["experts", "flat"])
@pytest.mark.parametrize(
    ("depth", "layout"), [(200, "compact"), (200, "unaligned"), (0, "compact")]
)
def test_experts(kernels, backend, rng, name, depth, layout):
    tokens, w = integers(rng, (50, depth), "float16"), integers(rng, (3, 64, depth), "float16")
    rows, which = rng.integers(-2, 53, 100, np.int32), np.array([2, 1], np.int32)
    places = rng.permutation(128).astype(np.int32)
    out = poisoned((120, 64), np.float32 if name == "flat" else np.float16)
    entry = getattr(kernels, name)
    source = laid_out(tokens.ravel() if name == "flat" else tokens, layout)
    entry(2, source, rows, places, which, laid_out(w), out)
    gathered = np.zeros((128, depth))
    inside = np.flatnonzero((rows >= 0) & (rows < 50))
    gathered[inside] = tokens[rows[inside]]
    products = np.concatenate([gathered[:64] @ w[2].T, gathered[64:] @ w[1].T])
    check(out, products[places.argsort()[:120]])
    if depth > 0:
        assert_variant(entry, backend)


def test_moving_columns(kernels, backend, rng):
    a, b = integers(rng, (64, 168), "float16"), integers(rng, (30, 163), "float16")
    picks = rng.integers(0, 30, 64, np.int32)
    c = poisoned((64, 64), np.float32)
    kernels.moving_columns(1, laid_out(a), laid_out(b, "padded"), picks, c)
    check(c, a.astype(np.float64) @ np.pad(b[picks], ((0, 0), (0, 5)), constant_values=1).T)
    assert_variant(kernels.moving_columns, backend)


@pytest.mark.parametrize(("first", "step"), [(1, 1), (5, 3), (-1, 2)])
def test_chained_pages(kernels, backend, rng, first, step):
    q, pool = integers(rng, (64, 32), "float16"), integers(rng, (8, 32, 64), "float16")
    following = np.array([6, 4, -1, 2, 7, 2, 3, 0], np.int32)
    out = poisoned((64, 64), np.float32)
    kernels.chained_pages(
        1, laid_out(q), laid_out(pool.reshape(-1, 64)), following, first, step, out
    )
    products, total, page = q.astype(np.float64) @ pool, np.zeros((64, 64)), first
    while page >= 0:
        total, page = total + products[page], following[page]
    for count, _ in enumerate(i for i in range(first, 7, step) if i != 3):
        total = 2 * total + products[count]
    check(out, total)
    assert_variant(kernels.chained_pages, backend)


def test_decode(kernels, backend, rng):
    q, k, v = (integers(rng, shape, "float16") for shape in [(4, 64), (40, 64), (40, 32)])
    pages = rng.integers(0, 40, 14 * 32, np.int32)
    out = poisoned((4, 32), np.float32)
    kernels.decode4(1, laid_out(q), laid_out(k), laid_out(v), pages, out)
    check(out, q.astype(np.float64) @ k[pages].T @ v[pages])
    assert_variant(kernels.decode4, backend)


@pytest.mark.parametrize("layout", ["padded", "unaligned"])
@pytest.mark.parametrize(
    ("name", "rows", "dtype"),
    [("bytes1", 1, "bfloat16"), ("bytes64", 64, "float16"), ("nibbles8", 8, "float16")],
)
def test_quantised(kernels, backend, rng, name, rows, dtype, layout):
    depth, width = 14 * 32, 80
    x = integers(rng, (rows, depth), dtype)
    scales = (2.0 ** rng.integers(-1, 2, (depth // 32, width))).astype(x.dtype)
    w = stored = rng.integers(-128, 128, (depth, width), np.int8)
    if name == "nibbles8":
        w = rng.integers(-8, 8, (depth, width))
        stored = (w[::2] + 8 + 16 * (w[1::2] + 8)).astype(np.uint8)
    out = poisoned((rows, width), np.float32)
    entry = getattr(kernels, name)
    entry(2, laid_out(x), laid_out(stored, layout), laid_out(scales, layout), out)
    check(out, x.astype(np.float64) @ (w * scales.astype(np.float64).repeat(32, 0)))
    assert_variant(entry, backend, "hopper" if layout == "padded" else "general")


def test_normed(kernels, backend, rng):
    a, b = integers(rng, (64, 200), "float16"), integers(rng, (200, 64), "float16")
    c = poisoned((64, 64), np.float32)
    kernels.normed(1, laid_out(a), laid_out(b), c)
    wide = a.astype(np.float64)
    check(c, wide @ b * wide.sum(1, keepdims=True))
    assert_variant(kernels.normed, backend)


@pytest.mark.parametrize(("blocks", "variant"), [(2, "pipelined"), (5000, "aligned")])
def test_persistent_rows(kernels, backend, rng, blocks, variant):
    x = -rng.integers(1, 999, (29, 1000)).astype(np.float32)
    out = poisoned(x.shape, np.float32)
    kernels.persistent_rows(5 if blocks > 2 and "twin" in backend else blocks, laid_out(x), out)
    check(out, x - x.max(1, keepdims=True))
    assert_variant(kernels.persistent_rows, backend, variant)


@pytest.mark.parametrize(
    ("length", "layout", "variant"),
    [
        (64, "compact", "hopper"),
        (256, "compact", "hopper"),
        (256, "unaligned", "general"),
    ],
)
def test_latent(kernels, backend, rng, length, layout, variant):
    q = integers(rng, (16, 512), "float16") * (rng.random((16, 512)) < 0.1)
    k, v = (integers(rng, (length + 72, 512), "float16") for _ in "kv")
    out = poisoned((512, 16), np.float32)
    entry = getattr(kernels, f"latent{length}")
    entry(1, laid_out(q), laid_out(k, layout), laid_out(v), out)
    check(out, v.T @ (k.astype(np.float64) @ q.T))
    assert_variant(entry, backend, variant)


def test_wide(kernels, backend, rng):
    a, b = integers(rng, (300, 24), "float16"), integers(rng, (24, 392), "float16")
    c = poisoned((300, 392), np.float32)
    kernels.wide((cdiv(300, 256), 1), laid_out(a), laid_out(b), c)
    below = np.arange(300)[:, None] % 256 >= np.arange(392)
    check(c, np.where(below, 1, -1) * (a.astype(np.float64) @ b))
    assert_variant(kernels.wide, backend)


@pytest.mark.parametrize("layout", ["compact", "unaligned", "strided"])
def test_a_chain_of_products_that_is_needed_transposed(kernels, backend, rng, layout):
    q, k, g = (integers(rng, (rows, 32), "float16") for rows in (333, 128, 333))
    shift, out = integers(rng, 333, "float32"), poisoned((128, 32), np.float32)
    kernels.turned(2, *map(laid_out, (q, k, g)), laid_out(shift, layout), out)
    q, k, g = (x.astype(np.float64) for x in (q, k, g))
    check(out, (np.maximum(q @ k.T + shift[:, None], 0) - g @ k.T).T @ q)
    if layout == "compact":
        assert_variant(kernels.turned, backend)


@pytest.mark.parametrize(("width", "variant"), [(13_000, "pipelined"), (3000, "aligned")])
def test_long_rows_are_pipelined_in_any_grid(kernels, backend, rng, width, variant):
    x = integers(rng, (2000 if "cuda" in backend else 9, width), "float32")
    out = poisoned(x.shape, np.float32)
    kernels.two_passes(len(x), laid_out(x), out)
    check(out, x - x.sum(1, keepdims=True))
    assert_variant(kernels.two_passes, backend, variant)


@pytest.mark.parametrize(("rows", "columns"), [(1, 64), (13, 3), (63, 70), (65, 8)])
def test_arrays_with_fewer_rows_than_a_tile(kernels, backend, rng, rows, columns):
    a, b = integers(rng, (rows, 1000), "float16"), integers(rng, (columns, 1000), "float16")
    out, expected = poisoned((192, 64), np.float32), np.zeros((192, 64))
    kernels.short_rows(3, laid_out(a), laid_out(b), out, -1)
    expected[64 : 64 + rows, :columns] = a.astype(np.float64) @ b[:64].T
    check(out, expected)
    assert_variant(kernels.short_rows, backend)


@pytest.mark.parametrize("axis", [0, 1])
def test_a_loop_that_reduces_what_it_carries(kernels, rng, axis):
    a, b = (rng.integers(-1, 2, shape).astype(np.float16) for shape in [(64, 32), (32, 32)])
    out = poisoned((64, 32), np.float32)
    getattr(kernels, f"substituted{axis}")(1, laid_out(a), laid_out(b), out)
    tile = a.astype(np.float64) @ b
    lines = tile.swapaxes(0, axis)
    for i in range(1, 9):
        lines[i] = lines[:i].max(0) - 1
    check(out, tile @ b + tile)


def test_products_that_are_added_afterwards(kernels, backend, rng):
    q, k, v = (rng.integers(-1, 2, (rows, 128)).astype(np.float16) for rows in (64, 384, 384))
    out = poisoned((64, 128), np.float32)
    kernels.rescaled(1, laid_out(q), laid_out(k), laid_out(v), out)
    check(out, (q.astype(np.float64) @ k.T * np.repeat([4, 2, 1], 128)) @ v)
    assert_variant(kernels.rescaled, backend)


@pytest.mark.parametrize("name", ["states", "turned_states"])
def test_a_state_that_each_trip_stores(kernels, backend, rng, name):
    x, b = rng.integers(-1, 2, (2, 6, 64, 64)).astype(np.float16)
    scale, states = rng.choice(np.float32([-1, 1]), (6, 64)), poisoned((2, 3, 60, 56), np.float16)
    entry = getattr(kernels, name)
    entry(1, laid_out(x.reshape(-1, 64)), laid_out(b.reshape(-1, 64)), scale.ravel(), states, 3)
    expected = [np.zeros((64, 64))]
    for s, rows, weights in zip(scale[:-1, :, None], x, b, strict=False):
        expected.append(expected[-1] * s[63] + s + (weights * s).T @ rows)
    expected = np.transpose(expected, (0, 2, 1) if name == "turned_states" else (0, 1, 2))
    check(states, expected[:, :60, :56].reshape(states.shape))
    assert_variant(entry, backend)


@pytest.mark.parametrize(("channels", "rows"), [(32, 1), (32, -1), (27, 1)])
def test_convolution(kernels, backend, rng, channels, rows):
    x = laid_out(integers(rng, (2, 8, 8, channels), "float16"))[:, ::rows]
    weight, out = integers(rng, (9, 32, 64), "float16"), poisoned((128, 64), np.float32)
    kernels.convolution(2, x, laid_out(weight.reshape(-1, 64)), out)
    padded = np.pad(x.astype(np.float64), ((0, 0), (1, 1), (1, 1), (0, 32 - channels)))
    total = sum(padded[:, i : i + 8, j : j + 8] @ weight[3 * i + j] for i, j in np.ndindex(3, 3))
    check(out, total.reshape(128, 64) + np.arange(64) // 32)
    assert_variant(kernels.convolution, backend)
