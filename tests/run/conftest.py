import functools
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import harness
import numpy as np
import pytest


def is_routine(item):
    """Emulators are slow on long programs, and only products have a variant for sm_80."""
    backend = item.callspec.params.get("backend") if hasattr(item, "callspec") else None
    if backend == "twin80":
        return item.path.stem in ("test_products", "test_pipelines")
    if backend == "aarch64":
        return item.path.stem in ("test_layers", "test_warp_threads")
    is_random = item.path.stem == "test_gradients_random" or (
        item.path.stem == "test_gradient_schedules" and "random" in item.name
    )
    return backend != "twin" or not is_random


def pytest_collection_modifyitems(items):
    if "TILEC_TEST_BACKENDS" not in os.environ:
        items[:] = filter(is_routine, items)


@pytest.fixture(scope="session", params=harness.BACKENDS)
def backend(request):
    tools = ["aarch64-linux-gnu-g++", "qemu-aarch64"] if request.param == "aarch64" else []
    if not all(map(shutil.which, tools)):
        pytest.skip(f"needs {' and '.join(tools)}")
    return request.param


@pytest.fixture(scope="session")
def build(backend, tmp_path_factory):
    """`build("file.py", *options)` for a file in kernels/, once for each back end."""

    @functools.cache  # a future, so that a build that fails is not tried again for each test
    def started(source, *options):
        with ThreadPoolExecutor(1) as pool:
            folder = tmp_path_factory.mktemp(backend)
            return pool.submit(harness.build, backend, folder, source, *options)

    return lambda source, *options: started(source, *options).result()


@pytest.fixture
def rng():
    return np.random.default_rng(2026)
