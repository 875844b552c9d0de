"""A second run of a program finds its libraries without the compiler, unless a source changed."""

import shlex
import subprocess
import sys

from warp_suite import environment_for_tilec

PROGRAM = """
import helper
import warp as wp

@wp.kernel
def fill(out: wp.array[int]):
    out[wp.tid()] = helper.number()

first, second = wp.zeros(2, int), wp.zeros(4, int)
for out in (first, second[::2], first):
    wp.launch(fill, 2, [out])
print(*first.numpy(), *second.numpy())
"""
HELPER = "import warp as wp\n\n@wp.func\ndef number():\n    return {}\n"


def test_the_compiler_runs_again_only_after_an_edit(tmp_path):
    folder, runs, counting = tmp_path / "a $folder #1", tmp_path / "runs", tmp_path / "tilec"
    environment = environment_for_tilec({})
    counting.write_text(
        f'#!/bin/sh\necho >> {runs}\nexec {shlex.quote(environment["TILEC"])} "$@"\n'
    )
    counting.chmod(0o755)
    folder.mkdir()
    (folder / "program.py").write_text(PROGRAM)

    def run(number):
        (folder / "helper.py").write_text(HELPER.format(number))
        command = [sys.executable, "-B", "-m", "tilec", "--target=cpu", folder / "program.py"]
        printed = subprocess.check_output(command, env=environment | {"TILEC": str(counting)})
        return printed.decode().splitlines()[-1], len(runs.read_text())

    # One version is for contiguous arrays, and one for any.
    assert [run(3), run(3), run(4)] == [("3 3 3 0 3 0", 2), ("3 3 3 0 3 0", 2), ("4 4 4 0 4 0", 4)]
