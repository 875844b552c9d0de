"""The Python that cuTile kernels are written in, against Python itself."""

import ctypes
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import tilec
from harness import KERNELS

SOURCE = KERNELS / "cutile_python.py"


@pytest.fixture
def as_python(monkeypatch):
    """The kernel file's names, under a `cuda.tile` whose functions give back their argument."""
    names = ["kernel", "static_eval", "static_iter", "static_assert"]
    stand_in = SimpleNamespace(**dict.fromkeys(names, lambda first, *rest: first))
    monkeypatch.setitem(sys.modules, "cuda", SimpleNamespace(tile=stand_in))
    monkeypatch.setitem(sys.modules, "cuda.tile", stand_in)
    scope = {"__name__": __name__}
    exec(SOURCE.read_text().replace(", 1 // 0)", ")"), scope)  # the message must not be evaluated
    return scope


@pytest.mark.parametrize("n", [2, 6, 7])
@pytest.mark.parametrize("name", ["loops", "helpers", "closures", "records", "contexts", "static"])
def test_program(build, as_python, name, n):
    expected, out = [], np.zeros(64, np.int32)
    as_python[f"program_{name}"](expected.append, n)
    build(SOURCE).entries[name](1, out, n)
    assert out[1 : out[0] + 1].tolist() == expected


def test_printing(build, capfd):
    build(SOURCE).printing(1, np.int8([[1, -2, 0] * 9, [3, 4, 0] * 9]), np.float16([0.5, -2]))
    ctypes.CDLL(None).fflush(None)
    assert capfd.readouterr().out.splitlines() == [
        "[[1, -2], [3, 4]]|[0.500000, -2.000000]|100%|"
        """(2, "it's", <Mode.SUM: 1>)|Pair(first=[[1, 0], [1, 1]])""",
        "[+0.5, -2.0] 001b 1.5!",
        "  0% 9223372036854775808 [5.00e-01, -2.00e+00]",
        str(np.arange(128).reshape(2, 64).tolist()),
    ]


def test_a_failed_assertion_names_its_line(build, backend):
    # On a GPU, only a checked build survives the failure.
    kernels = build(SOURCE) if backend == "cpu" else build(SOURCE, "--checked")
    kernels.asserting(1, np.int32([1, 2, 3, 4]))
    with pytest.raises(tilec.LaunchError, match=r"cutile_python.py:\d+.*all must be positive"):
        kernels.asserting(1, np.int32([1, 2, 0, 4]))


def test_a_kernel_among_host_code_in_a_package(build):
    x, out = np.linspace(0, 4e4, 40, dtype=np.float32), np.zeros(40, np.float32)
    build("library/ops/scale.py").scale(2, x, out)
    np.testing.assert_array_equal(out, 3 - np.minimum(2 * x, 65504))
