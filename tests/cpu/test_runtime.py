"""Builds the programs of this folder against the CPU runtime, for each instruction set."""

import platform
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
SOURCES = HERE.parents[1] / "src"
FLAGS = ["-std=c++17", "-ffp-contract=off", "-Wall", "-Wextra", "-Werror", "-pthread"]
AVX2 = ["-mavx2", "-mfma", "-mf16c"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512vl", "-mavx512bw", "-mavx512dq"]

# A compiler with its flags, and what runs its programs.
TOOLCHAINS = {
    "baseline": (["c++"], []),
    "avx2": (["c++", *AVX2], []),
    "avx512": (["c++", *AVX512], []),
    "clang": (["clang++", "-march=native"], []),
    "aarch64": (["aarch64-linux-gnu-g++", "-static"], ["qemu-aarch64"]),
}
# The optimisation that makes each soonest done, and the parts of the runtime that it links.
PROGRAMS = {
    "exact": ("-O0", []),
    "ulps": ("-O1", []),
    "products": ("-O1", ["matmul"]),
}


def build_and_run(folder, compiler, emulator, program, parts):
    sources = [HERE / f"{program}.cpp", *(SOURCES / f"runtime/cpu/{part}.cpp" for part in parts)]
    build = [*compiler, *FLAGS, f"-I{SOURCES}", *sources, "-o", folder / program]
    for command in (build, [*emulator, folder / program]):
        done = subprocess.run(command, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize("toolchain", TOOLCHAINS)
def test_vectors(tmp_path, toolchain, program):
    compiler, emulator = TOOLCHAINS[toolchain]
    if not all(map(shutil.which, [compiler[0], *emulator])):
        pytest.skip(f"needs {compiler[0]} {' '.join(emulator)}")
    if toolchain.startswith("avx"):
        features = Path("/proc/cpuinfo").read_text().split()
        if platform.machine() != "x86_64" or any(flag[2:] not in features for flag in compiler[1:]):
            pytest.skip(f"this processor lacks {toolchain}")
    level, parts = PROGRAMS[program]
    build_and_run(tmp_path, [*compiler, level], emulator, program, parts)


def test_threads(tmp_path):
    parts = ["atomics", "launch", "pool", "../check"]
    build_and_run(tmp_path, ["c++", "-O1"], [], "threads", parts)
