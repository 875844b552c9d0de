"""What tilec prints and writes, against the snapshots in expected/.

`TILEC_UPDATE_GOLDEN=1 pytest tests/golden` rewrites them.
"""

import os
from pathlib import Path

import pytest
from harness import run_tilec

HERE = Path(__file__).parent
INPUTS = HERE / "inputs"


def compare(name, text):
    snapshot = HERE / "expected" / name
    if os.environ.get("TILEC_UPDATE_GOLDEN"):
        snapshot.write_text(text)
    assert text == snapshot.read_text()


def test_ir():
    compare("scale.ir", run_tilec("scale.py", "--emit", "ir", cwd=INPUTS).stdout)


@pytest.mark.parametrize("suffix", [".h", ".hpp", ".json", "_cpu.cpp", "_cuda.cu"])
def test_output(tmp_path, suffix):
    run_tilec("scale.py", "-o", tmp_path, "--arch", "80", cwd=INPUTS)
    compare("scale" + suffix, (tmp_path / f"scale{suffix}").read_text())


def test_diagnostics(tmp_path):
    done = run_tilec("mistakes.py", "-o", tmp_path, "--strict", cwd=INPUTS)
    assert done.returncode == 1
    compare("mistakes.txt", done.stderr)
