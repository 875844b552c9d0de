"""A recording, built with no Python, does what its program went on to do."""

import ast
import shutil
from importlib.util import find_spec

import devices
import harness
import numpy as np
import pytest
from drivers import run_driver

CHOICES = [(3, 0), (0, 1), (5, 1), (2, 0)]  # trips and branch; the first were recorded


def test_steps_follow_the_conditions_of_each_call(robot, expected):
    state = robot.step_state()
    for number, (state.trips[0], state.choice[0]) in enumerate([*CHOICES, (0, 0)]):
        for name in expected.keys() - {"trips", "choice"}:
            np.testing.assert_array_equal(getattr(state, name), expected[name][number], name)
        robot.step(state)
    assert np.shares_memory(state.column, state.table)
    state.reset()
    for name, values in expected.items():
        np.testing.assert_array_equal(getattr(state, name), values[0], name)


def test_kernels_are_compiled_for_their_arrays_strides(project, robot):
    assert (
        "with_last_strides(arguments.x, 12)"
        in (project / "robot/step_out/robot_cpu.cpp").read_text()
    )


def test_a_kernel_without_a_name_of_its_own_has_its_factorys(project, robot):
    assert "step_make_count_down" in (project / "robot/step_out/robot_cpu.cpp").read_text()


def test_source_imports_what_it_can(project):
    text = (project / "robot/step.py").read_text()
    ast.parse(text)
    assert "from springs.kernels import add, feel, move\n" in text
    assert "factor=0.25" in text and "PULL=1" in text
    assert text.count("wp.capture_while(") == 1 and text.count("wp.capture_if(") == 2
    assert "/tmp" not in text and max(map(len, text.splitlines())) <= 100
    assert {path.name for path in (project / "robot").glob("*.*")} == {"step.py", "step.state"}


def test_c(project, robot, expected, tmp_path):
    printed = run_driver(project, tmp_path, "drive.c", robot, project / "robot/step_out")
    assert printed == expected["table"][1][-1, -1]


@pytest.mark.parametrize("target", ["tilec::cpu", "tilec::cuda()"])
def test_cpp(project, robot, expected, tmp_path, target):
    library, folder = robot, project / "robot/step_out"
    if "cuda" in target:
        folder = tmp_path / "out"
        options = ["--name=robot", "--target=cuda", "--arch=75", "-o", folder]
        assert harness.run_tilec(project / "robot/step.py", *options).returncode == 0
        library = devices.on_twin(folder)
    printed = run_driver(project, tmp_path, "drive.cpp", library, folder, f"-DTARGET={target}")
    wanted = np.concatenate([expected[name][4].ravel() for name in ("x", "table")])
    np.testing.assert_allclose(printed, wanted, rtol=1e-6)


def test_build_depends_on_the_state_and_checks_it(project, tmp_path):
    shutil.copytree(project, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*_out"))
    state = tmp_path / "robot/step.state"
    command = ["robot/step.py", "-o", "out", "--target=cpu", "--depfile", "out/step.d"]
    assert harness.run_tilec(*command, cwd=tmp_path).returncode == 0
    assert str(state) in (tmp_path / "out/step.d").read_text()
    done = harness.run_tilec(*command, "--warp=1.7", cwd=tmp_path)
    assert done.returncode == 1 and "one library can follow only one" in done.stderr
    state.write_bytes(state.read_bytes()[:-1])
    done = harness.run_tilec(*command, cwd=tmp_path)
    assert done.returncode == 1 and "step.state is cut off" in done.stderr


@pytest.mark.slow
def test_cutile_with_pytorch(record, load):
    if not find_spec("torch") or not find_spec("cuda.tile"):
        pytest.skip("needs PyTorch and cuTile")
    folder = record("tiles.py")
    library = load(folder / "layer/step.py", "--target=cpu")
    state = library.step_state()
    for _ in range(2):
        library.step(state)
    for name, values in np.load(folder / "expected.npz").items():
        np.testing.assert_array_equal(getattr(state, name), values)


@pytest.mark.slow
def test_rarer_types_and_launches(record, load):
    pytest.importorskip("warp")
    folder = record("step.py")
    library = load(folder / "rare/step.py", "--target=cpu")
    state = library.step_state()
    for _ in range(2):
        library.step(state)
    for name, values in np.load(folder / "expected.npz").items():
        used = slice(3 if name in ("keys", "values") else None)  # the rest is the sort's own
        assert getattr(state, name)[used].tobytes() == values[used].tobytes(), name
