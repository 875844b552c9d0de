import functools

import harness
import numpy as np
import pytest


@pytest.fixture(scope="session", params=harness.BACKENDS)
def backend(request):
    return request.param


@pytest.fixture(scope="session")
def build(backend, tmp_path_factory):
    """`build("file.py", *options)` for a file in kernels/, once for each back end."""

    @functools.cache
    def cached(source, *options):
        return harness.build(backend, tmp_path_factory.mktemp(backend), source, *options)

    return cached


@pytest.fixture
def rng():
    return np.random.default_rng(2026)
