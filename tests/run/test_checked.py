"""--checked reports what is out of range at its Python line, and lets the rest through."""

import numpy as np
import pytest
import tilec
from harness import KERNELS, poisoned

X = np.arange(10, dtype=np.float32)
LINES = (KERNELS / "checked.py").read_text().splitlines()


def launch(build, name, argument):
    out = poisoned(4, np.float32)
    getattr(build("checked.py", "--checked"), name)(9 if name == "threads" else 1, X, out, argument)
    return out.tolist()


@pytest.mark.parametrize("name", ["elements", "slices", "threads"])
def test_the_last_elements_are_in_range(build, name):
    assert launch(build, name, 6) == [6, 7, 8, 9]


def test_a_tile_may_overhang(build):
    assert launch(build, "tiles", 2) == [8, 9, 0, 0]


@pytest.mark.parametrize("at", [7, -11, 1 << 28])
@pytest.mark.parametrize("name", ["elements", "tiles", "slices", "threads"])
def test_out_of_range(build, name, at):
    line = next(i for i, text in enumerate(LINES, 1) if text.endswith(f"# {name}"))
    with pytest.raises(tilec.LaunchError, match=rf"checked\.py:{line}: .* out of range .*`x`"):
        launch(build, name, at)


def test_threads_must_agree_on_a_tile(build):
    assert launch(build, "disagree", 0) == [0, 1, 2, 3]
    with pytest.raises(tilec.LaunchError, match="disagree on"):
        launch(build, "disagree", 1)
