"""What Warp 1.20 changed or added, by its own tests, with tilec as their compiler."""

import pytest
from warp_suite import fetched, module_of, run_module

PICKED = {
    "arithmetic": "floordiv_negative",
    "bit_count": "",
    "fem.fem_field": "default_at_node_sample_cpu",
    "math": "half_norm",
    "mat": "svd_2D_(sigma_sum|polar)_grad_float64",
    "texture": "grad_(2d|lod)_cpu",
    "tile_lu": "test_lu_native_cpu$",
    "tile_matmul": "beta_zero",
}


@pytest.mark.parametrize("name", PICKED)
def test_file(pytestconfig, tmp_path, name):
    settings = {"PYTHONPATH": str(fetched(pytestconfig, "1.20.1")), "TILEC_TESTS": PICKED[name]}
    cases = run_module(module_of(name), tmp_path / "log.jsonl", settings)
    assert {
        test: case["reason"] for test, case in cases.items() if case["outcome"] == "failed"
    } == {}
    assert any(case["launches"] for case in cases.values())


def test_a_tape_keeps_the_lanes_on_the_cpu(pytestconfig, tmp_path):
    settings = {"PYTHONPATH": str(fetched(pytestconfig, "1.20.1"))}
    [case] = run_module("lanes.Lanes", tmp_path / "log.jsonl", settings).values()
    assert case["outcome"] == "passed", case["reason"]
