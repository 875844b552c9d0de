"""Follows docs/tutorial.md: saves its files, runs its commands, and compares what they print."""

import os
import re

from harness import ROOT
from projects import run


def test_tutorial(tmp_path, prefix, monkeypatch):
    monkeypatch.setenv("PATH", f"{prefix}/bin{os.pathsep}{os.environ['PATH']}")
    page = (ROOT / "docs/tutorial.md").read_text()
    for name, text in re.findall(r"Save it as `(.*)`:\n\n```.*\n((?s:.*?))```", page):
        (tmp_path / name).write_text(text)
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ |```).*\n)*)", page, re.MULTILINE)
    assert len(steps) > 3
    for command, expected in steps:
        assert run(command, shell=True, cwd=tmp_path) == expected
