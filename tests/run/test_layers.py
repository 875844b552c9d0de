"""Whole layers at ragged sizes, against their definitions in float64."""

import numpy as np
import pytest
from differences import assert_matches_differences
from harness import assert_no_stray_writes, cdiv, laid_out, poisoned, softmax

pytestmark = pytest.mark.parametrize("layout", ["compact", "unaligned"])


@pytest.fixture
def layers(build):
    return build("layers.py")


@pytest.fixture
def normal(rng, layout):
    def make(*shape, dtype=np.float16, scale=1):
        return laid_out((scale * rng.standard_normal(shape)).astype(dtype), layout)

    return make


def wide(*arrays):
    return [array.astype(np.float64) for array in arrays]


def check(found, expected, tolerance=2e-3):
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * abs(expected).max())
    assert_no_stray_writes(found)


def test_rotary_embedding(layers, normal):
    x, angles = normal(5, 6, 2, 32), normal(5, 32, dtype=np.float32, scale=100)
    turned = (x[:, :, 0] + 1j * x[:, :, 1]) * np.exp(1j * angles[:, None].astype(np.float64))
    layers.rotary(5, x, angles)
    check(x, np.stack([turned.real, turned.imag], 2))


def test_paged_decoding(layers, normal, rng, layout):
    q, keys, values = normal(3, 7, 128), normal(12, 64, 128), normal(12, 64, 128)
    pages, lengths = rng.permutation(12).reshape(3, 4), [1, 128, 201]
    out = poisoned(q.shape, np.float32, layout)
    layers.decode(3, q, keys, values, laid_out(np.int32(pages)), laid_out(np.int32(lengths)), out)
    expected = []
    for query, own, length in zip(q, pages, lengths, strict=True):
        k, v = (cache[own].reshape(-1, 128)[:length] for cache in wide(keys, values))
        expected.append(softmax(5 * np.tanh(query @ k.T / 50)) @ v)
    check(out, np.array(expected))


@pytest.mark.parametrize("window", [1, 70])
def test_windowed_latent_attention(layers, normal, layout, window):
    shapes = [(4, 200, 128), (4, 200, 32), (1, 200, 128), (1, 200, 32), (2, 200, 64)]
    inputs, sinks = [normal(*shape) for shape in shapes], normal(4, dtype=np.float32)
    out = poisoned((4, 200, 64), np.float32, layout)
    layers.windowed((4, 4), *inputs, sinks, out, window)
    q, q_place, latent, k_place, v = wide(*inputs)
    visible = np.tri(200) > np.tri(200, k=-window)
    scores = np.where(visible, (q @ latent.mT + q_place @ k_place.mT) / 12, -np.inf)
    scores = np.concatenate([scores, np.broadcast_to(sinks[:, None, None], (4, 200, 1))], 2)
    check(out, softmax(scores)[..., :200] @ v.repeat(2, 0))


def test_attention_gradients(layers, normal, layout):
    inputs = [normal(2, 150, 64) for _ in range(4)]
    q, k, v, above = wide(*inputs)
    scores = np.where(np.tri(150), q @ k.mT / 8, -np.inf)
    shares = softmax(scores)
    log_sums, deltas = np.log(np.exp(scores).sum(2)), (shares @ v * above).sum(2)
    rows = [laid_out(np.float32(row)) for row in (log_sums, deltas)]
    found = [laid_out(np.zeros(q.shape, np.float32), layout) for _ in range(3)]
    layers.reverse((3, 2), *inputs, *found, *rows)
    slopes = shares * (above @ v.mT - deltas[..., None]) / 8
    for ours, right in zip(found, [slopes @ k, slopes.mT @ q, shares.mT @ above], strict=True):
        check(ours, right)


def test_mixture_of_experts(layers, normal, rng, layout):
    x, weights, gates = normal(200, 136), normal(3, 72, 136), normal(200, dtype=np.float32)
    choices = rng.integers(0, 3, 200)
    tokens, owners = [], []
    for expert in range(3):
        own = np.flatnonzero(choices == expert)
        tokens += [*own, *[200] * (-len(own) % 64)]
        owners += [expert] * cdiv(len(own), 64)
    out = poisoned((200, 72), np.float16, layout)
    routes = [laid_out(np.int32(route)) for route in (tokens, owners)]
    layers.mix((len(owners), 2), x, weights, *routes, gates, out)
    check(out, np.einsum("tk,tnk,t->tn", *wide(x, weights[choices], gates)))


def test_gated_delta_rule(layers, normal, rng, layout):
    q, k, v = (normal(2, 75, 64, dtype=np.float32, scale=1 / 8) for _ in range(3))
    rates, decays = (laid_out(scale * rng.random((2, 75), np.float32)) for scale in (1, -0.1))
    out = poisoned(v.shape, np.float32, layout)
    layers.delta_rule(2, q, k, v, rates, decays, out)
    expected, memory = np.zeros(v.shape), np.zeros((2, 64, 64))
    for at in np.ndindex(2, 75):
        own = memory[at[0]]
        own *= np.exp(decays[at])
        own += np.outer(k[at], rates[at] * (v[at] - k[at] @ own))
        expected[at] = q[at] @ own
    check(out, expected, 1e-5)


def test_gradient_of_the_delta_rule(build, rng, layout):
    signature = "rule = delta_rule(*[float64[:, :, :]] * 3, *[float64[:, :]] * 2, float64[:, :, :])"
    library = build("layers.py", "--backward", "--sig", signature)
    q, k, v, out = rng.standard_normal((4, 1, 75, 64)) / 8
    rates, decays = rng.random((2, 1, 75))
    assert_matches_differences(library, "rule", 1, q, k, v, rates, -decays / 9, out, layout=layout)


def test_cross_entropy_in_place(layers, normal):
    logits, labels = normal(3, 5003, dtype=np.float32, scale=4), np.int64([0, 2048, 5002])
    shares, losses = softmax(*wide(logits)), poisoned((3,), np.float32)
    layers.cross_entropy(3, logits, laid_out(labels), losses)
    check(losses, -np.log(shares[range(3), labels]), 1e-5)
    check(logits, shares - (np.arange(5003) == labels[:, None]), 1e-5)


def test_top_four_with_ties(layers, rng, layout):
    scores = laid_out(np.float32(rng.integers(-90, 0, (21, 200))), layout)
    out = poisoned((21, 4), np.int32, layout)
    layers.top_four(2, scores, out)
    check(out, np.argsort(-scores, kind="stable")[:, :4], 0)


def test_product_with_packed_weights(layers, normal, rng, layout):
    x, scales = normal(70, 192), normal(136, 3, dtype=np.float32)
    weights = rng.integers(0, 16, (136, 192), np.uint8)
    nibbles = laid_out(weights[:, ::2] | weights[:, 1::2] << 4, layout)
    out = poisoned((70, 136), np.float32, layout)
    layers.packed_product((2, 2), x, nibbles, scales, out)
    check(out, x @ ((weights - 8.0) * scales.repeat(64, 1)).T, 1e-5)


def test_balanced_mixing(layers, normal):
    logits, streams = normal(37, 4, 4, dtype=np.float32), normal(37, 4, 60, dtype=np.float32)
    mixing = np.exp(*wide(logits))
    for axis in [2, 1] * 5:
        mixing /= mixing.sum(axis, keepdims=True)
    expected = mixing @ streams
    layers.sinkhorn(2, logits, streams, 5)
    check(streams, expected, 1e-5)
