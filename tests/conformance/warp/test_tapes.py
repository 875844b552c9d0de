"""`wp.Tape` with tilec as the compiler."""

from pathlib import Path

from warp_suite import run_module


def test_tapes(tmp_path):
    cases = run_module("tapes", tmp_path / "log.jsonl", {"PYTHONPATH": str(Path(__file__).parent)})
    assert [(case["outcome"], case["reason"]) for case in cases.values()] == [("passed", "")] * 2
