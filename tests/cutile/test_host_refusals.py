"""What a host function cannot do is an error at its line, which says what to do."""

import pytest
from harness import run_tilec

START = """import cuda.tile as ct
import torch
STATE = []
@ct.kernel
def copy(x, out, TILE: ct.Constant[int]):
    ct.store(out, 0, ct.load(x, 0, TILE))
def f(x, n):
    ct.launch(0, (1,), copy, (x, x.clone(), 4))
"""
REFUSED = {
    "ct.launch(0, (1,), copy, (x, x, x.shape[0]))": '.require("x.shape[0] <= 8192")',
    "x = torch.randn(4)": "do it outside the function",
    "x = torch.fft.fft(x)": "`fft`",
    "STATE.append(x)": "STATE",
    "x = x[x > 0]": "only arrays of integers",
    "x[x.long()] = x": "`x[mask] = number`",
    "copy(x, x, 4)": "launched, not called",
    "x = x.half() if n > 0 else x": "depends on a run-time choice",
    "x = 'text'": "returns arrays and numbers",
}


@pytest.mark.parametrize("line", REFUSED)
def test_refused(tmp_path, line):
    (tmp_path / "k.py").write_text(f"{START}    {line}\n    return x\n")
    done = run_tilec("k.py", "-o", "out", "--sig", "f = f(x=float32[:], n=int32)", cwd=tmp_path)
    assert done.returncode == 1 and REFUSED[line] in done.stderr, done.stderr
    assert done.stderr.startswith(("k.py:9:", "k.py:7:"))
