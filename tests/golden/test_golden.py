"""What tilec prints and writes, against the snapshots in expected/.

`TILEC_UPDATE_GOLDEN=1 pytest tests/golden` rewrites them.
"""

import os
import shutil
from pathlib import Path

import pytest
from harness import ROOT, run_tilec

HERE = Path(__file__).parent
INPUTS = HERE / "inputs"
OPTIONS = {
    "scale": ["--arch", "80"],  # a cuTile reduction
    "product": [],  # every CUDA variant
    "springs": [],  # Warp: a struct, a gradient and a reduction of tiles
}


def files_in(folder):
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_text() for path in paths}


def emitted(name, inputs, out):
    """The files of the output folder, and what `--emit ir` prints."""
    done = run_tilec(inputs / f"{name}.py", "-o", out, "--emit", "ir", *OPTIONS[name])
    assert done.returncode == 0, done.stderr
    return {**files_in(out), f"{name}.ir": done.stdout}


def compare(name, files):
    folder = HERE / "expected" / name
    if os.environ.get("TILEC_UPDATE_GOLDEN"):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        for path, text in files.items():
            (folder / path).write_text(text)
    expected = files_in(folder)
    assert sorted(files) == sorted(expected)
    for path, text in files.items():
        assert text == expected[path], path


@pytest.mark.parametrize("name", OPTIONS)
def test_output(tmp_path, name):
    files = emitted(name, INPUTS, tmp_path)
    compare(name, {path: text for path, text in files.items() if "tilec_runtime/" not in path})


def test_the_runtime_is_copied_under_one_more_line(tmp_path):
    run_tilec(INPUTS / "scale.py", "-o", tmp_path)
    copies = files_in(tmp_path / "tilec_runtime")
    for ending in (".h", ".hpp", "_cpu.cpp", "_cuda.cu"):
        assert "rebuild_tree" in copies.pop(f"spatial/spatial_builders{ending}")
    originals = files_in(ROOT / "src/runtime")
    assert {path: text.partition("\n")[2] for path, text in copies.items()} == originals


@pytest.mark.parametrize("name", OPTIONS)
def test_output_is_the_same_wherever_the_files_lie(tmp_path, name):
    """Names of other lengths also move what the compiler allocates."""
    expected = emitted(name, INPUTS, tmp_path / "out")
    for folder in ["a", "with spaces, and ünïcode", "long" * 20, "longer" * 40]:
        moved = shutil.copytree(INPUTS, tmp_path / folder)
        assert emitted(name, moved, moved / folder) == expected


def test_diagnostics(tmp_path):
    done = run_tilec("mistakes.py", "-o", tmp_path, "--strict", cwd=INPUTS)
    assert done.returncode == 1
    compare("mistakes", {"stderr.txt": done.stderr})
