"""Tapes, graphs and the rest of Warp's host interface, with tilec as the compiler."""

import subprocess
import sys

import pytest
from warp_suite import HERE, environment_for_tilec, run_module


@pytest.mark.parametrize(("module", "count"), [("tapes", 3), ("hosts", 7)])
def test_all_pass(tmp_path, module, count):
    cases = run_module(module, tmp_path / "log.jsonl", {"PYTHONPATH": str(HERE)})
    assert [(case["outcome"], case["reason"]) for case in cases.values()] == [
        ("passed", "")
    ] * count


@pytest.mark.slow
def test_a_program_with_pytorchs_stream_and_optimiser(tmp_path):
    pytest.importorskip("torch")
    (tmp_path / "program.py").write_text("""
import torch
import warp as wp
from hosts import double_and_add

x = torch.ones(2, requires_grad=True)
x.grad = torch.ones(2)
with wp.ScopedStream(wp.stream_from_torch(x.device)):
    wp.launch(double_and_add, 2, [wp.from_torch(x.grad), 1.0])
torch.optim.Adam([x], lr=3).step()
assert x.grad.tolist() == [3, 3] and x.round().tolist() == [-2, -2]
""")
    command = [sys.executable, "-m", "tilec", "--target=cpu", tmp_path / "program.py"]
    subprocess.run(command, env=environment_for_tilec({"PYTHONPATH": str(HERE)}), check=True)
