"""The backward entries of cuTile kernels."""

import re

import numpy as np
import pytest
import tilec
from differences import assert_matches_differences
from harness import KERNELS, LAYOUTS, ROOT, assert_no_stray_writes, cdiv, laid_out, run_tilec


@pytest.fixture
def library(build):
    return build("gradients_cutile.py", "--backward")


@pytest.fixture
def matrices(rng):
    return [rng.standard_normal((11, 7)) for _ in range(3)]


@pytest.mark.parametrize(
    "name",
    [
        *["arithmetic", "extremes", "powers", "angles", "unused_singularities", "reductions"],
        *["scans", "shapes", "products", "branches", "in_place", "chosen"],
    ],
)
def test_operations(library, matrices, name):
    assert_matches_differences(library, name, 3, *matrices)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_gradients_may_have_any_strides(library, matrices, layout):
    assert_matches_differences(library, "arithmetic", 3, *matrices, layout=layout)


@pytest.mark.parametrize(
    "bounds", [(0, 0, 1), (0, 1, 1), (5, 2, 1), (0, 32, 1), (3, 100, 3), (0, 1100, 1)]
)
def test_loops_of_any_length(library, matrices, bounds):
    assert_matches_differences(library, "recurrence", 3, *matrices, *bounds)


@pytest.mark.parametrize("trips", [0, 2, 45])
def test_nested_loops(library, matrices, trips):
    assert_matches_differences(library, "nested", 3, *matrices, trips)


def test_a_loop_may_read_the_rows_that_it_wrote(library, rng):
    assert_matches_differences(library, "history", 2, *rng.standard_normal((2, 6, 13)))


def test_gather_scatter_and_atomics(library, rng):
    order = rng.integers(0, 24, 21, np.int32)
    x, out, totals = (rng.standard_normal(size) for size in (20, 21, 3))
    assert_matches_differences(library, "shuffle", 3, x, order, out, totals)


def test_atomics_are_left_out_only_where_blocks_read_apart(build, rng):
    done = run_tilec(KERNELS / "gradients_apart.py", "--backward", "--emit", "ir")
    entries = dict(re.findall(r"^kernel (\w+)_backward(.*?)^}$", done.stdout, re.M | re.S))
    assert len(entries) == 9
    library = build("gradients_apart.py", "--backward")
    for name, code in entries.items():
        assert bool(re.search(r"(store|scatter) %grad_x", code)) == name.startswith("apart_"), name
        assert_matches_differences(library, name, 3, rng.standard_normal((3, 48)), np.zeros(8))


def test_a_signature_may_decline_the_gradient():
    signature = "f = in_place(*[float32[:, :]] * 3).options(backward=False)"
    done = run_tilec(KERNELS / "gradients_cutile.py", "--sig", signature, "--backward", "--emit=ir")
    assert re.findall(r"^kernel (\w+)", done.stdout, re.M) == ["f"]


def test_lists(library, matrices):
    gradients = [np.zeros((11, 7)) for _ in matrices]
    out = np.zeros((11, 7))
    library.listed(3, matrices, out)
    library.listed_backward(3, matrices, out, gradients, np.ones((11, 7)))
    for matrix, gradient in zip(matrices, gradients, strict=True):
        np.testing.assert_allclose(gradient, out / matrix)


def test_wrt_chooses_inputs_and_reaches_scalars(library, matrices):
    x, y, out = matrices
    names = [p["name"] for p in library.scaled_backward.description["parameters"]]
    assert names == ["x", "y", "out", "s", "grad_y", "grad_out", "grad_s"]
    grad_y, grad_s = np.zeros_like(y), np.ones(1)
    library.scaled_backward(3, x, y, out, 3.0, grad_y, np.ones_like(out), grad_s)
    np.testing.assert_allclose(grad_y, 9 * x)
    np.testing.assert_allclose(grad_s, 1 + 6 * (x * y).sum())


def test_null_gradients_count_as_zero(library, matrices):
    x, y, out = matrices
    grad_y, grad_out = laid_out(np.zeros_like(y)), np.ones_like(out)
    library.scaled_backward(3, x, y, out, 1.0, grad_y, None, None)
    assert not grad_y.any()
    library.scaled_backward(3, x, y, out, 1.0, grad_y, grad_out, None)
    np.testing.assert_allclose(grad_y, x)
    assert not grad_out.any()
    assert_no_stray_writes(grad_y)


def test_blocks_that_repeat_a_store_count_once(library, matrices):
    x, y, out = matrices
    grad_y = np.zeros_like(y)
    library.scaled_backward((3, 50), x, y, out, 1.0, grad_y, np.ones_like(out), None)
    np.testing.assert_allclose(grad_y, x)


def test_a_gradient_must_fit_its_array(library, matrices):
    with pytest.raises(tilec.LaunchError, match=r"grad_y\.shape == y\.shape"):
        library.scaled_backward(3, *matrices, 1.0, np.zeros((7, 11)), None, None)
    repeated = np.lib.stride_tricks.as_strided(np.ones(1), (11, 7), (0, 0))
    with pytest.raises(tilec.LaunchError, match="each element of grad_out has its own memory"):
        library.scaled_backward(3, *matrices, 1.0, None, repeated, None)


def test_raw_memory_needs_a_gradient_with_the_same_strides(library):
    x, grad_x = np.zeros((2, 4, 6))
    library.diagonal_backward(1, x, np.zeros(4), grad_x, np.ones(4))
    np.testing.assert_array_equal(grad_x, np.eye(4, 6))
    with pytest.raises(
        tilec.LaunchError, match="grad_x, whose raw memory is used, has the strides"
    ):
        library.diagonal_backward(1, x, np.zeros(4), np.zeros((6, 4)).T, np.ones(4))


def test_output_gradients_can_be_kept(build, rng):
    sample = ROOT / "samples/vector_add/vector_add.py"
    x, y, out, seed = rng.standard_normal((4, 1500), np.float32)
    grad_x, grad_out = np.zeros_like(x), seed.copy()
    library = build(sample, "--backward", "--keep-output-grads")
    library.add_backward(2, x, y, out, grad_x, None, grad_out)
    np.testing.assert_array_equal(grad_x, seed)
    np.testing.assert_array_equal(grad_out, seed)


def assert_matches_torch(library, name, grid, inputs, scalars, reference, tolerance):
    torch = pytest.importorskip("torch")
    tensors = [torch.tensor(array, dtype=torch.float64, requires_grad=True) for array in inputs]
    expected = reference(torch, *tensors)
    seed = np.random.default_rng(0).standard_normal(expected.shape).astype(inputs[0].dtype)
    expected.backward(torch.tensor(seed, dtype=torch.float64))
    out, gradients = np.zeros_like(seed), [np.zeros_like(array) for array in inputs]
    library.entries[name](grid, *inputs, out, *scalars)
    library.entries[f"{name}_backward"](grid, *inputs, out, *scalars, *gradients, seed)
    for gradient, tensor in zip(gradients, tensors, strict=True):
        right = tensor.grad.numpy()
        np.testing.assert_allclose(gradient, right, atol=tolerance * np.abs(right).max())


def sample(build, name):
    return build(ROOT / "samples" / name / f"{name}.py", "--backward")


def test_softmax(build, rng):
    x = rng.standard_normal((3, 1001), np.float32)
    library = sample(build, "softmax")
    assert_matches_torch(library, "rows", 3, [x], [], lambda torch, x: x.softmax(1), 1e-5)


def test_layer_norm(library, rng):
    def reference(torch, x, w, b):
        return torch.nn.functional.layer_norm(x, (150,), w, b)

    inputs = [rng.standard_normal(shape, np.float32) for shape in [(9, 150), 150, 150]]
    assert_matches_torch(library, "layer_norm", 9, inputs, [], reference, 1e-5)


@pytest.mark.parametrize(
    ("name", "dtype", "tolerance"), [("f16", np.float16, 2e-3), ("f32", np.float32, 1e-5)]
)
def test_matmul(build, rng, name, dtype, tolerance):
    library = sample(build, "matmul")
    sizes = library.entries[name].constants
    grid = (cdiv(130, sizes["TM"]), cdiv(259, sizes["TN"]))
    inputs = [rng.standard_normal(shape).astype(dtype) for shape in [(130, 70), (70, 259)]]
    assert_matches_torch(library, name, grid, inputs, [], lambda torch, a, b: a @ b, tolerance)


@pytest.mark.parametrize("name", ["full", "causal"])
def test_attention(build, rng, name):
    def reference(torch, q, k, v):
        attend = torch.nn.functional.scaled_dot_product_attention
        return attend(q, k, v, is_causal=name == "causal", scale=0.1)

    inputs = list(rng.standard_normal((3, 1, 300, 128)).astype(np.float16))
    library = sample(build, "attention")
    grid = (cdiv(300, library.entries[name].constants["TM"]), 1)
    assert_matches_torch(library, name, grid, inputs, [0.1], reference, 3e-3)


@pytest.mark.parametrize(
    ("lines", "remarks"),
    [
        ("a = ct.load(x, ct.bid(0), 8)", []),
        ("a = ct.load(x, 0, 8)", ["`x` takes atomics", "every block uses the same elements"]),
        ("a = ct.load(x, ct.bid(0) // 2, 8)", ["`x` takes atomics", "the indices do not show"]),
        ("a = ct.gather(x, ct.load(at, 0, 8))", ["`x` takes atomics", "read from memory"]),
        (
            "a = ct.load(x, ct.bid(0), 8)\n for _ in range(at.shape[0]): a = a * a",
            ["k.py:5:", "replayed from checkpoints"],
        ),
    ],
)
def test_remarks_name_atomics_and_checkpoints(tmp_path, lines, remarks):
    (tmp_path / "k.py").write_text(
        "import cuda.tile as ct\n@ct.kernel\ndef k(x, at, y):\n"
        f" {lines}\n ct.store(y, ct.bid(0), a)\n"
    )
    signature = "--sig=k = k(float32[:], int32[:], float32[:])"
    said = run_tilec("k.py", signature, "--backward", "--remarks", "--emit=ir", cwd=tmp_path).stderr
    assert said.count("remark:") == bool(remarks)
    assert all(words in said for words in remarks), said
