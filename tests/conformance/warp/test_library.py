"""Our version of Warp's library against Warp's own, on the CPU."""

import os
import subprocess
import sys

import numpy as np
import pytest
from warp_suite import HERE, environment_for_tilec

pytest.importorskip("warp")


def by_both(folder, script):
    environment = environment_for_tilec({"WARP_CACHE_PATH": os.fspath(folder)})
    for name, runner in (("warp", []), ("tilec", ["-m", "tilec"])):
        command = [sys.executable, *runner, HERE / "kernels" / script, folder / name]
        subprocess.run(command, env=environment, check=True)
    return np.load(folder / "tilec.npz"), np.load(folder / "warp.npz")


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return by_both(tmp_path_factory.mktemp("library"), "library.py")


@pytest.fixture(scope="module")
def queries(tmp_path_factory):
    return by_both(tmp_path_factory.mktemp("spatial"), "spatial.py")


@pytest.mark.parametrize(
    ("kernel", "tolerance"),
    [("streams", 0), ("samples", 1e-6), ("noises", 1e-5), ("rotations", 1e-4), ("geometry", 5e-3)],
)
def test_agrees_with_warp(results, kernel, tolerance):
    ours, theirs = (result[kernel] for result in results)
    assert theirs.any()
    np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(
    "kernel",
    ["closest", "rays", "boxes", "neighbours", "samples", "picked", "textured", "by_blocks"],
)
def test_query_agrees_with_warp(queries, kernel):
    ours, theirs = (result[kernel] for result in queries)
    assert theirs.any()
    np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5)
