"""Each way to get tilec gives a working add_tile_kernels(). Most build the compiler anew."""

import os
import sys
from pathlib import Path

import pytest
from harness import ROOT, TILEC
from projects import Project, follow, run

FETCH = f"""
    include(FetchContent)
    FetchContent_Declare(tilec GIT_REPOSITORY "{ROOT.as_uri()}" GIT_TAG {{commit}})
    FetchContent_MakeAvailable(tilec)
"""


def assert_notices(folder):
    notices = {path.stem: path.read_text() for path in folder.rglob("licenses/*.txt")}
    assert set(notices) == {"tree-sitter", "tree-sitter-python", "ICU", "CLI11", "nlohmann-json"}
    assert all("Copyright" in text for text in notices.values())


def head():
    return run("git", "-C", ROOT, "rev-parse", "HEAD").strip()


@pytest.mark.parametrize("kind", ["TGZ", pytest.param("DEB", marks=pytest.mark.slow)])
def test_cpack(tmp_path, kind, monkeypatch):
    run("cpack", "-G", kind, "-B", tmp_path, cwd=Path(TILEC).parents[1])
    archive = next(tmp_path.glob("tilec*"))
    unpack = ["dpkg-deb", "-x", archive, "."] if kind == "DEB" else ["tar", "xf", archive]
    (tmp_path / "unpacked").mkdir()
    run(*unpack, cwd=tmp_path / "unpacked")
    prefix = next((tmp_path / "unpacked").iterdir())
    assert_notices(prefix)
    assert Project(tmp_path).configure(f"-DCMAKE_PREFIX_PATH={prefix}").output() == "11"
    if kind == "DEB":
        monkeypatch.setenv("PATH", f"{prefix}/bin{os.pathsep}{os.environ['PATH']}")
        follow("tutorial.md", tmp_path / "tutorial")


@pytest.mark.slow
def test_fetch_content(tmp_path):
    assert Project(tmp_path, find=FETCH.format(commit=head())).configure().output() == "11"


@pytest.mark.slow
def test_pip(tmp_path, monkeypatch):
    """pip builds a wheel from the git URL, and installs that."""
    plain_path = os.environ["PATH"]
    run(sys.executable, "-m", "venv", tmp_path / "env")
    monkeypatch.setenv("PATH", f"{tmp_path}/env/bin{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("TILEC", raising=False)
    run("pip", "wheel", "--no-deps", "-w", tmp_path, f"git+{ROOT.as_uri()}@{head()}")
    run("pip", "install", *tmp_path.glob("tilec-*.whl"))
    assert_notices(next(tmp_path.glob("env/lib/*/site-packages/tilec-*.dist-info")))
    project = Project(tmp_path)
    assert project.configure().output() == "11"
    run("tilec", project.source / "kernel.py", "-o", tmp_path / "out", "-D", "TILE=4")
    script = (
        "import numpy, tilec; x = numpy.zeros(1, 'int32'); tilec.load('out').bump(1, x); print(*x)"
    )
    assert run("python", "-c", script, cwd=tmp_path) == "1\n"
    follow("tutorial.md", tmp_path / "tutorial")
    monkeypatch.setenv("PATH", plain_path)
    script = "from tilec.hooks import builds; print(builds.compiler())"
    found = run(tmp_path / "env/bin/python", "-I", "-c", script).strip()
    assert Path(found).resolve() == (tmp_path / "env/bin/tilec").resolve()
