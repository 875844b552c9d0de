import os
import shutil
import subprocess
import sys
from pathlib import Path

import harness
import numpy as np
import pytest
import tilec

INPUTS = Path(__file__).parent / "inputs"


def run_program(folder, *arguments):
    settings = {"TILEC": harness.TILEC, "TILEC_CXXFLAGS": "-O0"}
    settings["PYTHONPATH"] = str(harness.ROOT / "python")
    command = [sys.executable, "-B", "-m", "tilec", "--target=cpu", *arguments]
    done = subprocess.run(
        command, cwd=folder, env=os.environ | settings, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(scope="session")
def record(tmp_path_factory):
    """Runs a program of inputs/ in a copy of that folder, and gives the copy."""

    def run(program):
        folder = tmp_path_factory.mktemp("recording")
        shutil.copytree(INPUTS, folder / "first", ignore=shutil.ignore_patterns("__pycache__"))
        run_program(folder / "first", program)
        return (folder / "first").rename(folder / "moved here")

    return run


@pytest.fixture(scope="session")
def project(record):
    pytest.importorskip("warp")
    return record("record.py")


@pytest.fixture(scope="session")
def expected(project):
    """Each array when the recording began, and then after each of four steps."""
    return dict(np.load(project / "expected.npz"))


@pytest.fixture(scope="session")
def load():
    def build(source, *options):
        folder = source.parent / f"{source.stem}_out"
        done = harness.run_tilec(source, "-o", folder, "--strict", *options)
        assert done.returncode == 0 and not done.stderr, done.stderr
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TILEC_CXXFLAGS", "-O0")
            return tilec.load(folder)

    return build


@pytest.fixture(scope="session")
def robot(project, load):
    return load(project / "robot/step.py", "--name=robot", "--target=cpu")
