"""Warp's own tests, with each kernel built from its name alone: tilec reads the module itself."""

import pytest
from warp_suite import module_of, read_expected_failures, run_module

# Files that keep their kernels at the top level, with how many tests launch no other kernel.
COUNTS = {"lvalue": 14, "tuple": 8, "unpack": 11}


@pytest.mark.parametrize("name", COUNTS)
def test_file(tmp_path, name):
    cases = run_module(module_of(name), tmp_path / "log.jsonl", {"TILEC_BY_NAME": "1"})
    expected = read_expected_failures()
    cases = {test: case for test, case in cases.items() if f"{name}::{test}" not in expected}
    assert {
        test: case["reason"] for test, case in cases.items() if case["outcome"] == "failed"
    } == {}
    passed = [case for case in cases.values() if case["outcome"] == "passed" and case["launches"]]
    assert len(passed) >= COUNTS[name]
