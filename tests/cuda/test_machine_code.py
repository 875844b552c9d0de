"""What nvcc makes of the benchmark's kernels. No GPU is needed."""

import re
import subprocess

import pytest
from harness import KERNELS, ROOT, run_tilec

pytestmark = pytest.mark.usefixtures("nvcc")
PRODUCTS = ROOT / "bench/gpu/kernels/products.py"
STREAMING = ROOT / "bench/gpu/kernels/streaming.py"
DECODING = ROOT / "bench/gpu/kernels/decoding.py"
ATTENTION = ROOT / "samples/attention/attention.py"
WIDE_STORE = "st.global.v4.b32"
TMA = "cp.async.bulk.tensor"


def compiled(folder, source, signature, architecture):
    """The PTX of each variant, and what ptxas says of each and of all."""
    options = ["--name=k", "--target=cuda", f"--arch={architecture}", f"--sig=k={signature}"]
    done = run_tilec(source, "-o", folder, *options)
    assert done.returncode == 0, done.stderr
    code = f"-gencode=arch=compute_{architecture},code=sm_{architecture}"
    command = ["nvcc", "-std=c++17", "-Werror=all-warnings", code, "-cubin", "--keep", "-Xptxas=-v"]
    done = subprocess.run([*command, "k_cuda.cu"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    entry = r"\.entry \w+?\dk_([a-z]+)E(.*?)^}"
    ptx = dict(re.findall(entry, (folder / "k_cuda.ptx").read_text(), re.DOTALL | re.MULTILINE))
    frames = dict(re.findall(r"properties for \w+?\dk_([a-z]+)E\w+\s+(.*)", done.stderr))
    return ptx, frames, done.stderr


def assert_in_registers(frames, *variants):
    for variant in variants:
        assert frames[variant] == "0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads"


@pytest.mark.parametrize(
    ("source", "signature", "instructions"),
    [
        (
            PRODUCTS,
            "linear_relu(*[float16[:, :]] * 2, float16[:], float16[:, :], 128, 256, 64)",
            ["m64n256k16.f32.f16.f16", "wgmma.wait_group.sync.aligned 1"],
        ),
        (
            ATTENTION,
            "attend(*[bfloat16[:, :, :]] * 4, float32, CAUSAL=True)",
            ["m64n128k16.f32.bf16.bf16", "ex2.approx.ftz.f32"],
        ),
    ],
    ids=["matmul", "attention"],
)
def test_hopper(tmp_path, source, signature, instructions):
    ptx, frames, report = compiled(tmp_path, source, signature, "90a")
    for instruction in [*instructions, TMA, "setmaxnreg", WIDE_STORE]:
        assert instruction in ptx["hopper"]
    for instruction in ["mma.sync.aligned.m16n8k16", "ldmatrix", "cp.async.cg", WIDE_STORE]:
        assert instruction in ptx["pipelined"]
    assert_in_registers(frames, "hopper")
    assert not re.search(r"C75\d\d", report)  # a wgmma that waits for the one before


@pytest.mark.parametrize(
    "signature",
    [
        "layer_norm(float16[:, :], float16[:], float16[:], float16[:, :], 4096, GATHER=True)",
        "transpose(float32[:, :], float32[:, :], 64, 64, GATHER=False)",
    ],
    ids=["layer_norm", "transpose"],
)
def test_rows_move_16_bytes_at_a_time(tmp_path, signature):
    ptx, frames, _ = compiled(tmp_path, STREAMING, signature, "80")
    accesses = re.findall(r"(?:ld|st)\.global\S*", ptx["aligned"])
    assert WIDE_STORE in accesses
    assert all(".v4." in access for access in accesses)
    assert_in_registers(frames, "aligned", "general")


def test_quantised_weights_go_from_their_stage_to_the_tensor_cores_in_registers(tmp_path):
    arrays = "bfloat16[:, :], uint8[:, :], *[bfloat16[:, :]] * 2"
    ptx, frames, _ = compiled(tmp_path, DECODING, f"quantised({arrays}, 4, 64, True, True)", "90a")
    for instruction in [TMA, "cp.async.mbarrier.arrive", "mma.sync.aligned.m16n8k16"]:
        assert instruction in ptx["hopper"]
    assert "bar.sync 1" not in ptx["hopper"]
    assert_in_registers(frames, "hopper")


def test_a_gather_by_four_indices_keeps_them_in_registers(tmp_path):
    signature = "convolution(float16[:, :, :, :], float16[:, :], float32[:, :])"
    ptx, frames, report = compiled(tmp_path, KERNELS / "pipelines.py", signature, "90a")
    assert "cp.async.cg" in ptx["hopper"] and "wgmma" in ptx["hopper"]
    assert_in_registers(frames, "hopper", "general")
    assert not re.search(r"C75\d\d", report)


def test_a_lone_warpgroup_with_256_columns_compiles(tmp_path):
    ptx, _, _ = compiled(tmp_path, PRODUCTS, "matmul(*[float16[:, :]] * 3, 64, 256, 32)", "90a")
    assert "wgmma" in ptx["hopper"]


def test_turing_needs_no_later_instruction(tmp_path):
    ptx, _, _ = compiled(tmp_path, PRODUCTS, "matmul(*[bfloat16[:, :]] * 3, 32, 32, 16)", "75")
    assert list(ptx) == ["kernel"]
    assert "ldmatrix" in ptx["kernel"]
