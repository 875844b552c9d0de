"""samples/llm as the build made it, on a small model of random weights, against NumPy."""

import json
import os
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
from harness import TILEC, softmax
from ml_dtypes import bfloat16

DEMO = Path(TILEC).parents[1] / "samples/llm/llm_demo"
pytestmark = pytest.mark.skipif(not DEMO.exists(), reason="needs the samples built")

HEADS, SHARED, HIDDEN, LAYERS = 2, 1, 72, 3
WIDTH = 64 * HEADS
VISIBLE = [byte for byte in range(256) if byte > 32 and not 127 <= byte <= 160 and byte != 173]
INVISIBLE = [byte for byte in range(256) if byte not in VISIBLE]
MERGES = [(b"b", b"c"), (b"a", b"b"), (b" ", b"a"), (b"1", b"2"), (b" ", b" "), (b"\xc3", b"\xa9")]
TOKENS = [bytes([byte]) for byte in range(256)] + [a + b for a, b in MERGES]
TOKENS += [b"<|im_start|>", b"<|im_end|>"]
CONFIG = {
    "model_type": "llama",
    "tie_word_embeddings": True,
    "num_hidden_layers": LAYERS,
    "hidden_size": WIDTH,
    "intermediate_size": HIDDEN,
    "num_attention_heads": HEADS,
    "num_key_value_heads": SHARED,
    "vocab_size": len(TOKENS),
    "max_position_embeddings": 512,
    "rms_norm_eps": 1e-5,
    "rope_theta": 1000,
}
SHAPES = {
    "input_layernorm": (WIDTH,),
    "self_attn.q_proj": (WIDTH, WIDTH),
    "self_attn.k_proj": (64 * SHARED, WIDTH),
    "self_attn.v_proj": (64 * SHARED, WIDTH),
    "self_attn.o_proj": (WIDTH, WIDTH),
    "post_attention_layernorm": (WIDTH,),
    "mlp.gate_proj": (HIDDEN, WIDTH),
    "mlp.up_proj": (HIDDEN, WIDTH),
    "mlp.down_proj": (WIDTH, HIDDEN),
}


def spelled(token):
    return "".join(chr(b if b in VISIBLE else 256 + INVISIBLE.index(b)) for b in token)


def scale(name, shape):
    """Attention is faint, or it would give every position much the same token."""
    return (0.3 if "o_proj" in name else 1) / np.prod(shape[1:]) ** 0.5


@pytest.fixture(scope="module")
def weights():
    rng = np.random.default_rng(2026)
    shapes = {f"layers.{i}.{name}": shape for i in range(LAYERS) for name, shape in SHAPES.items()}
    shapes |= {"embed_tokens": (len(TOKENS), WIDTH), "norm": (WIDTH,)}
    return {
        name: (rng.standard_normal(shape, np.float32) * scale(name, shape)).astype(bfloat16)
        for name, shape in shapes.items()
    }


@pytest.fixture
def folder(tmp_path, weights):
    header, start = {}, 0
    for name, array in weights.items():
        place = [start, start := start + array.nbytes]
        tensor = {"dtype": "BF16", "shape": array.shape, "data_offsets": place}
        header[f"model.{name}.weight"] = tensor
    text = json.dumps(header).encode()
    parts = [struct.pack("<Q", len(text)), text, *(array.tobytes() for array in weights.values())]
    (tmp_path / "model.safetensors").write_bytes(b"".join(parts))
    tables = {
        "vocab": {spelled(token): i for i, token in enumerate(TOKENS)},
        "merges": [f"{spelled(a)} {spelled(b)}" for a, b in MERGES],
    }
    (tmp_path / "tokenizer.json").write_text(json.dumps({"model": tables}))
    (tmp_path / "config.json").write_text(json.dumps(CONFIG))
    return tmp_path


def quantized(matrix, bits):
    """With a float16 scale for every 32 weights of a row."""
    if bits == 16 or matrix.ndim == 1:
        return matrix
    groups = np.pad(matrix.astype(np.float32), [(0, 0), (0, -matrix.shape[1] % 32)]).reshape(-1, 32)
    low, high = groups.min(1, keepdims=True), groups.max(1, keepdims=True)
    scales = np.maximum(high, -low) / 127 if bits == 8 else np.where(high > -low, high, low) / -8
    steps = np.minimum(np.floor(groups / scales + 0.5), 2 ** (bits - 1) - 1)
    return (steps * scales.astype(np.float16)).reshape(len(matrix), -1)[:, : matrix.shape[1]]


def logits(weights, tokens):
    """After each token, with no cache."""
    count = len(tokens)
    turns = np.exp(1j * np.arange(count)[:, None] * CONFIG["rope_theta"] ** (-np.arange(32) / 32))

    def norm(x, gain):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + CONFIG["rms_norm_eps"]) * gain

    def heads(x):
        x = x.reshape(count, -1, 64).swapaxes(0, 1)
        return x.repeat(HEADS // len(x), axis=0)

    def rotated(x):
        pairs = (x[..., :32] + 1j * x[..., 32:]) * turns
        return np.concatenate([pairs.real, pairs.imag], -1)

    table = weights["embed_tokens"].astype(float)
    x = table[tokens]
    for i in range(LAYERS):
        first, q, k, v, o, second, gate, up, down = (
            weights[f"layers.{i}.{name}"].astype(float).T for name in SHAPES
        )
        h = norm(x, first)
        scores = rotated(heads(h @ q)) @ rotated(heads(h @ k)).swapaxes(1, 2) / 8
        found = softmax(np.where(np.tri(count), scores, -np.inf)) @ heads(h @ v)
        x = x + found.swapaxes(0, 1).reshape(count, WIDTH) @ o
        h = norm(x, second)
        x = x + (h @ gate / (1 + np.exp(-h @ gate)) * (h @ up)) @ down
    return norm(x, weights["norm"].astype(float)) @ table.T


def demo(*arguments, **options):
    return subprocess.run([DEMO, "--json", *arguments], capture_output=True, **options)


@pytest.mark.parametrize("bits", [16, 8, 4])
def test_greedy_tokens_of_a_model_from_the_hub(folder, weights, bits):
    """Activations are rounded, so a token may be one that is all but the likeliest.

    The logits have a deviation of 1, and rounding to int8 moves each by about 0.03.
    """
    weights = {name: quantized(array, bits) for name, array in weights.items()}
    client = folder / "hf"
    client.write_text(f'#!/bin/sh\n[ "$3" = some/model ] && echo "{folder}/$4"\n')
    client.chmod(0o755)
    environment = {**os.environ, "PATH": str(folder)}
    done = demo(f"--bits={bits}", "some/model", "abc ab  12   é", env=environment)
    assert done.returncode == 0 and done.stdout, done.stderr
    for line in map(json.loads, done.stdout.splitlines()):  # one for each device
        prompt, tokens = line["prompt"], line["tokens"]
        pieces = b"|".join(TOKENS[token] for token in prompt).decode()
        assert "|\n|a|bc| |ab|  |1|2|  | |é|<|im_end|>|" in pieces
        expected = logits(weights, prompt + tokens[:-1])[len(prompt) - 1 :]
        assert (expected.argmax(1) == tokens).mean() > 0.9
        assert (expected.max(1) - expected[range(len(tokens)), tokens]).max() < 0.15
        assert len(set(tokens)) > 10


@pytest.mark.parametrize(
    ("change", "prompt", "message"),
    [
        ({"num_hidden_layers": 4}, "hi", "model.layers.3.input_layernorm.weight"),
        ({"intermediate_size": 64}, "hi", "is not bfloat16 of shape [64,128]"),
        ({"hidden_size": 64}, "hi", "heads of 64"),
        ({"num_key_value_heads": 0}, "hi", "a bad num_key_value_heads"),
        ({}, b"\xff", "not UTF-8"),
        ({}, "a" * 513, "may have 512 bytes"),
    ],
)
def test_refusals(folder, change, prompt, message):
    (folder / "config.json").write_text(json.dumps(CONFIG | change))
    done = demo(folder, prompt)
    assert done.returncode == 1 and message in done.stderr.decode()


def test_a_name_is_not_a_command(tmp_path):
    assert b"neither a folder nor" in demo("a/b; touch made", "hi", cwd=tmp_path).stderr
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("name", ["model.safetensors", "tokenizer.json", "config.json"])
def test_damaged_files_give_a_message(folder, name):
    """The last prompt is never UTF-8, so a run ends there if the damage did no harm."""
    rng = np.random.default_rng(14)
    whole = (folder / name).read_bytes()
    for _ in range(int(os.environ.get("TILEC_FUZZ_RUNS", "15"))):
        damaged = bytearray(whole)
        place = int(min(len(whole), 30000) ** rng.random()) - 1
        damaged[place] = rng.choice(list(b'-.09e \xc4\xff"'))
        (folder / name).write_bytes(damaged if rng.random() < 0.8 else whole[:place])
        done = demo(folder, b"\xff")
        assert done.returncode == 1 and done.stderr.startswith(b"llm_demo: ")
