"""Keeping an output's gradient changes no input's, however many stores reach an element."""

import numpy as np
import pytest
import tilec
from differences import assert_matches_differences
from harness import LAYOUTS, assert_no_stray_writes, laid_out, run_tilec
from numpy.testing import assert_allclose, assert_array_equal

SIZE = 300
GRIDS = {
    "all_to_one": 700,
    "pairs_agree": 2 * SIZE,
    "stored_twice": SIZE,
    "either_array": 2 * SIZE,
    "raised": SIZE,
    "rescaled": SIZE,
    "tied": 2 * SIZE,
    "tiles": 6,
}


@pytest.fixture
def kept(build):
    return build("gradients_kept.py", "--backward", "--keep-output-grads")


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", GRIDS)
def test_each_element_counts_once(build, kept, rng, name, layout):
    consuming = build("gradients_kept.py", "--backward")
    grid = GRIDS[name]
    arrays, seeds = rng.standard_normal((2, 3 if name == "either_array" else 2, SIZE))
    assert_matches_differences(consuming, name, grid, *arrays)
    kept.entries[name](grid, *arrays)
    expected = seeds.copy()
    consuming.entries[f"{name}_backward"](grid, *arrays, *expected)
    grad_x, *outputs = (laid_out(seed, layout) for seed in seeds)
    kept.entries[f"{name}_backward"](grid, *arrays, grad_x, *outputs)
    assert_allclose(grad_x, expected[0])
    assert_array_equal(outputs, seeds[1:])
    assert_no_stray_writes(grad_x)


@pytest.mark.parametrize("threads", [1, 700])
def test_a_kept_seed_may_be_broadcast_null_and_used_again(kept, threads):
    x, out, grad_x = np.array([2.0, 3.0]), np.zeros(5), np.zeros(2)
    seed = np.lib.stride_tricks.as_strided(np.ones(1), (5,), (0,))
    for gradient in (seed, None, seed):
        kept.all_to_one_backward(threads, x, out, grad_x, gradient)
    assert_array_equal(grad_x, [6, 4])


def test_an_array_that_is_updated_in_place_is_consumed(kept):
    grad_x, seed = np.zeros(4), np.ones(4)
    kept.in_place_backward(4, *np.zeros((2, 4)), grad_x, seed)
    assert_array_equal([grad_x, seed], [[1] * 4, [3] * 4])


def test_so_is_one_that_threads_share_and_read_back(kept):
    gradients = np.array([[0.0] * 4, [1] * 4, [1] * 4])
    kept.pairs_read_back_backward(4, *np.zeros((3, 4)), *gradients)
    assert_array_equal(gradients, [[5, 5, 0, 0], [0, 0, 1, 1], [1] * 4])


def test_a_grid_may_not_repeat_a_thread_that_reads_back(kept):
    arrays, gradients = np.zeros((3, 1)), np.array([[0.0], [1], [1]])
    kept.one_reads_back_backward(1, *arrays, *gradients)
    assert_array_equal(gradients, [[3], [3], [1]])
    with pytest.raises(tilec.LaunchError, match="no axis that the kernel ignores"):
        kept.one_reads_back_backward(2, *arrays, *gradients)


def test_fields_of_structs(kept):
    sample = np.dtype([("tag", "i1"), ("value", "f2"), ("vector", "f4", 2)], align=True)
    seed = np.array([(0, 1, (1, 1))] * 7, sample).view(np.uint8).reshape(7, -1)
    x, grad_x = np.zeros((2, 7), np.float32)
    kept.fields_backward(28, x, np.zeros_like(seed), grad_x, seed)
    assert_array_equal(grad_x, 7)


@pytest.mark.parametrize(
    ("out", "store"),
    [
        ("float32[:]", "out.get_raw_memory().store_offset(0, value)"),
        ("list[float32[:]]", "ct.scatter(out[0], 0, value)"),
    ],
)
def test_what_cannot_be_kept_is_refused(tmp_path, out, store):
    source = tmp_path / "k.py"
    source.write_text(
        f"import cuda.tile as ct\n@ct.kernel\ndef k(x, out):\n value = ct.gather(x, 0)\n {store}\n"
    )
    options = [source, f"--sig=k = k(x=float32[:], out={out})", "--backward", "--emit", "ir"]
    assert run_tilec(*options).returncode == 0
    errors = run_tilec(*options, "--keep-output-grads").stderr
    assert "k.py:5:" in errors
    assert "cannot be kept" in errors
