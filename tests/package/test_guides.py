"""The guides' commands work as they are printed."""

import os
import re
import sys
from pathlib import Path

import pytest
from harness import ROOT
from projects import Project, follow


@pytest.fixture(autouse=True)
def installed(prefix, monkeypatch):
    folders = [prefix / "bin", Path(sys.executable).parent, os.environ["PATH"]]
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, folders)))
    monkeypatch.setenv("CMAKE_BUILD_TYPE", "Quick")  # which has no flags, so builds sooner


def test_readme(tmp_path):
    code = dict(re.findall(r"```(\w+)\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL))
    host = '#include <cstdio>\n#include "kernels.hpp"\nint main() {\n'
    host += "const int n = 2; float x[] = {1, 2}, y[] = {10, 20}, out[n];\n"
    host += code["cpp"] + 'std::printf("%g %g", out[0], out[1]); }'
    files = {"kernels.py": code["python"], "main.cpp": host}
    project = Project(tmp_path, code["cmake"], find="add_executable(app main.cpp)", files=files)
    assert project.configure("-DCMAKE_CUDA_COMPILER=OFF").output() == "11 22"


def test_tutorial(tmp_path):
    follow("tutorial.md", tmp_path)


def test_warp_guide(tmp_path):
    follow("warp-simulation.md", tmp_path)


def test_pytorch_guide(tmp_path):
    pytest.importorskip("torch")
    follow("pytorch.md", tmp_path)
