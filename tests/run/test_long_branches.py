"""Long runs of `elif`s and early exits: their values, their gradients and the size of the code."""

import numpy as np
import pytest
from differences import assert_matches_differences
from harness import run_tilec

ARMS = 36  # more than are left nested
RUNS = {
    "elifs": ["elif n == {j}:", "    a = a * wp.float64({j})"],
    "returns": ["if n == {j}:", "    return", "a = a * wp.float64(1.0625)"],
    "mixed": ["elif n == {j}:", "    a = wp.sin(a)", "elif n == -{j}:", "    return"],
}
HEAD = """
@wp.kernel
def {name}(x: wp.array(dtype=wp.float64), y: wp.array(dtype=wp.float64)):
    n = wp.tid() - 40
    a = x[wp.tid()]
    if n < -38:
        a = a * a
"""


def kernel(name, count):
    lines = [line.format(j=j) for j in range(count) for line in RUNS[name]]
    body = "".join(f"    {line}\n" for line in [*lines, "y[wp.tid()] = a"])
    return HEAD.format(name=name) + body


def expected(name, x):
    n = np.arange(len(x)) - 40
    a = np.where(n < -38, x * x, x)
    taken = (n >= 0) & (n < ARMS)
    if name == "elifs":
        return np.where(taken, a * n, a)
    if name == "returns":
        return np.where(taken, 0, a * 1.0625**ARMS)
    return np.where(taken, np.sin(a), np.where((n < 0) & (n > -ARMS), 0, a))


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("branches") / "branches.py"
    path.write_text("import warp as wp\n" + "".join(kernel(name, ARMS) for name in RUNS))
    return path


@pytest.mark.parametrize("name", RUNS)
def test_values_and_gradients(build, source, rng, name):
    library = build(source, "--backward")
    x, y = rng.uniform(0.5, 1, 80), np.zeros(80)
    library.entries[name](80, x, y)
    np.testing.assert_allclose(y, expected(name, x))
    assert_matches_differences(library, name, 80, x, np.zeros(80))


@pytest.mark.parametrize("name", RUNS)
def test_code_grows_in_step_with_a_flat_run_of_branches(tmp_path, name):
    def sizes(count):
        (tmp_path / "k.py").write_text("import warp as wp\n" + kernel(name, count))
        done = run_tilec("k.py", "-o", "out", "--strict", "--backward", cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return np.array([(tmp_path / "out" / f).stat().st_size for f in ("k_cpu.cpp", "k_cuda.cu")])

    assert (sizes(200) < 6 * sizes(40)).all()
