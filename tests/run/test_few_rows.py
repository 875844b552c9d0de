"""The CPU's streamed and narrow products, on small integers that every dtype holds exactly."""

import ml_dtypes
import numpy as np
import pytest
from harness import KERNELS, assert_no_stray_writes, build, cdiv, laid_out, poisoned, run_tilec

BF16 = ml_dtypes.bfloat16
LAYOUTS = ["compact", "transposed", "strided"]
DEPTH = 4096 + 1024 + 288  # trips merge in two sizes, and some are left over


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return build("cpu", tmp_path_factory.mktemp("few_rows"), "few_rows.py")


def packed(weights, form):
    n, k = weights.shape
    if form == "words":
        return (weights.reshape(n, -1, 8) << 4 * np.arange(8)).sum(axis=2).astype(np.int32)
    if form == "pairs":
        return (weights[:, ::2] | weights[:, 1::2] << 4).astype(np.uint8)
    if form == "halves":
        halves = weights.reshape(n, -1, 2, 16)
        return (halves[:, :, 0] | halves[:, :, 1] << 4).reshape(n, k // 2).astype(np.uint8)
    return (weights.T if form == "columns" else weights).astype(np.int8)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("form", "rows", "dtype", "scale_dtype"),
    [
        ("bytes", 2, BF16, BF16),
        ("columns", 3, "f4", "f4"),
        ("words", 1, "f4", "f4"),
        ("pairs", 1, "f2", "f2"),
        ("halves", 8, "f4", "f2"),
    ],
)
def test_quantized_weights(library, rng, layout, form, rows, dtype, scale_dtype):
    n, k = 40, DEPTH
    x, weights = rng.integers(-4, 5, (rows, k)), rng.integers(0, 16, (n, k))
    scales = rng.integers(-8, 9, (n, k // 32))
    out = poisoned((rows, n), np.float32)
    stored = laid_out(packed(weights, form), layout)
    library.entries[form](cdiv(n, 16), x.astype(dtype), stored, scales.astype(scale_dtype), out)
    np.testing.assert_array_equal(out, x @ ((weights - 8) * scales.repeat(32, axis=1)).T)
    assert_no_stray_writes(out)


def test_a_scale_for_each_step(library, rng):
    x, steps = rng.integers(-4, 5, (DEPTH, 1)), rng.integers(0, 16, (32, DEPTH))
    scales = rng.integers(-8, 9, (32, cdiv(DEPTH, 128)))
    out = poisoned((32, 1), "f4")
    library.by_steps(2, x.astype("f4"), packed(steps, "words"), scales.astype("f4"), out)
    weights = np.where(steps < 8, steps, 3 - steps) * scales.repeat(128, axis=1)[:, :DEPTH]
    np.testing.assert_array_equal(out, weights @ x)


def test_trips_merge_where_weights_run_along_the_depth():
    done = run_tilec(KERNELS / "few_rows.py", "--target=cpu", "--emit=ir=merge-few-row-trips")
    loops = {
        text.partition("(")[0]: text.count(" matmul ") for text in done.stdout.split("kernel ")
    }
    wanted = dict.fromkeys(["bytes", "words", "pairs", "by_steps", "integer_pairs"], 3)
    assert loops.items() >= (wanted | {"halves": 2, "row": 1}).items()


@pytest.mark.parametrize(("form", "rows", "dtype"), [("pairs", 2, "i1"), ("halves", 1, "u1")])
def test_unpacked_bytes(library, rng, form, rows, dtype):
    x, weights = rng.integers(0, 256, (rows, DEPTH)).astype(dtype), rng.integers(0, 16, (40, DEPTH))
    out = poisoned((rows, 40), "i4")
    library.entries[f"integer_{form}"](3, x, packed(weights, form), out)
    np.testing.assert_array_equal(out, x @ (weights - 8).T)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("name", "dtypes"),
    [
        ("row", (BF16, "i1", "f4")),
        ("two_columns", ("f4",) * 3),
        ("integers", ("i1", "u1", "i4")),
        ("bfloat16_rows", (BF16, BF16, "f4")),
    ],
)
def test_stored_factors(library, rng, layout, name, dtypes):
    a = rng.integers(-128, 128, (19, 100)).astype(dtypes[0])
    b = rng.integers(-128, 128, (100, 37)).astype(dtypes[1])
    c = poisoned((19, 37), dtypes[2])
    entry = library.entries[name]
    grid = (cdiv(19, entry.constants["TM"]), cdiv(37, entry.constants["TN"]))
    entry(grid, laid_out(a, layout), laid_out(b, layout), c)
    np.testing.assert_array_equal(c, a.astype("f8") @ b.astype("f8"))


@pytest.mark.parametrize("layout", ["compact", "padded", "transposed"])
@pytest.mark.parametrize("name", ["short_rows", "zero_points"])
def test_rows_shorter_than_a_register(library, rng, name, layout):
    x, weights = rng.integers(-128, 128, (2, 32)), rng.integers(0, 16, (32, 32))
    out = poisoned((2, 32), "i4")
    library.entries[name](1, x.astype("i1"), laid_out(packed(weights, "halves"), layout), out)
    zero = 8 if name == "short_rows" else weights[:, :1]
    np.testing.assert_array_equal(out, 1 + x @ (weights - zero).T)


def test_batches(library, rng):
    a, b = (rng.integers(-9, 9, shape).astype("f4") for shape in [(2, 4, 16), (2, 16, 32)])
    c = poisoned((2, 4, 32), "f4")
    library.batched(1, a, b, c)
    np.testing.assert_array_equal(c, 1 + a @ b + a @ (b * np.arange(16)[:, None]))


@pytest.mark.parametrize("trips", [0, 3, 70])
def test_a_sum_is_complete_wherever_it_is_read(library, rng, trips):
    a, b = rng.integers(-128, 128, (trips, 16, 16)), rng.integers(0, 256, (trips, 16, 16))
    out = poisoned((16 * trips + 16, 16), "i4")
    rows = a.transpose(1, 0, 2).reshape(16, 16 * trips)
    library.running(1, rows.astype("i1"), b.reshape(-1, 16).astype("u1"), out)
    np.testing.assert_array_equal(out[:16], 1 + (b @ a).sum(axis=0))
    np.testing.assert_array_equal(out[16:], (a @ b).cumsum(axis=0).reshape(-1, 16))


def test_unpacked_weights_never_reach_memory(tmp_path):
    remarks = run_tilec(KERNELS / "few_rows.py", "-o", tmp_path, "--target", "cpu", "--remarks")
    for name in ["bytes", "columns", "words", "pairs", "halves", "by_steps", "integer_pairs"]:
        assert f"`{name}`, this product streams its large factor, and computes" in remarks.stderr
        assert f"`{name}`, this product writes" not in remarks.stderr
    for name in ["row", "two_columns"]:
        assert f"`{name}`, this product streams its large factor from where it lies, sev" in (
            remarks.stderr
        )
    code = (tmp_path / "few_rows_cpu.cpp").read_text()
    for name in ["pairs", "halves", "by_steps"]:
        assert "of_nibble" in code.partition(f"struct {name}_arguments")[2].partition("struct ")[0]
    assert "auto* weights" not in code[: code.index("integer_halves")]
