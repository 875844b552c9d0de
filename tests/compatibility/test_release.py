"""What worked with release 0.1.0 still does.

The folder 0.1.0/ is frozen, so never edit it. It holds that release's samples, a signature file in
each form of its manual, one that it recorded, and the manifests that it wrote.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tilec
import tilec.build
from harness import ROOT, TILEC, run_tilec

RELEASE = Path(__file__).parent / "0.1.0"
SAMPLES = RELEASE / "samples"
CPP_SAMPLES = [
    "vector_add",
    "softmax",
    "matmul",
    "attention",
    "particles",
    "cholesky",
    "fft_filter",
    "mlp",
]
RESOURCES = {"threads", "shared_bytes", "scratch_bytes"}  # the compiler's own choices


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def assert_holds(new, old, where="manifest"):
    """Keys may be added, and nothing else may change."""
    if isinstance(old, dict):
        for key in old.keys() - {"generator"}:
            assert key in new, f"{where}.{key}"
            if key not in RESOURCES:
                assert_holds(new[key], old[key], f"{where}.{key}")
    elif isinstance(old, list):
        for i, (item, old_item) in enumerate(zip(new, old, strict=True)):
            assert_holds(item, old_item, f"{where}[{i}]")
    else:
        assert new == old, where


def built_with_the_old_manifest(folder, name, *arguments):
    done = run_tilec(*arguments, "--name", name, "-o", folder, "--strict")
    assert done.returncode == 0, done.stderr
    old = RELEASE / f"manifests/{name}.json"
    assert_holds(json.loads((folder / old.name).read_text()), json.loads(old.read_text()))
    shutil.copy(old, folder)
    return tilec.load(folder)


def from_signatures(folder, name):
    kernels, signatures = RELEASE / "signatures/kernels.py", RELEASE / f"signatures/{name}.sig"
    return built_with_the_old_manifest(folder, name, kernels, "--signatures", signatures)


def written_by(entry, grid, *arguments, like):
    out = np.zeros_like(like)
    entry(grid, *arguments, out)
    return out.tolist()


@pytest.fixture(autouse=True)
def quick_builds(monkeypatch):
    monkeypatch.setenv("TILEC_CXXFLAGS", "-O0")


def test_recorded_signatures(tmp_path):
    library = from_signatures(tmp_path, "recorded")
    x, whole, wide = (np.arange(4, dtype=dtype) for dtype in ("f4", "i4", "f8"))
    assert written_by(library.bump, 1, x, like=x) == [1, 2, 3, 4]
    assert written_by(library.bump_2, 2, whole, like=whole) == [1, 2, 3, 4]
    assert written_by(library.mapped, 1, x, like=x) == [0.5, 2.5, 8.5, 18.5]
    assert written_by(library.scale, 4, wide, 3.0, like=wide) == [0, 3, 6, 9]
    assert written_by(library.row_sums, 2, wide.reshape(2, 2), like=wide[:2]) == [1, 5]
    assert library.bump_2.constants == {"TILE": 2}


def test_written_signatures(tmp_path):
    library = from_signatures(tmp_path, "written")
    x, whole, narrow = (np.arange(4, dtype=dtype) for dtype in ("f4", "i4", "f2"))
    assert written_by(library.bump_unit, 1, narrow, like=narrow) == [10, 11, 12, 13]
    with pytest.raises(tilec.LaunchError) as refusal:
        library.bump_unit(1, narrow[:3], narrow.copy())
    assert refusal.value.status == 1
    assert written_by(library.total, 1, [whole, 2 * whole], like=whole) == [0, 3, 6, 9]
    assert written_by(library.negate, 1, x, like=x) == [0, -1, -2, -3]
    assert written_by(library.sums, 2, x.reshape(2, 2), like=x[:2]) == [1, 5]
    slopes = np.zeros(4, "f4")
    library.scale32_backward(4, x, 3.0, x.copy(), slopes, x.copy())
    assert slopes.tolist() == [0, 3, 6, 9]


def test_a_manifest_with_structs(tmp_path):
    library = built_with_the_old_manifest(tmp_path, "particles", SAMPLES / "particles/particles.py")
    stars = np.array([[0, 0, 1, 2]], "f4")  # with no pull, a star keeps its velocity
    library.advance(1, np.array([0, 1], "f4").tobytes(), 0.5, 2, stars.view("u1"))
    assert stars.tolist() == [[1, 2, 1, 2]]


@pytest.mark.parametrize("name", CPP_SAMPLES)
def test_sample(tmp_path, name):
    """Each checks its own values. For speed, they share one runtime and are not optimised."""
    run(TILEC, SAMPLES / name / f"{name}.py", "-o", tmp_path, "--target", "cpu", "--strict")
    sources = [SAMPLES / name / "main.cpp", tmp_path / f"{name}_cpu.cpp"]
    runtime = tilec.build.runtime_for(tmp_path, sources)
    level = "-O1" if name in ("particles", "mlp") else "-O0"  # these two compute for long
    run("c++", "-std=c++17", level, "-I.", *sources, *runtime, "-o", "demo", cwd=tmp_path)
    run(tmp_path / "demo", cwd=tmp_path)


@pytest.mark.parametrize(
    "name",
    [
        "vector_add",
        *(pytest.param(name, marks=pytest.mark.slow) for name in [*CPP_SAMPLES[1:], "cuda_graph"]),
    ],
)
def test_sample_by_its_own_cmake_rules(tmp_path, name, nvcc):
    run("cmake", "--install", Path(TILEC).parents[1], "--prefix", tmp_path / "tilec")
    options = ["-DCMAKE_CUDA_ARCHITECTURES=80-real", "-DTILEC_CPU_DISPATCH=OFF", "-GNinja"]
    run(
        "cmake",
        "-S",
        SAMPLES / name,
        "-B",
        tmp_path,
        f"-DCMAKE_PREFIX_PATH={tmp_path}/tilec",
        *options,
    )
    run("cmake", "--build", tmp_path)
    run(tmp_path / f"{name}_demo", cwd=tmp_path)


def test_sample_in_c(tmp_path):
    shutil.copytree(SAMPLES / "makefile", tmp_path, dirs_exist_ok=True)
    run("make", f"TILEC={TILEC}", "CXXFLAGS=-O0", cwd=tmp_path)
    assert run(tmp_path / "demo") == "0 of 1000 values are wrong\n"


@pytest.mark.slow
def test_sample_in_pytorch(tmp_path):
    pytest.importorskip("torch")
    run(TILEC, SAMPLES / "pytorch/swiglu.py", "-o", tmp_path, "--backward")
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "python")}
    assert "match" in run(sys.executable, SAMPLES / "pytorch/main.py", tmp_path, env=environment)
