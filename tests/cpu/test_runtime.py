"""Builds the programs of this folder against the CPU runtime, for each instruction set."""

import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import tilec.build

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
    "accesses": ("-O1", []),
    "ulps": ("-O1", []),
    "products": ("-O1", ["matmul"]),
    "narrow_products": ("-O0", ["isa"]),
}


def build_and_run(folder, compiler, emulator, program, parts):
    """A program that chooses among instruction sets is run with each as its cap."""
    sources = [HERE / f"{program}.cpp", *(SOURCES / f"runtime/cpu/{part}.cpp" for part in parts)]
    build = [*compiler, *FLAGS, f"-I{SOURCES}", *sources, "-o", folder / program]
    table = (SOURCES / "runtime/cpu/instruction_sets.h").read_text()
    for_x86, for_arm = table.split("#elif defined(__aarch64__)")
    rows = for_arm if emulator or platform.machine() == "aarch64" else for_x86
    caps = ["baseline", *re.findall(r"^TILEC_ISA\((\w+)", rows, re.M)] if "isa" in parts else [""]
    for command, cap in [(build, ""), *(([*emulator, folder / program], cap) for cap in caps)]:
        environment = {**os.environ, "TILEC_CPU_ISA": cap}
        done = subprocess.run(command, capture_output=True, text=True, timeout=600, env=environment)
        assert done.returncode == 0, f"{cap}: {done.stdout}{done.stderr}"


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


def test_the_python_package_compiles_with_the_flags_of_the_table():
    table = (SOURCES / "runtime/cpu/instruction_sets.h").read_text()
    flags = {"baseline": set()}
    for name, base, own in re.findall(r'^TILEC_ISA\((\w+), (\w+), "(-.*?)"', table, re.M):
        flags[name] = flags[base] | {flag.removeprefix("-m") for flag in own.split()}
    assert flags == {name: set(level) for name, level in tilec.build._X86_LEVELS.items()}


def test_threads(tmp_path):
    parts = ["atomics", "launch", "pool", "../check"]
    build_and_run(tmp_path, ["c++", "-O1"], [], "threads", parts)
