"""Scalar helpers that stay functions in the output: their names, values and gradients."""

import re

import numpy as np
import pytest
from differences import assert_matches_differences
from harness import KERNELS, run_tilec


def squash(x, gain):
    y = x * gain
    for _ in range(3):
        y = np.sin(y) * 0.75 + x * 0.25
    return y


def exchange(a, b, table, sums, at):
    if a < 0:
        return b, squash(a, b)
    for i in range(at % 3):
        a = a * table[i] + 0.125
    sums[at % 4] += a * b
    return squash(b, 1.5) - a * a, np.cos(a) * table[at % 5]


def test_values(build, rng):
    x, table = rng.uniform(-1, 1, 37), rng.uniform(-1, 1, 5)
    y, sums, wanted = np.zeros(37), np.zeros(4), np.zeros(4)
    build("helpers.py", "--backward").chain(37, x, table, y, sums)
    for i, a in enumerate(x):
        b = table[0] + a
        for step in range(12):
            a, b = exchange(a, b, table, wanted, i + step)
            a = squash(a, 0.5 + step / 16)
        assert y[i] == pytest.approx(a + b)
    np.testing.assert_allclose(sums, wanted)


def test_gradients(build, rng):
    library = build("helpers.py", "--backward")
    x, table = rng.uniform(-1, 1, 37), rng.uniform(-1, 1, 5)
    assert_matches_differences(library, "chain", 37, x, table, np.zeros(37), np.zeros(4))
    assert_matches_differences(library, "nest", 37, x, np.zeros(37), 1, 2)


def test_helpers_keep_their_names_and_ir_text_keeps_them(tmp_path):
    done = run_tilec(
        KERNELS / "helpers.py", "-o", tmp_path, "--backward", "--emit", "ir=outline-helpers"
    )
    for file in ("helpers_cpu.cpp", "helpers_cuda.cu"):
        called = set(re.findall(r"_helpers::(\w+)\(", (tmp_path / file).read_text()))
        assert called >= {"squash", "exchange", "squash_backward", "exchange_backward", "replay_1"}
    (tmp_path / "k.ir").write_text(done.stdout)
    assert run_tilec(tmp_path / "k.ir", "--emit", "ir").stdout == done.stdout


@pytest.mark.parametrize(
    ("statements", "calls", "copies"), [(2, 3, 3), (50, 1, 1), (50, 20, 1), (3, 100, 1)]
)
def test_a_large_or_often_called_helper_is_written_once(tmp_path, statements, calls, copies):
    (tmp_path / "k.py").write_text(
        "import cuda.tile as ct\ndef helper(a):\n"
        + "    a = ct.sin(a) * 1.5\n" * statements
        + "    return a\n# tilec: k = k(x=float32[:])\n@ct.kernel\ndef k(x):\n"
        + "    a = ct.gather(x, 0)\n"
        + "    a = helper(a)\n" * calls
        + "    ct.scatter(x, 0, a)\n"
    )
    assert run_tilec("k.py", "-o", "out", cwd=tmp_path).returncode == 0
    for file in ("k_cpu.cpp", "k_cuda.cu"):
        code = (tmp_path / "out" / file).read_text()
        assert code.count("tilec::sin(") == copies * statements
        assert code.count("::helper(") == (calls if copies == 1 else 0)
