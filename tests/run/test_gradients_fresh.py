"""Gradients that a backward entry sets, whatever they held."""

import numpy as np
import pytest
from harness import KERNELS, assert_no_stray_writes, poisoned, run_tilec, softmax


@pytest.fixture
def library(build, monkeypatch):
    monkeypatch.setenv("TILEC_CXXFLAGS", "-O0")
    return build("gradients_fresh.py", "--backward")


@pytest.mark.parametrize("layout", ["compact", "strided", "transposed"])
@pytest.mark.parametrize(
    ("grid", "rows", "width"),
    [(5, 5, 8), (6, 5, 7), (3, 5, 8), (5, 5, 11), ((5, 2), 5, 8), (0, 5, 8)],
)
def test_elements_that_no_block_reaches_become_zero(library, rng, grid, rows, width, layout):
    x, seed = rng.standard_normal((2, rows, width))
    gradient = poisoned(x.shape, x.dtype, layout)
    library.softmax_backward(grid, x, x.copy(), gradient, seed.copy())
    reached = np.s_[: np.ravel(grid)[0], :8]
    expected, y, g = np.zeros_like(x), softmax(x[reached]), seed[reached]
    expected[reached] = y * (g - (g * y).sum(1, keepdims=True))
    np.testing.assert_allclose(gradient, expected, atol=1e-14)
    assert_no_stray_writes(gradient)


@pytest.mark.parametrize("width", [4096, 3000, 1001])
def test_a_row_that_is_not_finite_counts_only_if_its_output_does(library, rng, width):
    x, seed = rng.standard_normal((2, 6, width)).astype(np.float16)
    x[1, ::2] = -np.inf
    y = softmax(x[:2].astype(np.float64))
    x[2], x[3, -1], x[4, 7], x[5, 7] = -np.inf, np.nan, np.inf, np.nan
    seed[2:5] = 0
    gradient = poisoned(x.shape, x.dtype)
    library.wide_backward(6, x, x.copy(), gradient, seed.copy())
    expected = y * (seed[:2] - (seed[:2] * y).sum(1, keepdims=True))
    np.testing.assert_allclose(gradient[:2], expected, rtol=1e-3, atol=1e-7)
    np.testing.assert_array_equal(gradient[2:5], 0)
    assert np.isnan(gradient[5]).all()


@pytest.mark.parametrize("width", [24, 27, 5])
def test_a_loop_over_tiles(library, rng, width):
    x, y, seed = rng.standard_normal((3, 4, width))
    seed[:, width // 8 * 8 :] = 0
    grad_x, grad_y, both = (poisoned(x.shape, x.dtype) for _ in range(3))
    library.chunks_backward(4, x, y, x.copy(), grad_x, grad_y, seed.copy())
    np.testing.assert_allclose(grad_x, seed * np.cos(x) * y)
    np.testing.assert_allclose(grad_y, seed * np.sin(x))
    library.chunks_backward(4, x, y, x.copy(), both, both, seed.copy())
    np.testing.assert_allclose(both, grad_x + grad_y)
    library.chunks_backward(4, x, y, x.copy(), None, grad_y, None)
    assert not grad_y.any()


def test_an_element_that_is_read_again_gets_the_sum(library, rng):
    x, seed = rng.standard_normal((4, 8)), rng.standard_normal((4, 24))
    grad_x, grad_by = poisoned(x.shape, x.dtype), poisoned(1, x.dtype)
    library.again_backward(4, x, seed.copy(), 0.5, grad_x, seed.copy(), grad_by)
    slope = sum(part * np.cos(x / 2 + j) for j, part in enumerate(np.split(seed, 3, 1)))
    np.testing.assert_allclose(grad_x, slope / 2)
    np.testing.assert_allclose(grad_by, (slope * x).sum())


def test_blocks_that_skip_their_tile(library, rng):
    x, seed = rng.standard_normal((2, 4, 8))
    gradient = poisoned(x.shape, x.dtype)
    library.some_backward(4, x, x.copy(), gradient, seed.copy())
    np.testing.assert_allclose(gradient, seed * np.cos(x) * [[1], [0], [1], [0]])


def test_labels_inside_and_outside_a_tile(library, rng):
    labels = np.array([5, 2044, 4, -3, 2053, 2**32 + 9, 700])
    x = rng.standard_normal((7, 2040)).astype(np.float32)
    seed = np.array([1, 2, 3, 4, 5, 6, 0], np.float32)
    gradient = poisoned(x.shape, x.dtype)
    library.entropy_backward(7, x, labels, seed.copy(), gradient, seed.copy())
    expected = seed[:, None] * (softmax(x) - (np.arange(2040) + 5 == labels[:, None]))
    np.testing.assert_allclose(gradient, expected, atol=1e-6)


def test_attention_in_16_bits(library, rng):
    arrays = rng.standard_normal((4, 200, 64)).astype(np.float16)
    q, k, v, seed = arrays.astype(np.float64)
    p = softmax(np.where(np.tri(200, dtype=bool), q @ k.T / 8, -np.inf))
    slope = p * (seed @ v.T - (seed * (p @ v)).sum(1, keepdims=True)) / 8
    gradients = [poisoned(q.shape, np.float16) for _ in "qkv"]
    library.attend_backward(2, *arrays, *gradients, arrays[3].copy())
    for found, expected in zip(gradients, [slope @ k, slope.T @ q, p.T @ seed], strict=True):
        np.testing.assert_allclose(found, expected, atol=8e-3)


def test_a_maximum_that_cancels_has_no_slope():
    signature = "--sig=f = softmax(*[float32[:, :]] * 2).options(backward=True)"
    code = run_tilec(KERNELS / "gradients_fresh.py", signature, "--emit=ir").stdout
    assert code[code.index("kernel f_backward") :].count("= add ") == 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ('fresh_grads=["out"]', "the kernel writes to it"),
        ('fresh_grads=["x"], wrt=["y"]', "unless `wrt` names it"),
        ('fresh_grads=["x"], one_launch=True', "one launch cannot"),
        ('fresh_grads=["z"]', "`fresh_grads` names `z`"),
    ],
)
def test_what_cannot_be_fresh(options, message):
    signature = f"--sig=f = chunks(*[float32[:, :]] * 3).options(backward=True, {options})"
    done = run_tilec(KERNELS / "gradients_fresh.py", signature, "--emit=ir")
    assert done.returncode == 1 and message in done.stderr
