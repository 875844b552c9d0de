import shutil

import pytest


@pytest.fixture
def nvcc():
    return shutil.which("nvcc") or pytest.skip("needs nvcc")
