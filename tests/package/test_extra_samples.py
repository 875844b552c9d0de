"""The samples that ctest does not run."""

import os
import shutil
import sys
from importlib.util import find_spec

import pytest
from harness import ROOT, TILEC
from projects import run

SAMPLES = ROOT / "samples"


def test_makefile(tmp_path):
    shutil.copytree(SAMPLES / "makefile", tmp_path, dirs_exist_ok=True)
    run("make", f"TILEC={TILEC}", cwd=tmp_path)
    assert run(tmp_path / "demo") == "0 of 1000 values are wrong\n"
    run("make", "--question", cwd=tmp_path)


@pytest.mark.skipif(not find_spec("torch"), reason="needs PyTorch")
def test_pytorch(tmp_path):
    run(TILEC, SAMPLES / "pytorch/swiglu.py", "-o", tmp_path, "--backward")
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "python")}
    assert "match" in run(sys.executable, SAMPLES / "pytorch/main.py", tmp_path, env=environment)
