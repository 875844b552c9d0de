import functools
import os
from concurrent.futures import ThreadPoolExecutor

import harness
import numpy as np
import pytest


def is_routine(item):
    """The twin is slow on long programs, and only products have a variant for sm_80."""
    backend = item.callspec.params.get("backend") if hasattr(item, "callspec") else None
    if backend == "twin80":
        return item.path.stem == "test_products"
    return backend != "twin" or item.path.stem != "test_gradients_random"


def pytest_collection_modifyitems(items):
    if "TILEC_TEST_BACKENDS" not in os.environ:
        items[:] = filter(is_routine, items)


@pytest.fixture(scope="session", params=harness.BACKENDS)
def backend(request):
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
