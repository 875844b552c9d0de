"""The samples that ctest does not run."""

import os
import shutil
import socket
import sys
import sysconfig
from importlib.util import find_spec

import pytest
from harness import ROOT, TILEC
from projects import Project, run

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


QUICK = ["-DTILEC_CPU_DISPATCH=OFF", "-DCMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit=ON"]


@pytest.fixture
def without_tilec(monkeypatch):
    """For programs that have PyTorch, on the CPU, and nothing of ours."""
    pytest.importorskip("torch")
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


@pytest.mark.slow
def test_wheel(tmp_path, prefix, without_tilec, monkeypatch):
    monkeypatch.setenv("CMAKE_PREFIX_PATH", str(prefix))
    monkeypatch.setenv("CMAKE_ARGS", " ".join(QUICK))
    pip = [sys.executable, "-m", "pip"]
    run(*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path, SAMPLES / "wheel")
    (wheel,) = tmp_path.glob("gated-1.0-py3-none-*.whl")
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "env")
    python = tmp_path / "env/bin/python"
    run(*pip, "--python", python, "install", "--no-deps", wheel)
    (site,) = tmp_path.glob("env/lib/*/site-packages")
    (site / "torch.pth").write_text(sysconfig.get_path("purelib"))  # too large to install again
    script = "import importlib.util as u, runpy, sys; assert not u.find_spec('tilec'); "
    script += "runpy.run_path(sys.argv[1])"
    assert "match" in run(python, "-I", "-c", script, SAMPLES / "wheel/check.py")


@pytest.mark.slow
def test_train(tmp_path, found, without_tilec):
    run("cmake", "-S", SAMPLES / "train", "-B", tmp_path, "-GNinja", found, *QUICK)
    run("cmake", "--build", tmp_path)
    demo = tmp_path / "train_demo"
    assert "largest difference" in run(sys.executable, SAMPLES / "train/follow.py", demo)
    assert run(demo, cwd=tmp_path) == run("env", "TILEC_NUM_THREADS=1", demo, cwd=tmp_path)


@pytest.mark.slow
def test_ddp(tmp_path, found, without_tilec, monkeypatch):
    run("cmake", "-S", SAMPLES / "ddp", "-B", tmp_path, "-GNinja", found, *QUICK)
    run("cmake", "--build", tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    printed = run(sys.executable, "-m", "torch.distributed.run", *options, SAMPLES / "ddp/train.py")
    assert "2 processes match one" in printed


@pytest.mark.slow
@pytest.mark.skipif(not find_spec("mujoco_warp"), reason="needs mujoco_warp")
def test_robot(tmp_path, found, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"), prepend=os.pathsep)
    options = [found, f"-DPython_EXECUTABLE={sys.executable}", *QUICK]
    run("cmake", "-S", SAMPLES / "robot", "-B", tmp_path, "-GNinja", *options)
    run("cmake", "--build", tmp_path)
    assert "in 6 s: ok" in run(tmp_path / "robot_demo", cwd=tmp_path)
    assert (tmp_path / "robot.ppm").stat().st_size > 3 * 1200 * 220


@pytest.mark.slow
def test_spatial_structures_link_from_c(tmp_path, found):
    rules = (
        "enable_language(C)\nadd_tile_kernels(first SOURCES kernel.py TARGETS cpu DEFINES TILE=4)\n"
    )
    rules += "add_executable(app main.c)\ntarget_link_libraries(app PRIVATE first_tilec_spatial)\n"
    main = """#include <stdio.h>
#include "tilec_runtime/spatial.h"
int main(void) {
  uint64_t id;
  const tilec_status status = tilec_volume_create("NanoVDB0", 8, 0, NULL, &id);
  printf("%d: %s", status, tilec_last_error());
}
"""
    project = Project(tmp_path, rules, files={"main.c": main}).configure(found)
    assert project.output() == "6: the volume's file is cut off"
