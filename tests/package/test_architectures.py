"""Which GPUs add_tile_kernels() builds for, however the project and its user say it."""

import re
import subprocess

import pytest
from projects import Project, run

KERNELS = "add_tile_kernels(first SOURCES kernel.py TARGETS cuda DEFINES TILE=4)\n"
ENABLE = "enable_language(CUDA)\n"
DEFAULT = "sm_75 sm_80 sm_90a compute_90"

pytestmark = pytest.mark.usefixtures("nvcc")


@pytest.fixture(autouse=True)
def no_choice_in_the_environment(monkeypatch):
    monkeypatch.delenv("CUDAARCHS", raising=False)


def configured(project, *options):
    """The code that nvcc is told to build, and the architectures that CMake warned of."""
    command = ["cmake", "-S", project.source, "-B", project.binary, "-GNinja", *options]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    commands = run("ninja", "-C", project.binary, "-t", "commands")
    codes = " ".join(re.findall(r",code=(\w+)", commands))
    assert ("sm_90a" in codes) <= ("90a" in re.search(r"--arch (\S+)", commands)[1])
    return codes, re.findall(r"architecture `?(\w+)`? is left\s+out", done.stderr)


def test_the_cuda_language_keeps_the_default_until_the_user_chooses(tmp_path, found):
    project = Project(tmp_path, ENABLE + KERNELS)
    assert configured(project, found) == (DEFAULT, [])
    assert configured(project) == (DEFAULT, [])
    lists = (project.source / "CMakeLists.txt").read_text()
    project.write(
        "CMakeLists.txt", lists.replace(ENABLE, ENABLE + "set(CMAKE_CUDA_ARCHITECTURES 75)\n")
    )
    assert configured(project) == ("sm_75 compute_75", [])
    project.write("CMakeLists.txt", lists.replace(ENABLE, "") + ENABLE)
    assert configured(project) == (DEFAULT, [])
    assert configured(project, "-DCMAKE_CUDA_ARCHITECTURES=75") == ("sm_75 compute_75", [])


@pytest.mark.parametrize("rules", [KERNELS, ENABLE + KERNELS], ids=["plain", "cuda"])
def test_the_environments_choice_is_remembered(tmp_path, found, monkeypatch, rules):
    project = Project(tmp_path, rules)
    monkeypatch.setenv("CUDAARCHS", "75")
    assert configured(project, found) == ("sm_75 compute_75", [])
    monkeypatch.delenv("CUDAARCHS")
    assert configured(project) == ("sm_75 compute_75", [])


def test_each_choice(tmp_path, found):
    project = Project(tmp_path, KERNELS)
    for choice, expected in {
        "90": ("sm_90a compute_90", []),
        "90-real;90a-real": ("sm_90a", []),
        "90-virtual": ("compute_90 compute_90a", []),
        "70;87-real;990": ("sm_87", ["70", "990"]),
        "52": (DEFAULT, ["52"]),
        "OFF": (DEFAULT, []),
    }.items():
        assert configured(project, found, f"-DCMAKE_CUDA_ARCHITECTURES={choice}") == expected
    for choice in ["all", "all-major"]:
        codes, _ = configured(project, f"-DCMAKE_CUDA_ARCHITECTURES={choice}")
        assert {"sm_75", "sm_80", "sm_90a"} <= set(codes.split())
        assert ("sm_86" in codes) == (choice == "all")
    codes, warned = configured(project, "-DCMAKE_CUDA_ARCHITECTURES=native")
    assert codes == DEFAULT if warned else codes.startswith("sm_")


def test_names_with_suffixes_build_or_are_left_out(tmp_path, found):
    project = Project(tmp_path, KERNELS)
    choice = "-DCMAKE_CUDA_ARCHITECTURES=87-real;100a-real;120-real;120f-real"
    codes, warned = configured(project, found, choice)
    assert all(f"sm_{name}" in codes or name in warned for name in ["87", "100a", "120f"])
    project.build()
