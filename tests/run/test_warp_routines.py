"""Warp's tile functions that are routines of the runtime."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

F32, F64 = np.float32, np.float64


@pytest.fixture
def lib(build):
    return build("warp_routines.py")


def positive_definite(rng, n):
    root = rng.standard_normal((n, n))
    return root @ root.T / n + np.eye(n)


@pytest.mark.parametrize(("n", "dtype", "upper"), [(27, F32, 0), (70, F32, 1), (33, F64, 0)])
def test_cholesky_reads_one_triangle(lib, rng, n, dtype, upper):
    a, b = positive_definite(rng, n).astype(dtype), rng.standard_normal(n).astype(dtype)
    out, turned = np.full((n + 1, n), np.nan, dtype), np.transpose if upper else np.asarray
    lib.entries[f"factor{n}"](1, turned(np.where(np.tri(n), a, np.nan)), b, out)
    rounding = np.finfo(dtype).eps
    assert_allclose(turned(out[:n]), np.linalg.cholesky(a.astype(F64)), 0, 4 * rounding)
    assert_array_equal(np.triu(turned(out[:n]), 1), 0)
    assert_allclose(out[n], np.linalg.solve(a.astype(F64), b), 0, 16 * rounding)


def test_solves_for_many_columns(lib, rng):
    a, b = positive_definite(rng, 41).astype(F32), rng.standard_normal((41, 23), F32)
    a, out = a + np.triu(a, 1), np.zeros((2, 41, 23), F32)
    lib.solve41(1, a, b, out)
    expected = [np.linalg.solve(part(a).astype(F64), b) for part in (np.tril, np.triu)]
    assert_allclose(out, expected, 0, 2e-6)


@pytest.mark.parametrize(
    ("rows", "length", "dtype"), [(1, 1024, F32), (3, 128, F64), (2, 714, F32)]
)
def test_fourier_transforms_lose_little(lib, rng, rows, length, dtype):
    x = rng.standard_normal((rows, length, 2)).astype(dtype)
    expected = np.fft.fft(x @ [1, 1j])
    lib.entries[f"fourier{length}"](1, x)
    error = np.linalg.norm(x @ [1, 1j] - expected) / np.linalg.norm(expected)
    assert error < 2.5 * np.finfo(dtype).eps


@pytest.mark.parametrize(
    ("count", "dtype", "rare"),
    [
        (1000, F32, [np.nan, -np.nan, np.inf, -np.inf, -0.0, 1e-45, -0.0, np.nan]),
        (100, np.int64, [2**63 - 1, -(2**63), 2**32, -(2**32), 2**63 - 1]),
        (5, np.int8, [127, -128]),
    ],
)
def test_sort_orders_every_key(lib, rng, count, dtype, rare):
    keys = rng.integers(-40, 40, count).astype(dtype)
    keys[rng.choice(count, len(rare), replace=False)] = rare
    found, places = keys.copy(), np.zeros(count, np.int32)
    lib.entries[f"sort{count}"](1, found, places)
    assert_array_equal(places, np.argsort(keys, kind="stable"))
    assert found.tobytes() == keys[places].tobytes()


def test_rows_that_pad_a_matrix_spoil_no_gradient(lib, rng):
    a, (b, seed), x = positive_definite(rng, 4), rng.standard_normal((2, 4)), np.zeros(4)
    grad_a, grad_b, step = np.zeros((4, 4)), np.zeros(4), 1e-6
    lib.padded(1, a, b, x)
    lib.padded_backward(1, a, b, x, grad_a, grad_b, seed.copy())

    def loss(a):
        return seed @ np.linalg.solve(np.linalg.cholesky(a), b)

    nudges = step * np.eye(16).reshape(16, 4, 4)
    slopes = [(loss(a + nudge) - loss(a - nudge)) / (2 * step) for nudge in nudges]
    assert_allclose(x, np.linalg.solve(np.linalg.cholesky(a), b))
    assert_allclose(grad_a.ravel(), slopes, atol=1e-8)
    assert_allclose(grad_b, np.linalg.solve(np.linalg.cholesky(a).T, seed))
