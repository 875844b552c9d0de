"""A recording refits trees and meshes and builds hash grids as Warp does, in a rolled loop."""

import devices
import harness
import numpy as np
import pytest
from drivers import run_driver
from tilec import build
from tilec.library import Library, read_manifest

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


def test_rebuilt_trees_find_every_box(record, load):
    pytest.importorskip("warp")
    library = load(record("rebuilds.py") / "rebuilds/step.py", "--target=cpu")
    state, rng = library.step_state(), np.random.default_rng(1)
    labels = np.arange(len(state.at)) + 1
    for places in (1000, 3, 1):
        state.lowers[:] = rng.integers(0, places, state.at.shape) / places
        state.uppers[:] = state.lowers + 0.3
        state.lowers[5], state.uppers[5], state.uppers[9] = np.inf, -np.inf, np.inf
        state.at[:] = rng.random(state.at.shape)
        library.step(state)
        holds = ((state.at[:, None] >= state.lowers) & (state.at[:, None] <= state.uppers)).all(-1)
        same_group = (labels[:, None] - labels) % 7 == 0
        expected = [holds[:, 0], holds @ labels, (holds & same_group) @ labels]
        np.testing.assert_array_equal(state.seen, expected)


def test_a_state_in_python_needs_the_cpu_target(project, tmp_path):
    options = ["--target=cuda", "--arch=75", "-o", tmp_path]
    assert harness.run_tilec(project / "structures/step.py", *options).returncode == 0
    manifest = read_manifest(tmp_path)
    library = Library(lambda _: build.build_runtime(tmp_path), manifest)
    with pytest.raises(ValueError, match="not built for the target cpu"):
        library.step_state()


@pytest.fixture(scope="module")
def textures(record):
    pytest.importorskip("warp")
    return record("textures.py")


def test_textures_are_part_of_the_state(textures, load):
    library = load(textures / "textures/step.py", "--target=cpu")
    state = library.step_state()
    for expected in np.load(textures / "expected.npy"):
        library.step(state)
        np.testing.assert_array_equal(state.seen, expected)
        assert len(np.unique(expected)) > 150
        state.save(textures / "saved.state")
        state = library.step_state()
        state.load(textures / "saved.state")


def test_only_a_recording_has_a_gpu_sample_from_memory(textures, tmp_path):
    for source, is_recording in [("textures/step.py", True), ("textures.py", False)]:
        options = ["--name=own", "--target=cuda", "--arch=75", "-o", tmp_path]
        assert harness.run_tilec(textures / source, *options).returncode == 0
        text = (tmp_path / "own_cuda.cu").read_text()
        assert "texture::sample" in text
        assert ("#define TILEC_TEXTURES_IN_MEMORY" in text) == is_recording
