"""Custom gradients and overloads count wherever Python would have run them."""

import textwrap

import numpy as np
import pytest
import tilec
from harness import run_tilec

SNAP = """
@wp.func
def snap(x: float):
    return wp.round(x)
"""
GRADIENT = """
def through(x: float, adj: float):
    wp.adjoint[x] += adj
"""
DECORATED = "\n@wp.func_grad(snap)" + GRADIENT
KERNEL = """
@wp.kernel
def k(x: wp.array[float], y: wp.array[float]):
    y[wp.tid()] = 3.0 * snap(x[wp.tid()])
"""
IMPORT = "from rounding import snap\n"


def under(header, text):
    return f"\n{header}{textwrap.indent(text, '    ')}"


def write(folder, kernels, **modules):
    for name, text in {"rounding": SNAP, "kernels": kernels + KERNEL, **modules}.items():
        path = folder / f"{name.replace('__', '/')}.py"
        path.parent.mkdir(exist_ok=True)
        path.write_text("import os\nimport warp as wp\n" + text)


def run(folder, monkeypatch):
    monkeypatch.setenv("TILEC_CXXFLAGS", "-O0")
    done = run_tilec(
        "kernels.py", "-o", "out", "--target=cpu", "--backward", "--strict", cwd=folder
    )
    assert done.returncode == 0, done.stderr
    library, x = tilec.load(folder / "out"), np.float32([0.2, 1.7])
    y, slopes = np.zeros((2, 2), np.float32)
    library.k(2, x, y)
    library.k_backward(2, x, y, slopes, np.ones_like(y))
    return y.tolist(), slopes.tolist()


FOUND = {
    "another module": (IMPORT + "import slopes", {"slopes": IMPORT + DECORATED}),
    "an import's import": (
        IMPORT + "from extras import setup",
        {"extras__setup": "from . import slopes", "extras__slopes": IMPORT + DECORATED},
    ),
    "a call": (SNAP + GRADIENT + "wp.func_grad(snap)(through)", {}),
    "a loop": (IMPORT + GRADIENT + "for f in [snap]: wp.func_grad(f)(through)", {}),
    "a branch": (IMPORT + "SMOOTH = True" + under("if SMOOTH:", DECORATED), {}),
    "an alias": ("from warp import func_grad as rule\n" + IMPORT + "@rule(snap)" + GRADIENT, {}),
    "a helper": (
        IMPORT + "from slopes import attach as use\nuse(snap)",
        {"slopes": under("def attach(snap):", DECORATED)},
    ),
    "a factory": (under("def make():", SNAP + DECORATED + "return snap\n") + "snap = make()", {}),
}


@pytest.mark.parametrize("where", FOUND)
def test_gradient_is_found(tmp_path, monkeypatch, where):
    write(tmp_path, FOUND[where][0], **FOUND[where][1])
    assert run(tmp_path, monkeypatch) == ([0, 6], [3, 3])


def test_gradient_in_a_branch_that_is_not_taken_is_left_out(tmp_path, monkeypatch):
    write(tmp_path, IMPORT + "SMOOTH = False" + under("if SMOOTH:", DECORATED))
    assert run(tmp_path, monkeypatch) == ([0, 6], [0, 0])


def test_overload_from_another_module_comes_before_the_generic_function(tmp_path, monkeypatch):
    generic = "from typing import Any" + SNAP.replace("float", "Any")
    exact = IMPORT + SNAP.replace("wp.round(x)", "x + x")
    write(tmp_path, IMPORT + "import exact", rounding=generic, exact=exact)
    assert run(tmp_path, monkeypatch)[1] == [6, 6]


DOUBTFUL = {
    "an unknown condition": IMPORT + under("if os.getenv('SMOOTH'):", DECORATED),
    "a function that may be called": IMPORT + under("def main():", DECORATED),
    "the script's own part": IMPORT + under("if __name__ == '__main__':", DECORATED),
    "an unknown gradient": IMPORT + "wp.func_grad(snap)(os.rule)",
    "an unknown function": IMPORT + GRADIENT + "wp.func_grad(os.pick(snap))(through)",
    "a factory's unknown condition": (
        under("def make():", SNAP + under("if os.getenv('S'):", DECORATED) + "return snap\n")
        + "snap = make()"
    ),
}


@pytest.mark.parametrize("where", DOUBTFUL)
def test_gradient_that_cannot_be_evaluated_stops_the_backward_entry_alone(tmp_path, where):
    write(tmp_path, DOUBTFUL[where])
    assert run_tilec("kernels.py", "--emit=ir", "--strict", cwd=tmp_path).returncode == 0
    done = run_tilec("kernels.py", "-o", "out", "--backward", "--strict", cwd=tmp_path)
    assert "error: this may give `snap` a custom gradient" in done.stderr


def test_overload_that_cannot_be_evaluated_is_an_error(tmp_path):
    write(tmp_path, IMPORT + "import exact", exact=IMPORT + under("if os.getenv('EXACT'):", SNAP))
    done = run_tilec("kernels.py", "--emit=ir", "--strict", cwd=tmp_path)
    assert "the value of `snap` cannot be known" in done.stderr
