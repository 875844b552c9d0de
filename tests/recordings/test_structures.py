"""A recording refits trees and meshes and builds hash grids as Warp does, in a rolled loop."""

import devices
import harness
import numpy as np
import pytest
from drivers import run_driver

REACH = np.float32(0.7)


@pytest.fixture(scope="module")
def project(record):
    pytest.importorskip("warp")
    return record("structures.py")


def by_brute_force(x):
    labels, corners = np.arange(len(x)) + 1, x.reshape(-1, 3, 3)

    def holding(lowers, uppers):
        return ((x[:, None] >= lowers) & (x[:, None] <= uppers)).all(-1) @ labels[: len(lowers)]

    near = np.linalg.norm(x[:, None] - x, axis=-1) < REACH
    return np.stack([near @ labels, holding(x, x + REACH), holding(corners.min(1), corners.max(1))])


def test_queries_see_the_moved_points(project, load):
    library = load(project / "structures/step.py", "--target=cpu")
    state = library.step_state()
    for under_warp in np.load(project / "expected.npz")["seen"]:
        library.step(state)
        np.testing.assert_array_equal(state.seen[:, 1:].T, by_brute_force(state.x))
        np.testing.assert_array_equal(state.seen, under_warp)


def test_on_the_twin(project, tmp_path):
    folder = tmp_path / "out"
    options = ["--name=structures", "--target=cuda", "--arch=75", "-o", folder]
    assert harness.run_tilec(project / "structures/step.py", *options).returncode == 0
    library = devices.on_twin(folder)
    printed = run_driver(project, tmp_path, "structures.cpp", library, folder)
    np.testing.assert_array_equal(printed, np.load(project / "expected.npz")["seen"].ravel())


def test_substeps_become_a_loop_with_its_own_temporary(project):
    text = (project / "structures/step.py").read_text()
    assert text.count("tilec.build_grid(") == 1
    assert text.index("for _ in range(6):") < text.index("wp.zeros(")
