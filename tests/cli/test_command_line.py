"""Options, exit statuses, and the care that tilec takes of its output folder."""

import json
import os
import pty
import resource
import shutil
import subprocess

import pytest
from harness import ROOT, TILEC, run_tilec

SCALE = ROOT / "tests/golden/inputs/scale.py"
WIDE = "wide = scale_rows(x=float32[:, :], factor=float32, WIDTH=512)"


def snapshot(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


def test_an_error_in_a_signature_comment_has_its_column(tmp_path):
    comment = "x = 'é'  #  tilec: wide = scale_rows(x=floot32[:, :])"
    (tmp_path / "k.py").write_text(f"{comment}\n{SCALE.read_text()}")
    done = run_tilec("k.py", "-o", "out", cwd=tmp_path)
    assert done.stderr.startswith(f"k.py:1:{comment.index('floot32') + 1}: error:")


@pytest.fixture
def out(tmp_path):
    assert run_tilec(SCALE, "-o", tmp_path / "out").returncode == 0
    return tmp_path / "out"


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([SCALE], 2, "-o is required"),
        ([SCALE, "--list", "--bakward"], 2, "did you mean `--backward`?"),
        ([SCALE, "--list", "--target", "gpu"], 2, "gpu"),
        (["missing.py", "--list"], 1, "cannot read missing.py"),
        ([ROOT, "--list"], 1, "cannot read"),
        ([SCALE, "--emit", "ir", "-D", "HEIGHT=2"], 1, "-D HEIGHT is unused"),
        ([SCALE, "--emit", "ir", "--sig", "f = scale_rows(factr=1)"], 1, "did you mean `factor`?"),
        ([SCALE, "-o", SCALE], 1, "cannot write"),
    ],
)
def test_refusal(arguments, status, message):
    done = run_tilec(*arguments)
    assert done.returncode == status
    assert message in done.stderr


def test_listed_signature_can_be_pasted(tmp_path):
    line = run_tilec(SCALE, "--list", "-D", "WIDTH=64").stdout.strip()
    assert run_tilec(SCALE, "-o", tmp_path, "--sig", line).returncode == 0


def test_the_list_looks_past_a_constant_string():
    lines = run_tilec(ROOT / "bench/cpu_kernels/tiles.py", "--list").stdout
    assert "out=float32[:, :], KIND=..." in lines


def test_json_diagnostics():
    done = run_tilec(SCALE.with_name("mistakes.py"), "--emit", "ir", "--diagnostics", "json")
    found = [json.loads(line) for line in done.stderr.splitlines()]
    inlined = next(each for each in found if each.get("line") == 5)
    assert [(call["function"], call["line"]) for call in inlined["calls"]] == [("mismatched", 10)]


def test_colour_is_for_terminals():
    reader, terminal = pty.openpty()
    environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    subprocess.run([TILEC, "missing.py", "--list"], stderr=terminal, env=environment)
    assert b"\x1b[1;31merror:" in os.read(reader, 1000)
    assert "\x1b" not in run_tilec("missing.py", "--list").stderr


def test_same_bytes_wherever_the_input_lies(tmp_path, out):
    shutil.copy(SCALE, tmp_path)
    run_tilec("scale.py", "-o", "again", cwd=tmp_path)
    assert snapshot(tmp_path / "again") == snapshot(out)


def test_unchanged_files_keep_their_time(out):
    before = {path: path.stat().st_mtime_ns for path in out.iterdir()}
    run_tilec(SCALE, "-o", out)
    assert {path: path.stat().st_mtime_ns for path in out.iterdir()} == before


def test_what_is_no_longer_written_is_removed(tmp_path, out):
    for folder in (out, tmp_path / "fresh"):
        (folder / "tilec_runtime").mkdir(parents=True, exist_ok=True)
        (folder / "tilec_runtime/notes.txt").write_text("mine")
        run_tilec(SCALE, "-o", folder, "--name", "scale_cuda")
    shutil.copy(out / "tilec_runtime/check.cpp", out / "tilec_runtime/cpu/of_old.cpp")
    for folder in (out, tmp_path / "fresh"):
        assert run_tilec(SCALE, "-o", folder, "--target", "cpu").returncode == 0
    assert snapshot(out) == snapshot(tmp_path / "fresh")
    assert (out / "scale_cuda.h").exists() and (out / "tilec_runtime/notes.txt").exists()


def test_an_error_leaves_the_output_alone(out):
    before = snapshot(out)
    assert run_tilec(SCALE, "-o", out, "--sig", WIDE, "--sig", "f = missing()").returncode == 1
    assert snapshot(out) == before


def test_a_full_disk_leaves_the_output_alone(out):
    before = snapshot(out)
    done = subprocess.run(
        [TILEC, SCALE, "-o", out, "--sig", WIDE],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1500, 1500)),
        capture_output=True,
    )
    assert done.returncode == 1 and b"cannot write" in done.stderr
    assert snapshot(out) == before


def test_half_an_output_does_not_build(tmp_path, out):
    (out / "scale.json").unlink()
    done = subprocess.run(["cmake", "-S", out, "-B", tmp_path / "build"], capture_output=True)
    assert done.returncode != 0 and b"did not finish" in done.stderr


def test_foreign_files_are_kept(tmp_path):
    for name in ("CMakeLists.txt", "mine.h"):
        (tmp_path / name).write_text("mine")
    done = run_tilec(SCALE, "-o", tmp_path)
    assert done.returncode == 0 and "include scale.cmake" in done.stderr
    assert "will not overwrite" in run_tilec(SCALE, "-o", tmp_path, "--name", "mine").stderr
    assert {(tmp_path / name).read_text() for name in ("CMakeLists.txt", "mine.h")} == {"mine"}


def test_a_kept_syntax_tree_is_used_only_while_it_is_whole_and_current(tmp_path):
    source, trees = tmp_path / "k.py", tmp_path / "trees"
    trees.mkdir()

    def emitted(*options):
        return run_tilec(source, "--emit=ir", *options).stdout

    for text in (SCALE.read_text(), SCALE.read_text().replace("factor", "weight")):
        source.write_text(text)
        expected = emitted()
        assert expected and [emitted(f"--tree-cache={trees}") for _ in range(2)] == [expected] * 2
    for kept in trees.iterdir():
        kept.write_bytes(kept.read_bytes()[:-9] + b"corrupted")
    assert emitted(f"--tree-cache={trees}") == expected
