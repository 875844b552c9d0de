import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest
from harness import run_tilec

DEVICE = "cuda" if "cuda" in os.environ.get("TILEC_TEST_BACKENDS", "") else "cpu"


@pytest.fixture(scope="session")
def device():
    return DEVICE


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """The build folder of kernels/ops.py, with both bindings."""
    folder = tmp_path_factory.mktemp("bindings")
    source = Path(__file__).parent / "kernels/ops.py"
    options = ["--name", "bound", "--target", f"cpu,{DEVICE}".removesuffix(",cpu"), "--strict"]
    done = run_tilec(source, "-o", folder / "out", "--bind", "torch,tvm-ffi", *options)
    assert done.returncode == 0, done.stderr
    settings = [f"-DPython_EXECUTABLE={sys.executable}", "-DTILEC_CPU_DISPATCH=OFF"]
    settings += ["-DCMAKE_BUILD_TYPE=Quick", "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Werror"]
    for command in (["-S", "out", "-B", "build", "-GNinja", *settings], ["--build", "build"]):
        done = subprocess.run(["cmake", *command], cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    return folder / "build"


@pytest.fixture(scope="session")
def ops(built):
    pytest.importorskip("torch")
    spec = importlib.util.spec_from_file_location("bound_torch", built / "bound_torch.py")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.ops
