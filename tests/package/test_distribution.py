"""Each way to get tilec gives a working add_tile_kernels(). Most build the compiler anew."""

import os
import shutil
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
PROGRAM = """
import os
import cuda.tile as ct
import numpy

@ct.kernel
def bump(x):
    ct.store(x, 0, ct.load(x, 0, 4) + 1)

x = numpy.full(1, 10, "int32")
ct.launch(0, (1,), bump, (x,))
print(*x, os.environ["TILEC"])
"""


@pytest.fixture(autouse=True)
def without_the_checkout(monkeypatch):
    monkeypatch.delenv("TILEC", raising=False)
    monkeypatch.delenv("PYTHONPATH", raising=False)


def assert_runs_its_own_compiler(python, prefix, folder, **variables):
    """`python -m tilec` does, though another tilec leads PATH and its own is not there at all."""
    (folder / "other").mkdir()
    (folder / "other/tilec").symlink_to(shutil.which("false"))
    (folder / "program.py").write_text(PROGRAM)
    environment = {**os.environ, **variables, "PATH": f"{folder}/other{os.pathsep}{os.defpath}"}
    command = [python, "-m", "tilec", "--target", "cpu", "program.py"]
    assert run(*command, cwd=folder, env=environment) == f"11 {prefix}/bin/tilec\n"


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
    packages = str(prefix / "lib/python3/dist-packages")
    assert_runs_its_own_compiler(sys.executable, prefix, tmp_path, PYTHONPATH=packages)
    if kind == "DEB":
        monkeypatch.setenv("PATH", f"{prefix}/bin{os.pathsep}{os.environ['PATH']}")
        follow("tutorial.md", tmp_path / "tutorial")


@pytest.mark.slow
def test_fetch_content(tmp_path):
    assert Project(tmp_path, find=FETCH.format(commit=head())).configure().output() == "11"


@pytest.mark.slow
@pytest.mark.parametrize("way", ["wheel", "git"])
def test_pip(tmp_path, monkeypatch, way):
    run(sys.executable, "-m", "venv", tmp_path / "env")
    monkeypatch.setenv("PATH", f"{tmp_path}/env/bin{os.pathsep}{os.environ['PATH']}")
    if way == "wheel":
        run("pip", "wheel", "--no-deps", "-w", tmp_path, ROOT)
        (source,) = tmp_path.glob("tilec-*-py3-none-*.whl")
    else:
        source = f"git+{ROOT.as_uri()}@{head()}"
    run("pip", "install", source, "cuda-tile")
    assert_notices(next(tmp_path.glob("env/lib/*/site-packages/tilec-*.dist-info")))
    project = Project(tmp_path)
    assert project.configure().output() == "11"
    run("tilec", project.source / "kernel.py", "-o", tmp_path / "out", "-D", "TILE=4")
    script = (
        "import numpy, tilec; x = numpy.zeros(1, 'int32'); tilec.load('out').bump(1, x); print(*x)"
    )
    assert run("python", "-c", script, cwd=tmp_path) == "1\n"
    follow("tutorial.md", tmp_path / "tutorial")
    assert_runs_its_own_compiler(tmp_path / "env/bin/python", tmp_path / "env", tmp_path)
