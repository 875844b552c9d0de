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


def test_fixed_graphs_follow_the_shapes_of_each_capture(tmp_path):
    (tmp_path / "program.py").write_text("""
import numpy as np
import warp as wp
from tilec.hooks.warp import _built

@wp.struct
class Part:
    is_on: bool
    gain: float

@wp.kernel
def shift(by: wp.array2d[float], no: wp.array[int], parts: wp.array[Part], x: wp.array2d[wp.vec3]):
    world, part = wp.tid()
    if parts[1].is_on:
        x[world, part] += wp.vec3(by[world % by.shape[0], part]) * float(x.shape[0]) * parts[1].gain

on = Part()
on.is_on, on.gain = True, 1.0
parts = wp.array([Part(), on], Part)
for worlds, step in [(32, 1), (5, 2)]:
    whole = wp.zeros((worlds, 3 * step), wp.vec3)
    x, by = whole[:, ::step], wp.array([[1, 2, 3]], float)
    with wp.ScopedCapture() as capture:
        wp.launch(shift, x.shape, [by, None, parts, x])
    for _ in range(2):
        wp.capture_launch(capture.graph)
    assert (x.numpy() == np.c_[[2, 4, 6]] * worlds).all() and whole.numpy().sum() == x.numpy().sum()
    assert any(f"[:{worlds}:{3 * step}, :3:{step}]" in text for _, text, _ in _built)
""")
    command = [sys.executable, "-m", "tilec", "--target=cpu", "--fixed-graphs", "program.py"]
    subprocess.run(command, cwd=tmp_path, env=environment_for_tilec({}), check=True)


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
