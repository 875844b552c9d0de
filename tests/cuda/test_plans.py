"""What the CUDA target tells an author about a kernel."""

import json

from harness import KERNELS, run_tilec


def generate(folder, arguments):
    options = ["--target=cuda", "--remarks", "--diagnostics=json", f"--sig=k=matmul({arguments})"]
    done = run_tilec(KERNELS / "products.py", "-o", folder, *options)
    return done.returncode, [json.loads(line) for line in done.stderr.splitlines()]


def test_remarks_name_each_variant_and_its_conditions(tmp_path):
    status, remarks = generate(
        tmp_path, "*[float16[:, :]] * 2, float32[:, :], 128, 256, 64, False, False"
    )
    hopper, pipelined, general = remarks[0]["notes"]
    assert status == 0
    assert "wgmma, 4 stages of tensor copies; needs contiguous, aligned rows in `A`, `B`" in hopper
    assert "mma.sync, 2 stages of cp.async" in pipelined
    assert "needs" not in general


def test_a_remark_says_what_would_restore_wgmma(tmp_path):
    _, remarks = generate(tmp_path, "*[float32[:, :]] * 3, 128, 128, 32, False, False, True")
    assert "mma.sync instead of wgmma" in remarks[1]["message"]
    assert "contiguous along the axis that is summed" in remarks[1]["notes"][0]


def test_too_much_shared_memory_is_an_error_at_the_largest_factor(tmp_path):
    status, (error,) = generate(tmp_path, "*[float32[:, :]] * 3, 64, 128, 512, False, False")
    assert status == 1
    assert "needs 393216 bytes of shared memory" in error["message"]
    assert "ct.load(" in (KERNELS / "products.py").read_text().splitlines()[error["line"] - 1]
    assert [note.split("of shape ")[1] for note in error["notes"]] == [
        "(64, 512) takes 131072 bytes",
        "(512, 128) takes 262144 bytes",
    ]
