"""A library built by CMake carries three instruction sets, and picks one as it runs."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest
from harness import ROOT, run_tilec

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="is about x86-64")

# Only a fused multiply-add keeps the last term of -1 + (1 + e) (1 - e).
FUSES = """
import pathlib, sys, numpy as np
from tilec.library import Library, read_manifest
folder = pathlib.Path(sys.argv[1])
library = Library(lambda target: folder / "build/libmatmul.so", read_manifest(folder))
e, c = 2.0**-13, np.ones((1, 1), np.float32)
library.f32((1, 1), np.float32([[-1, 1 + e]]), np.float32([[1], [1 - e]]), c)
print({0: "apart", -e * e: "fused"}[c.item()])
"""


def output_of(*command, **environment):
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "python"), **environment}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dispatch")
    run_tilec(ROOT / "samples/matmul/matmul.py", "-o", folder, "--target", "cpu").check_returncode()
    # Without optimisation nothing is inlined, so every function that could be shared is there.
    options = ["-DBUILD_SHARED_LIBS=ON", "-DCMAKE_BUILD_TYPE=Debug"]
    output_of("cmake", "-S", folder, "-B", folder / "build", *options)
    output_of("cmake", "--build", folder / "build")
    return folder


def test_the_environment_caps_the_instruction_set(folder):
    def multiplies(cap):
        return output_of(sys.executable, "-c", FUSES, folder, TILEC_CPU_ISA=cap).strip()

    best = "fused" if "avx2" in Path("/proc/cpuinfo").read_text().split() else "apart"
    assert [multiplies(cap) for cap in ("baseline", "avx2", "avx512")] == ["apart", best, best]


@pytest.mark.parametrize("isa", ["avx2", "avx512"])
def test_no_function_of_a_wider_set_can_stand_in_for_the_baseline(folder, isa):
    objects = list(folder.glob(f"build/CMakeFiles/matmul_{isa}.dir/**/*.o"))
    lines = output_of("nm", "--defined-only", "--extern-only", "--demangle", *objects).splitlines()
    functions = [line[19:] for line in lines if line[17:18] in ("T", "W")]
    assert len(functions) >= 2
    assert [name for name in functions if f"_{isa}(" not in name] == []
