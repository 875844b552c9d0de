"""The guides' commands work as they are printed."""

import os
import sys
from pathlib import Path

import pytest
from projects import follow


@pytest.fixture(autouse=True)
def installed(prefix, monkeypatch):
    folders = [prefix / "bin", Path(sys.executable).parent, os.environ["PATH"]]
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, folders)))


def test_tutorial(tmp_path):
    follow("tutorial.md", tmp_path)


def test_pytorch_guide(tmp_path, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setenv("CMAKE_BUILD_TYPE", "Quick")  # which has no flags, so builds sooner
    follow("pytorch.md", tmp_path)
