"""`--record`: later edits reach the build, and names stay with their signatures."""

import numpy as np
import pytest
import tilec
from harness import run_tilec

KERNELS = """
import os
import cuda.tile as ct
import settings

OFFSET = 1
CHANGED = 0
SEPARATORS = len(os.sep)

class Limits:
    STEP = 10

def helper(tile, more=100):
    return tile + more + settings.BIAS + SEPARATORS * 100_000

@ct.kernel
def shift(x, WIDTH: ct.Constant[int]):
    ct.store(x, 0, helper(ct.load(x, 0, WIDTH)) + OFFSET + ct.static_eval(Limits.STEP) + CHANGED)
"""


@pytest.fixture
def record(python, tmp_path):
    (tmp_path / "kernels.py").write_text(KERNELS)
    (tmp_path / "settings.py").write_text("BIAS = 1000\n")

    def run(*launches):
        program = f"""
            import kernels
            kernels.CHANGED = 10_000
            for dtype, width in {launches}:
                ct.launch(0, (1,), kernels.shift, (np.zeros(8, dtype), width))
        """
        python(program, "--record", "kernels.sig", "program.py")

    return run


def build(folder):
    options = ["--signatures", "kernels.sig", "-o", "out", "--target", "cpu"]
    done = run_tilec("kernels.py", *options, cwd=folder)
    assert done.returncode == 0, done.stderr
    return tilec.library.read_manifest(folder / "out")["entries"]


def meanings(folder):
    return {
        e["name"]: (e["parameters"][0]["dtype"], e["constants"]["WIDTH"]) for e in build(folder)
    }


def test_edits_reach_a_recorded_build_and_what_only_python_knew_stays(record, tmp_path):
    record(("int32", 4))
    edited = KERNELS.replace("OFFSET = 1", "\nOFFSET = 2").replace("STEP = 10", "STEP = 20")
    (tmp_path / "kernels.py").write_text(edited.replace("more=100", "more=200"))
    (tmp_path / "settings.py").write_text("BIAS = 2000\n")
    build(tmp_path)
    x = np.zeros(4, np.int32)
    tilec.load(tmp_path / "out").shift(1, x)
    assert x.tolist() == [112_222] * 4


def test_names_stay_with_their_signatures(record, tmp_path):
    first, second, third = ("int32", 4), ("int64", 4), ("float32", 4)
    record(first, second)
    file = tmp_path / "kernels.sig"
    file.write_text(file.read_text().replace("shift_2 =", "wide ="))
    record(third, second)
    assert meanings(tmp_path) == {"shift_2": third, "wide": second}
    (tmp_path / "kernels.py").write_text("\n\n" + KERNELS)
    record(second, ("float32", 8), first)
    assert meanings(tmp_path) == {"shift": first, "shift_2": ("float32", 8), "wide": second}


def test_host_functions_are_recorded_as_freely_as_they_build(python, tmp_path):
    program = """
        import os

        BIAS = len(os.sep)

        @ct.kernel
        def scale(x, out, factor, WIDTH: ct.Constant[int]):
            at = (ct.bid(0), 0)
            ct.store(out, at, ct.load(x, at, (1, WIDTH)) * factor + BIAS)

        def scaled(x, factor, times=1):
            x, out = x[:, :], np.empty_like(x)
            ct.launch(0, (len(x),), scale, (x, out, factor * times, x.shape[1]))
            return out

        if __name__ == "__main__":
            for rows in (2, 3):
                print(scaled(np.ones((rows, 4), np.float32), 2.0).sum())
    """
    printed = python(program, "--record", "used.sig", "--function", "scaled", "program.py")
    assert printed.split() == ["24.0", "36.0"]
    options = ["--signatures", "used.sig", "-o", "out", "--target", "cpu"]
    done = run_tilec("program.py", *options, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    library = tilec.load(tmp_path / "out")
    assert list(library.entries) == ["scaled"]
    assert library.scaled(np.ones((5, 4), np.float32), 3.0).tolist() == [[4] * 4] * 5


def test_a_recorded_search_picks_the_configuration_of_each_kernel(python, tmp_path):
    program = """
        from types import SimpleNamespace

        @ct.kernel
        def rising(x, N: ct.Constant[int]):
            for _ in range(N * 100_000):
                ct.atomic_add(x, 2, 1)
            ct.scatter(x, 0, N)

        @ct.kernel
        def falling(x, N: ct.Constant[int]):
            for _ in range((2 - N) * 100_000):
                ct.atomic_add(x, 2, 1)
            ct.scatter(x, 1, N)

        def both(x):
            space = [SimpleNamespace(n=n) for n in (1, 0, 2)]
            for kernel in (rising, falling):
                found = ct.tune.exhaustive_search(
                    space, 0, lambda c: (1,), kernel, lambda c: (x, c.n)
                )
                ct.launch(0, (1,), kernel, (x, found.best.config.n))

        if __name__ == "__main__":
            both(np.zeros(3, np.int32))
    """
    python(program, "--record", "used.sig", "--function", "both", "program.py")
    others = ["first = both(int32[:])", "third = both(int32[:]).options(config=2)"]
    options = ["--signatures", "used.sig", "-o", "out", "--target", "cpu"]
    done = run_tilec("program.py", *options, *(f"--sig={line}" for line in others), cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    library = tilec.load(tmp_path / "out")
    for name, chosen in {"both": [0, 2], "first": [1, 1], "third": [2, 2]}.items():
        x = np.zeros(3, np.int32)
        library.entries[name](x)
        assert x[:2].tolist() == chosen
