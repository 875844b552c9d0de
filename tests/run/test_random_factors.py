"""Products of few rows by random rearrangements of a tile, which the CPU computes in registers."""

import os
import random
from types import SimpleNamespace

import harness
import numpy as np
import pytest

COUNT = int(os.environ.get("TILEC_RANDOM_FACTORS", "12"))
NUMPY = SimpleNamespace(
    cat=np.concatenate,
    where=np.where,
    arange=np.arange,
    int32=np.int32,
    permute=np.transpose,
)
KERNEL = """
# tilec: k{seed} = k{seed}(*[int32[:, :]] * 2, *[float32[:, :]] * 2)
@ct.kernel
def k{seed}(W, S, x, out):
    w, s = ct.load(W, (0, 0), {shape}), ct.load(S, (0, 0), (128, 1))
    {steps}
    a = ct.load(x, (0, 0), ({rows}, w.shape[0]))
    ct.store(out, (0, 0), a @ w.astype(ct.float32))
"""


def step(draw, n, k):
    """An expression of an n x k tile `w`, and of a column of scales `s`."""
    group = draw.choice([size for size in (2, 4, 16, 32) if size <= k])
    options = [
        "ct.permute(w, (1, 0))",
        "ct.where(w > 0, w + 1, w - 2)",
        f"w + ct.arange({k}, dtype=ct.int32)[None, :] % 3",
        f"w + ct.arange({n}, dtype=ct.int32)[:, None] - ct.arange({k}, dtype=ct.int32)[None, :]",
        f"(w.reshape(({n}, {k // group}, {group})) * (ct.arange({k // group}, dtype=ct.int32) % 3)"
        f"[None, :, None]).reshape(({n}, {k}))",
        f"ct.permute(w.reshape(({n}, {k // group}, {group})), (0, 2, 1)).reshape(({n}, {k}))",
    ]
    if n == 128:
        options.append("w * s")
    if k >= 16 and n <= 64:
        options.append(f"w.reshape(({2 * n}, {k // 2}))")
    if k <= 64:
        options += [
            "ct.cat((w & 3, w >> 1), 1)",
            f"ct.cat(((w & 3)[:, :, None], (w >> 1)[:, :, None]), 2).reshape(({n}, {2 * k}))",
            f"(w[:, :, None] >> ct.arange(2, dtype=ct.int32)).reshape(({n}, {2 * k}))",
            f"ct.cat((w[:, None, :], -w[:, None, :]), 1).reshape(({n}, {2 * k}))",
        ]
    if n <= 64:
        options.append("ct.cat((w, -w), 0)")
    return draw.choice(options)


def program(seed):
    draw, rng = random.Random(seed), np.random.default_rng(seed)
    shape = (draw.choice([16, 32, 128]), draw.choice([16, 32, 64]))
    first, s = rng.integers(-9, 9, shape, np.int32), rng.integers(-2, 3, (128, 1), np.int32)
    w, steps = first, []
    for _ in range(draw.randint(2, 5)):
        steps.append(step(draw, *w.shape))
        w = eval(steps[-1], {"ct": NUMPY, "w": w, "s": s})
    if seed % 3 != 0:
        steps.append("ct.permute(w, (1, 0))")
        w = w.T
    x = rng.integers(-3, 4, (draw.choice([1, 2, 8]), len(w))).astype(np.float32)
    lines = "\n    ".join(f"w = {line}" for line in steps)
    return KERNEL.format(seed=seed, shape=shape, steps=lines, rows=len(x)), (first, s, x), x @ w


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("factors")
    kernels = "".join(program(seed)[0] for seed in range(COUNT))
    (folder / "factors.py").write_text("import cuda.tile as ct\n" + kernels)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TILEC_CXXFLAGS", "-O0")
        return harness.build("cpu", folder, folder / "factors.py")


@pytest.mark.parametrize("seed", range(COUNT))
def test_random_factor(library, seed):
    source, arguments, expected = program(seed)
    out = harness.poisoned(expected.shape, np.float32)
    library.entries[f"k{seed}"](1, *arguments, out)
    np.testing.assert_array_equal(out, expected, source)
