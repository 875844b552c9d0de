import os
import subprocess
import sys
import textwrap

import pytest
from harness import ROOT, TILEC

HEADER = "import cuda.tile as ct\nimport numpy as np\n"
NEWEST = "1.9.0"


@pytest.fixture(scope="session")
def newest_cutile():
    """A folder with the newest release, beside the one of requirements-dev.txt."""
    folder = ROOT / f".cache/cuda-tile-{NEWEST}"
    if not folder.exists():
        command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target"]
        subprocess.run([*command, folder, f"cuda-tile=={NEWEST}"], check=True)
    return folder


@pytest.fixture
def python(tmp_path):
    """Writes `program.py`, runs it with these arguments, and gives what it printed."""
    pytest.importorskip("cuda.tile")

    def run(source, *arguments, status=0, packages=()):
        (tmp_path / "program.py").write_text(HEADER + textwrap.dedent(source))
        if "torch" not in source:  # cuTile imports it if it can, which takes seconds
            (tmp_path / "torch.py").write_text("raise ImportError")
        path = os.pathsep.join(map(str, [tmp_path, ROOT / "python", *packages]))
        settings = {"TILEC": TILEC, "TILEC_CXXFLAGS": "-O0", "PYTHONPATH": path}
        done = subprocess.run(
            [sys.executable, "-B", "-m", "tilec", "--target=cpu", *(arguments or ["program.py"])],
            cwd=tmp_path,
            env=os.environ | settings,
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run
