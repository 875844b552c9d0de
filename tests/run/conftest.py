import functools
from concurrent.futures import ThreadPoolExecutor

import harness
import numpy as np
import pytest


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
