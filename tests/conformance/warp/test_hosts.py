"""Tapes, graphs and the rest of Warp's host interface, with tilec as the compiler."""

import pytest
from warp_suite import HERE, run_module


@pytest.mark.parametrize(("module", "count"), [("tapes", 2), ("hosts", 5)])
def test_all_pass(tmp_path, module, count):
    cases = run_module(module, tmp_path / "log.jsonl", {"PYTHONPATH": str(HERE)})
    assert [(case["outcome"], case["reason"]) for case in cases.values()] == [
        ("passed", "")
    ] * count
