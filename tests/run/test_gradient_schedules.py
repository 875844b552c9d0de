"""Gradients that are summed by owners or by persistent blocks, and the deterministic option.

TILEC_TEST_SEEDS=100:130 tries other random programs.
"""

import collections
import json
import os
import re

import numpy as np
import pytest
import schedule_programs as programs
import tilec
from differences import after_forward, assert_matches_differences
from harness import KERNELS, ROOT, laid_out, run_tilec

SEEDS = range(*map(int, os.environ.get("TILEC_TEST_SEEDS", "0:3").split(":")))
PROGRAMS = [
    kind(seed) for kind in (programs.Product, programs.Attention, programs.Norm) for seed in SEEDS
]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("schedules") / "programs.py"
    path.write_text(programs.source(PROGRAMS))
    return path


@pytest.fixture
def build(build, monkeypatch):
    monkeypatch.setenv("TILEC_CXXFLAGS", os.environ.get("TILEC_CXXFLAGS", "-O0"))
    return build


@pytest.fixture
def library(build):
    return build("gradients_scheduled.py", "--backward")


def gradients_of(entry, grid, arrays, seeds, layout="compact"):
    gradients = [laid_out(seed, layout) for seed in seeds]
    entry(grid, *arrays, *gradients)
    return gradients


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.name)
def test_random_program(build, source, rng, program):
    library = build(source, "--backward")
    for grid, arrays in program.launches(rng):
        assert_matches_differences(library, program.name, grid, *arrays)
        left = after_forward(library.entries[program.name], grid, arrays)
        seeds = [rng.standard_normal(array.shape) for array in arrays]
        atomic = gradients_of(library.entries[f"{program.name}_atomic_backward"], grid, left, seeds)
        for suffix, layout in [("", "transposed"), ("_ordered", "padded")]:
            entry = library.entries[f"{program.name}{suffix}_backward"]
            for found, right in zip(
                gradients_of(entry, grid, left, seeds, layout), atomic, strict=True
            ):
                np.testing.assert_allclose(found, right, rtol=1e-10, atol=1e-10)
        count = len(program.inputs)
        start = [seed * np.nan for seed in seeds[:count]] + seeds[count:]
        fresh = gradients_of(library.entries[f"{program.name}_fresh_backward"], grid, left, start)
        for found, right, seed in zip(fresh[:count], atomic, seeds, strict=False):
            np.testing.assert_allclose(found, right - seed, rtol=1e-10, atol=1e-10)
        np.testing.assert_array_equal(fresh[count], seeds[count])


def remarks(source, *options):
    done = run_tilec(source, "--remarks", "--emit", "ir", *options)
    assert done.returncode == 0, done.stderr
    return done.stderr, done.stdout


def test_random_programs_take_their_schedules(tmp_path):
    kinds = [programs.Product, programs.Attention, programs.Norm]
    chosen = [kind(seed) for kind in kinds for seed in range(12)]
    (tmp_path / "k.py").write_text(programs.source(chosen, [""]))
    said, _ = remarks(tmp_path / "k.py", "--backward", "--target", "cuda")
    assert "checkpoints" not in said
    for program in chosen:
        for array in program.shared:
            by = "persistent blocks" if array == "w" else "the blocks that own"
            pattern = (
                f"in `{program.name}_backward_\\w+`, the gradient of `{array}` is summed by {by}"
            )
            assert re.search(pattern, said), pattern


def products_on_cpu(source):
    """For each backward entry, how many products it makes while its buffers have room."""
    done = run_tilec(source, "--backward", "--target", "cpu", "--emit=ir=save-products")
    counts = collections.Counter()
    for name, code in re.findall(r"^kernel (\w+?)_backward(.*?)^}$", done.stdout, re.M | re.S):
        counts[name] += code.count("= matmul") - len(re.findall(r"%kept\S* = alloc", code))
    return counts


def test_attention_takes_five_products_on_the_cpu(tmp_path):
    chosen = [programs.Attention(seed) for seed in range(12)]
    (tmp_path / "k.py").write_text(programs.source(chosen, [""]))
    assert products_on_cpu(tmp_path / "k.py") == {program.name: 5 for program in chosen}
    counts = products_on_cpu(KERNELS / "gradients_scheduled.py")
    assert counts["two_passes"] == counts["by_columns"] == counts["normalised"] == 5


@pytest.mark.parametrize("name", ["two_passes", "by_columns", "normalised"])
@pytest.mark.parametrize("steps", [3, 2100], ids=["kept", "too many to keep"])
def test_attention_written_in_other_ways(library, backend, rng, name, steps):
    if steps > 3 and backend != "cpu":
        pytest.skip("only the CPU keeps products")
    (q, seed), (k, v) = (0.5 * rng.standard_normal((2, n, 16)) for n in (16, 16 * steps))
    shares = np.exp(q @ k.T)
    shares /= shares.sum(1, keepdims=True)
    slopes = shares * (seed @ v.T - (seed * (shares @ v)).sum(1, keepdims=True))
    found = [np.zeros_like(array) for array in (q, k, v)]
    library.entries[f"{name}_backward"](1, q, k, v, seed, *found, seed.copy())
    for gradient, right in zip(found, [slopes @ k, slopes.T @ q, shares.T @ seed], strict=True):
        np.testing.assert_allclose(gradient, right, atol=1e-12)


def test_deterministic_gradients_add_nothing_atomically(source):
    _, code = remarks(source, "--backward")
    kernels = re.findall(r"^kernel \w+_ordered_backward.*?^}$", code, re.M | re.S)
    assert len(kernels) > 2 * len(PROGRAMS)
    for atomic in re.findall(r"= atomic .*", "".join(kernels)):
        assert "atomic=Exchange" in atomic


def test_a_matmuls_gradients_get_its_pipeline(tmp_path):
    signature = "--sig=f = matmul(*[float16[:, :]] * 3, 128, 256, 64).options(backward=True)"
    options = ["--target", "cuda", "--remarks", "-o", tmp_path]
    said = run_tilec(ROOT / "samples/matmul/matmul.py", signature, *options).stderr
    variants = dict(re.findall(r"`(f|f_\w+)` runs the first.*?\n.*\n.*\n.*?note: (.*?);", said))
    assert "hopper" in variants["f"] and "wgmma" in variants["f"] and "TMA" in variants["f"]
    assert variants["f_backward_owners_of_A"] == variants["f_backward_owners_of_B"] == variants["f"]


@pytest.fixture
def factors(rng):
    return [rng.standard_normal(shape) for shape in [(40, 27), (27, 35), (40, 35)]]


@pytest.mark.parametrize("grid", [(3, 3), (3, 3, 2), (2, 1), (4, 5), (0, 3)])
def test_any_grid(library, factors, grid):
    assert_matches_differences(library, "product", grid, *factors)


def test_warp_tiles_have_owners_too(library, factors):
    assert_matches_differences(library, "gemm", (3, 3), *factors)
    assert (
        "`gemm_backward_owners_of_b`"
        in remarks(KERNELS / "gradients_scheduled.py", "--backward")[0]
    )


def test_an_empty_sum(library):
    grad_c = np.ones((40, 35))
    a, b = np.ones((40, 0)), np.ones((0, 35))
    library.product_backward((3, 3), a, b, grad_c.copy(), a.copy(), b.copy(), grad_c)
    assert not grad_c.any()


def test_lists_and_narrow_scalars_reach_the_first_launch(library, rng):
    (x, seed), weights = rng.standard_normal((2, 70, 100)), rng.standard_normal(100)
    grad_x, grad_weights = np.zeros_like(x), np.zeros(100)
    library.listed_backward(70, [x], weights, seed, 0.5, [grad_x], grad_weights, seed.copy())
    np.testing.assert_allclose(grad_x, 0.5 * weights * seed)
    np.testing.assert_allclose(grad_weights, 0.5 * (x * seed).sum(0))


def test_what_no_block_reads_may_hold_anything(library, factors):
    a, b, seed = factors
    a[32:] = b[:, 16:] = np.nan
    grad_a, grad_b = np.ones_like(a), np.ones_like(b)
    library.product_backward((2, 1), a, b, seed * np.nan, grad_a, grad_b, seed.copy())
    np.testing.assert_allclose(grad_a[:32], 1 + seed[:32, :16] @ b[:, :16].T)
    np.testing.assert_allclose(grad_b[:, :16], 1 + a[:32].T @ seed[:32, :16])
    assert (grad_a[32:] == 1).all() and (grad_b[:, 16:] == 1).all()


def test_gradients_may_be_null_kept_or_broadcast(library, factors):
    a, b, seed = factors
    kept, column = seed.copy(), np.zeros((40, 1))
    spread = np.lib.stride_tricks.as_strided(column, a.shape, (8, 0))
    library.kept_backward((3, 3, 2), a, b, seed, spread, None, kept)
    np.testing.assert_allclose(column[:, 0], (seed @ b.T).sum(1))
    np.testing.assert_array_equal(kept, seed)
    for grid in [(3, 3), (3, 3, 2)]:
        grad_b = np.zeros_like(b)
        library.kept_backward(grid, a, b, seed, None, grad_b, laid_out(seed, "transposed"))
        np.testing.assert_allclose(grad_b, a.T @ seed)
    grad_b = np.ones_like(b)
    library.product_backward((3, 3), a, b, seed, None, grad_b, None)
    assert (grad_b == 1).all()


def test_a_wrong_shape_is_refused_before_anything_is_consumed(library, factors):
    seed = np.ones((40, 35))
    with pytest.raises(tilec.LaunchError, match=r"grad_b\.shape == b\.shape"):
        library.product_backward((3, 3), *factors, None, np.zeros((3, 3)), seed)
    assert (seed == 1).all()


def test_a_host_function_gives_the_same_bits(library, rng):
    x, seed = rng.standard_normal((2, 150, 150))
    runs = np.zeros((4, 150, 150))
    for gradient in runs:
        library.squared_backward(x, x @ x, gradient, seed.copy())
    np.testing.assert_allclose(runs[0], seed @ x.T + x.T @ seed, atol=1e-10)
    assert (runs == runs[0]).all()


def test_repeated_indices_are_added_in_order(library, rng):
    rows = rng.integers(-1, 6, 2400, np.int32)
    table, shuffled, out = (rng.standard_normal(shape) for shape in [(5, 4), (2, 3), (2400, 4)])
    assert_matches_differences(library, "pick", 300, table, rows, shuffled, out)
    runs = np.zeros((4, 5, 4))
    for gradient in runs:
        library.pick_backward(300, table, rows, shuffled, out, gradient, None, out.copy())
    assert (runs == runs[0]).all()
    spread = np.lib.stride_tricks.as_strided(np.zeros(4), (5, 4), (0, 8))
    for grid, gradient in [(300, spread), ((300, 2), None)]:
        with pytest.raises(tilec.LaunchError, match="as a deterministic gradient needs"):
            library.pick_backward(grid, table, rows, shuffled, out, gradient, None, out.copy())


@pytest.mark.parametrize("width", [1, 9])
def test_a_running_maximum_of_scalars(library, rng, width):
    assert_matches_differences(
        library, "log_sum", 5, rng.standard_normal((5, width)), np.ones((5, 2))
    )


@pytest.mark.parametrize("width", [1, 9])
def test_a_running_mean(library, rng, width):
    x, weights = rng.standard_normal((2, 6, width))
    assert_matches_differences(library, "running_mean", 6, x, weights, np.ones((6, 2)))


def test_only_the_loop_that_is_no_sum_has_checkpoints():
    said, _ = remarks(KERNELS / "gradients_scheduled.py", "--backward")
    assert re.findall(r"in `(\w+)`, this loop is replayed", said) == ["running_mean_backward"]


def test_the_last_of_equal_maxima_has_the_slope(library):
    x, gradient = np.array([[1.0, 3, 2, 3, 0]]), np.zeros((1, 5))
    library.log_sum_backward(1, x, np.zeros((1, 2)), gradient, np.array([[0.0, 1]]))
    np.testing.assert_allclose(gradient, [[0, 0, 0, 1, 0]], atol=1e-15)


@pytest.mark.parametrize(
    ("term", "changes_units"),
    [
        ("ct.exp(x - higher)", True),
        ("ct.exp(x - top) * fade", True),
        ("ct.exp(2 * (x - higher))", False),
        ("ct.exp(x - top)", False),
        ("ct.exp(x - higher) + 1", False),
        ("ct.exp(x - higher.transpose())", False),
        ("ct.sum(ct.exp(x - higher), 0, keepdims=True)", False),
        ("ct.where(higher > 0, ct.exp(x - higher), 0)", False),
    ],
)
def test_only_sums_in_one_unit_lose_their_checkpoints(tmp_path, term, changes_units):
    (tmp_path / "k.py").write_text(
        "import cuda.tile as ct\n@ct.kernel\ndef k(xs, out):\n"
        " top, total = ct.zeros((4, 1), ct.float32), ct.zeros((4, 4), ct.float32)\n"
        " for i in range(xs.shape[1] // 4):\n"
        "  x = ct.load(xs, (ct.bid(0), i), (4, 4))\n"
        "  higher = ct.maximum(top, ct.max(x, 1, keepdims=True))\n"
        "  fade = ct.exp(top - higher)\n"
        f"  total, top = total * fade + {term}, higher\n"
        " ct.store(out, (ct.bid(0), 0), total)\n"
    )
    said, _ = remarks(tmp_path / "k.py", "--backward")
    assert ("checkpoints" not in said) == changes_units


@pytest.mark.parametrize(
    ("term", "result", "cancels"),
    [
        ("ct.exp(x - top)", "top + ct.log(total)", True),
        ("ct.exp(x - top)", "total", False),
        ("ct.exp(x - top) + 1", "top + ct.log(total)", False),
        ("ct.exp((x - top) * i)", "total / ct.sum(total, 1, keepdims=True)", False),
    ],
)
def test_a_maximum_from_an_earlier_loop_has_no_slope_if_it_cancels(tmp_path, term, result, cancels):
    each = " for i in range(xs.shape[1] // 4):\n  x = ct.load(xs, (ct.bid(0), i), (4, 4))\n"
    (tmp_path / "k.py").write_text(
        "import cuda.tile as ct\n@ct.kernel\ndef k(xs, out):\n"
        " top, total = ct.zeros((4, 1), ct.float32), ct.zeros((4, 4), ct.float32)\n"
        f"{each}  top = ct.maximum(top, ct.max(x, 1, keepdims=True))\n"
        f"{each}  total += {term}\n"
        f" ct.store(out, (ct.bid(0), 0), {result})\n"
    )
    said, _ = remarks(tmp_path / "k.py", "--backward")
    assert ("checkpoints" not in said) == cancels


def test_what_cannot_be_deterministic_names_its_line():
    source = KERNELS / "gradients_unordered.py"
    lines = enumerate(source.read_text().splitlines(), 1)
    marked = {n: line.split("# refused: ")[1] for n, line in lines if "# refused: " in line}
    options = ["--backward", "--deterministic", "--strict", "--emit", "ir", "--diagnostics", "json"]
    done = run_tilec(source, *options)
    errors = [json.loads(line) for line in done.stderr.splitlines()]
    assert sorted(error["line"] for error in errors) == list(marked)
    assert all(marked[error["line"]] in error["message"] for error in errors)
    assert "kernel plain_sum_backward" in done.stdout
    excused = run_tilec(source, "--sig=f = neighbours().options(deterministic=False)", *options)
    assert "kernel f_backward" in excused.stdout
