import subprocess
from pathlib import Path

import pytest
from harness import TILEC


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """An installed tilec that has since been moved."""
    folder = tmp_path_factory.mktemp("install")
    install = ["cmake", "--install", Path(TILEC).parents[1], "--prefix", folder / "first"]
    subprocess.run(install, check=True)
    return (folder / "first").rename(folder / "moved here")


@pytest.fixture
def found(prefix):
    """The option with which a project finds that tilec."""
    return f"-DCMAKE_PREFIX_PATH={prefix}"
