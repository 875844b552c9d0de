"""What the CUDA target tells an author about a kernel."""

import json

import pytest
from harness import KERNELS, run_tilec

HALVES = "*[float16[:, :]] * 2, float32[:, :]"


def generate(folder, arguments, *more):
    options = ["--target=cuda", "--remarks", "--diagnostics=json", f"--sig=k=matmul({arguments})"]
    done = run_tilec(KERNELS / "products.py", "-o", folder, *options, *more)
    return done.returncode, [json.loads(line) for line in done.stderr.splitlines()]


def test_remarks_name_each_variant_and_its_conditions(tmp_path):
    status, remarks = generate(
        tmp_path, "*[float16[:, :]] * 2, float32[:, :], 128, 256, 64, False, False"
    )
    hopper, pipelined, general = remarks[0]["notes"]
    assert status == 0
    assert "wgmma, 4 stages of TMA; needs contiguous, aligned rows in `A`, `B`" in hopper
    assert "mma.sync, 2 stages of cp.async" in pipelined
    assert "needs" not in general


def test_a_remark_says_what_would_restore_wgmma(tmp_path):
    _, remarks = generate(tmp_path, "*[float32[:, :]] * 3, 128, 128, 32, True, False, True")
    assert "mma.sync instead of wgmma" in remarks[1]["message"]
    assert "contiguous along the axis that is summed" in remarks[1]["notes"][0]


def test_factors_too_large_for_shared_memory_are_split(tmp_path):
    status, remarks = generate(tmp_path, "*[float32[:, :]] * 3, 64, 128, 512, False, False")
    assert status == 0
    assert all("products split along their depth" in note for note in remarks[0]["notes"])


def test_a_factor_of_which_no_row_fits_needs_no_shared_memory(tmp_path):
    status, remarks = generate(tmp_path, "*[float32[:, :]] * 3, 1, 65536, 8, False, False")
    assert status == 0
    assert not any("too large" in note for note in remarks[0]["notes"])


@pytest.mark.parametrize(
    ("architecture", "built", "variants"),
    [
        ("75", "75", ["general"]),
        ("87", "87", ["pipelined", "general"]),
        ("90", "90a", ["hopper", "pipelined", "general"]),
        ("100a", "100a", ["pipelined", "general"]),
        ("130a", "130a", ["pipelined", "general"]),
        ("120f", "120f", ["pipelined", "general"]),
    ],
)
def test_an_architecture_gets_the_variants_that_it_has(tmp_path, architecture, built, variants):
    status, remarks = generate(
        tmp_path, f"{HALVES}, 128, 128, 64, False, False", f"--arch={architecture}"
    )
    assert status == 0
    assert [note.split(":")[0] for note in remarks[0]["notes"]] == variants
    assert json.loads((tmp_path / "products.json").read_text())["architectures"] == [built]


@pytest.mark.parametrize(("architecture", "stages"), [("80", 2), ("87", 3), ("100", 4), ("120", 2)])
def test_pipeline_stages_fit_the_architecture(tmp_path, architecture, stages):
    _, remarks = generate(
        tmp_path, f"{HALVES}, 128, 256, 64, False, False", f"--arch={architecture}"
    )
    assert f"{stages} stages of cp.async" in remarks[0]["notes"][0]


def test_an_architecture_that_lacks_the_shared_memory_gets_a_compact_variant(tmp_path):
    status, (summary,) = generate(tmp_path, f"{HALVES}, 128, 256, 128, False, False")
    *_, general, compact = summary["notes"]
    assert status == 0
    assert general.endswith("too large for sm_75")
    assert compact.startswith("compact:") and "too large" not in compact


def test_the_smallest_architecture_has_a_variant_too(tmp_path):
    status, (summary,) = generate(tmp_path, "*[float32[:, :]] * 3, 1, 32768, 8, False, False")
    assert status == 0
    assert summary["notes"][-1].startswith("compact:") and "too large" not in summary["notes"][-1]


@pytest.mark.parametrize(
    ("kernel", "stages"),
    [
        ("persistent_rows", 12),
        ("persistent_rows.replace_hints(occupancy=8)", 6),
        ("persistent_rows.replace_hints(occupancy=8).replace_hints(num_ctas=2)", 6),
    ],
)
def test_stages_leave_room_for_the_occupancy(tmp_path, kernel, stages):
    signature = f"--sig=k={kernel}(float32[:, :], float32[:, :])"
    options = ["--target=cuda", "--arch=90", "--remarks", signature]
    done = run_tilec(KERNELS / "pipelines.py", "-o", tmp_path, *options)
    assert f"pipelined: 128 threads, {1024 + 4096 * stages} bytes" in done.stderr


@pytest.mark.parametrize(("occupancy", "stages"), [(1, "3 stages"), (2, "1 stage")])
def test_a_lone_warpgroup_makes_room_for_a_second_block(tmp_path, occupancy, stages):
    kernel = f"rescaled.replace_hints(occupancy={occupancy})(*[float16[:, :]] * 3, float32[:, :])"
    options = ["--target=cuda", "--arch=90", "--remarks", f"--sig=k={kernel}"]
    done = run_tilec(KERNELS / "pipelines.py", "-o", tmp_path, *options)
    assert f"products by wgmma, {stages} of TMA" in done.stderr


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("wp.atomic_add(total, 0, x[i])", None),
        ("wp.atomic_add(total, 0, total[i + 1])", "uses this array in another way"),
        ("x[i] = wp.atomic_add(total, 0, 1.0)", "an atomic's result"),
    ],
)
def test_a_remark_says_why_a_total_is_not_kept_in_registers(tmp_path, line, reason):
    (tmp_path / "k.py").write_text(f"""\
import warp as wp
@wp.kernel
def k(x: wp.array[float], total: wp.array[float]):
    i = wp.tid()
    {line}
""")
    said = run_tilec(tmp_path / "k.py", "--target=cuda", "--remarks", "-o", tmp_path / "out").stderr
    assert ("not summed in registers" in said) == (reason is not None)
    assert (reason or "partial sums kept in registers") in said
