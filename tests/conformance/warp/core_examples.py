"""Runs a frame of each of Warp's core examples on the CPU, under Warp and under tilec.

    python tests/conformance/warp/core_examples.py [NAME ...]

An example counts if it runs under Warp. Its arrays are then compared.
"""

import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import warp as wp
from warp_suite import environment_for_tilec

FOLDER = Path(wp.__file__).parent / "examples/core"
OPTIONS = ["--device=cpu", "--stage-path=None", "--headless", "--num-frames=1", "--train-iters=1"]
OPTIONS += ["--width=128", "--height=128", "--resolution=48", "--num-steps=2", "--sim-substeps=1"]


def work(path, saved):
    sys.argv = [path, *OPTIONS]
    names = runpy.run_path(path, run_name="__main__")
    names |= getattr(names.get("example"), "__dict__", {})
    arrays = {name: value.numpy() for name, value in names.items() if isinstance(value, wp.array)}
    np.savez(saved, **{name: array for name, array in arrays.items() if array.dtype.kind in "fiu"})


def run(prefix, path):
    """Its arrays, or the last line of its errors."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, *prefix, __file__, "--work", path, "arrays"]
        environment = environment_for_tilec({"TILEC_CXXFLAGS": ""})
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        if done.returncode != 0:
            return done.stderr.strip().rpartition("\n")[2]
        return dict(np.load(f"{folder}/arrays.npz"))


def difference(theirs, ours):
    """The mean one, over the mean size."""
    theirs, ours = (np.nan_to_num(np.float64(array)) for array in (theirs, ours))
    return abs(theirs - ours).sum() / (abs(theirs).sum() or 1)


def main():
    paths = [FOLDER / f"example_{name}.py" for name in sys.argv[1:]]
    for path in paths or sorted(FOLDER.glob("example_*.py")):
        theirs = run([], path)
        if isinstance(theirs, str):
            verdict = f"fails under Warp: {theirs}"
        elif isinstance(ours := run(["-m", "tilec", "--target=cpu"], path), str):
            verdict = f"FAILED: {ours}"
        else:
            gaps = [(difference(theirs[name], ours[name]), name) for name in theirs]
            verdict = "runs; {} arrays differ by {:.0e} at most {}".format(
                len(gaps), *max(gaps, default=(0, ""))
            )
        print(f"{path.stem:40} {verdict}", flush=True)


if __name__ == "__main__":
    work(*sys.argv[2:]) if sys.argv[1:2] == ["--work"] else main()
