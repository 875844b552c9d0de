"""The arithmetic and tile tests of Warp 1.7.1, unmodified, with tilec as their compiler."""

import os
from pathlib import Path

import pytest
from warp_suite import fetched, run_module

COUNTS = {
    "test_arithmetic": 63,
    "tile.test_tile": 22,
    "tile.test_tile_load": 16,
    "tile.test_tile_reduce": 11,
    "tile.test_tile_view": 4,
    "tile.test_tile_mathdx": 2,
    "tile.test_tile_mlp": 1,
}
# These assert that `x % y` has slope 0 along y, as Warp has it. The slope is -trunc(x / y).
EXPECT_A_WRONG_SLOPE = [f"test_binary_ops_float{bits}_cpu" for bits in (16, 32, 64)]
WRONG_SLOPE_LINE = 426
# Warp skips these on a machine with no GPU, so cuda_only.py calls them.
CUDA_ONLY = {
    "warp.tests.tile.test_tile_mathdx": ["test_tile_math_fft_vec2f", "test_tile_math_fft_vec2d"],
    "warp.tests.tile.test_tile_mlp": ["test_multi_layer_nn"],
}


@pytest.fixture(scope="module")
def release(pytestconfig):
    return fetched(pytestconfig, "1.7.1")


def assert_all_pass(module, count, release, tmp_path, **environment):
    environment["PYTHONPATH"] = os.pathsep.join([str(release), str(Path(__file__).parent)])
    cases = run_module(module, tmp_path / "log.jsonl", environment)
    for name in CUDA_ONLY.get(module, []):
        assert cases.pop(name)["outcome"] == "skipped"
    failures = {name: case["reason"] for name, case in cases.items() if case["outcome"] != "passed"}
    if module.endswith("test_arithmetic"):
        for name in EXPECT_A_WRONG_SLOPE:
            assert f"line {WRONG_SLOPE_LINE}, in test_binary_ops" in failures.pop(name)
    assert failures == {}
    assert len(cases) == count


@pytest.mark.parametrize("name", COUNTS)
def test_file(release, tmp_path, name):
    if "mlp" in name:
        pytest.importorskip("torch")
    assert_all_pass(f"warp.tests.{name}", COUNTS[name], release, tmp_path)


def test_binary_operations_with_the_true_slope(release, tmp_path):
    assert_all_pass("true_slope.BinaryOperations", 1, release, tmp_path)


def test_fourier_transforms(release, tmp_path):
    assert_all_pass("cuda_only.Fourier", 2, release, tmp_path)


def test_infinities_of_1_1(release, pytestconfig, tmp_path):
    path = fetched(pytestconfig, "1.1.0") / "warp/tests/test_arithmetic.py"
    assert_all_pass("infinity.Infinity", 1, release, tmp_path, TEST_FILE=str(path))


@pytest.mark.parametrize("lanes", ["32_lanes", pytest.param("1_lane", marks=pytest.mark.slow)])
def test_training(release, tmp_path, lanes):
    pytest.importorskip("torch")
    settings = {"TILEC_CXXFLAGS": "-O2", "TILEC_TESTS": lanes}
    assert_all_pass("cuda_only.Training", 1, release, tmp_path, **settings)
