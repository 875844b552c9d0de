"""With no signature, the file's own launches say what to build."""

import json
import textwrap

import pytest
from harness import run_tilec

SCALE = """
import cuda.tile as ct
import torch

@ct.kernel
def scale(x, out, n, TILE: ct.Constant[int]):
    at = ct.bid(0) * TILE + ct.arange(TILE, dtype=ct.int32)
    ct.scatter(out, at, ct.where(at < n, ct.gather(x, at) * 2, 0))

def doubled(x, tile=32):
    out = torch.zeros(x.shape, dtype=x.dtype, device=x.device)
    ct.launch(0, (ct.cdiv(x.numel(), tile),), scale, (x, out, x.numel(), tile))
    return out
"""
SUMS = """
import warp as wp
from typing import Any

@wp.kernel
def sums(x: wp.array[float], out: wp.array[float]):
    out[wp.tid()] = wp.tile_sum(wp.tile(x[wp.tid()]))[0]
"""
SQUARE = """
import warp as wp
from typing import Any

@wp.kernel
def square(x: wp.array[Any], factor: Any):
    x[wp.tid()] *= x[wp.tid()] * factor
"""


@pytest.fixture
def run(tmp_path):
    def write_and_run(start, text, *options):
        (tmp_path / "kernels.py").write_text(start + textwrap.dedent(text))
        return run_tilec("kernels.py", *(options or ["-o", "out", "--target=cpu"]), cwd=tmp_path)

    return write_and_run


@pytest.fixture
def entries(run, tmp_path):
    def built(start, text):
        done = run(start, text)
        assert done.returncode == 0, done.stderr
        return json.loads((tmp_path / "out/kernels.json").read_text())["entries"]

    return built


LAUNCHES = {
    "main": """
        def main():
            doubled(torch.randn(1000, dtype=torch.float16, device="cuda"), 2**6)

        if __name__ == "__main__":
            main()
    """,
    "cupy": """
        import cupy as cp
        x = cp.random.rand(8).astype(cp.float16)
        ct.launch(cp.cuda.get_current_stream(), (1,), scale, (x, cp.empty_like(x), x.size, 64))
    """,
    "argparse": """
        import argparse
        parser = argparse.ArgumentParser()
        parser.add_argument("--tile-size", type=int, default=64)
        doubled(torch.ones(5).half(), parser.parse_args().tile_size)
    """,
    "parametrize": """
        import pytest
        @pytest.mark.parametrize("n", [10, 2000])
        @pytest.mark.parametrize("dtype, tile", [(torch.float16, 64)])
        def test_it(n, dtype, tile):
            doubled(torch.ones(n, dtype=dtype), tile)
    """,
    "harness": """
        from elsewhere import check
        check(doubled, {"x": torch.ones(5).half(), "tile": 64})
    """,
    "triton": """
        import triton
        @triton.testing.perf_report(triton.testing.Benchmark(["n"], [8, 9], "who", ["ct-64"]))
        def measure(n, who):
            x = torch.ones(n).half()
            triton.testing.do_bench(lambda: doubled(x, int(who.split("-")[1])))
    """,
    "interface": """
        import numpy as np
        from cuda.bindings import driver
        class Buffer:
            def __init__(self, host):
                address = int(driver.cuMemAlloc(host.nbytes)[1])
                self.__cuda_array_interface__ = {
                    "shape": host.shape, "typestr": host.dtype.str, "data": (address, False)}
        x = Buffer(np.zeros(8, np.float16))
        ct.launch(0, (1,), scale, (x, x, 8, 64))
    """,
}


@pytest.mark.parametrize("form", LAUNCHES)
def test_a_launch_gives_types_and_constants(entries, form):
    (entry,) = entries(SCALE, LAUNCHES[form])
    found = [(p["dtype"], p.get("rank")) for p in entry["parameters"]]
    assert found == [("float16", 1), ("float16", 1), ("int32", None)]
    assert (entry["name"], entry["constants"]) == ("scale", {"TILE": 64})


def test_each_distinct_launch_is_built_once_and_named_in_a_note(run, entries):
    text = """
        def test_doubled():
            for dtype in (torch.float32, torch.int64, torch.float32):
                doubled(torch.ones(100, dtype=dtype, device="cuda"))
    """
    built = [(entry["name"], entry["parameters"][0]["dtype"]) for entry in entries(SCALE, text)]
    assert built == [("scale", "float32"), ("scale_2", "int64")]
    assert run(SCALE, text).stderr.count("kernels.py:12:") == 2


def test_a_kernel_that_builds_without_its_launch_keeps_its_name_and_types(entries):
    text = """
        @ct.kernel
        def copy(x, out):
            ct.store(out, 0, ct.load(x, 0, 8))

        ct.launch(0, (1,), copy, (torch.ones(8).half(), torch.ones(8).half()))
    """
    built = {e["name"]: e["parameters"][0]["dtype"] for e in entries(SCALE, text)}
    assert (built["copy"], built["copy_2"]) == ("float32", "float16")


def test_a_constant_that_only_a_run_knows_is_not_guessed(run):
    start = SCALE.replace("tile=32", "tile")
    done = run(start, "import random\ndoubled(torch.ones(4), random.choice([8, 16]))")
    assert done.returncode == 1
    assert "# tilec: scale = scale(" in done.stderr and "TILE=..." in done.stderr


def test_list_shows_host_functions_and_nested_kernels(run):
    text = """
        def main():
            @ct.kernel
            def nested_copy(x, out):
                ct.store(out, 0, ct.load(x, 0, 8))

            doubled(torch.ones(3).half())
    """
    listed = run(SCALE, text, "--list").stdout
    assert "main.nested_copy(" in listed and "doubled = doubled(x=float16[:])" in listed


def test_imports_within_a_package_that_has_no_init_file(tmp_path):
    (tmp_path / "project/ops").mkdir(parents=True)
    (tmp_path / "project/sizes.py").write_text("A = 16\nB = 2\n")
    imports = (
        "from project.sizes import A\nfrom ..sizes import B\ndoubled(torch.ones(4), A * B * 4)"
    )
    (tmp_path / "project/ops/kernels.py").write_text(SCALE + imports)
    done = run_tilec("project/ops/kernels.py", "--list", cwd=tmp_path)
    assert "TILE=128" in done.stdout, done.stderr


def test_an_error_in_require_has_its_line(run):
    done = run('# tilec: s = scale(TILE=4).require("x.shape[5] > 0")', SCALE)
    assert done.returncode == 1 and "kernels.py:1:" in done.stderr and "range" in done.stderr


@pytest.mark.parametrize("outer", ["", "lanes = 64"])
def test_block_dim_comes_from_the_launch(entries, outer):
    text = f"""
        {outer}
        def main(x, out):
            lanes = 32
            wp.launch(sums, dim=256, inputs=[x, out], block_dim=lanes)
    """
    assert [entry["launch"]["block_dim"] for entry in entries(SUMS, text)] == [32]


def test_block_dim_that_the_launch_does_not_show_is_asked_for(run):
    done = run(SUMS, "def main(x, lanes): wp.launch(sums, 256, [x, x], block_dim=lanes)")
    assert done.returncode == 1 and ".options(block_dim=...)" in done.stderr


@pytest.mark.parametrize(
    "text",
    [
        "wp.overload(square, [wp.array[wp.float64], wp.float64])",
        'wp.overload(square, {"x": wp.array[wp.float64], "factor": wp.float64})',
        "@wp.overload\ndef square(x: wp.array[wp.float64], factor: wp.float64): ...",
        "wp.launch(square, 4, [wp.zeros(4, dtype=wp.float64), wp.float64(2)])",
    ],
)
def test_a_generic_kernel_is_built_for_its_overloads_and_launches(entries, text):
    built = [[p["dtype"] for p in entry["parameters"]] for entry in entries(SQUARE, text)]
    assert ["float64", "float64"] in built


def test_a_tiled_kernel_may_leave_its_lane_unused(entries):
    text = """
        @wp.kernel
        def copy(x: wp.array[float], out: wp.array[float]):
            block, lane = wp.tid()
            wp.tile_store(out, wp.tile_load(x, 8, 8 * block), 8 * block)

        wp.launch_tiled(copy, dim=2, inputs=[wp.zeros(16), wp.zeros(16)], block_dim=64)
    """
    assert entries("import warp as wp", text)[-1]["launch"]["least_rank"] == 1
