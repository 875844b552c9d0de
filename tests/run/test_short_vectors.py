"""A vector of lanes moves all the components of a vec3 at once, and a warp adds them so."""

import itertools

import numpy as np
import pytest
from harness import KERNELS, run_tilec
from numpy.testing import assert_allclose

POINTS = 1500  # more than one lock covers


@pytest.fixture
def lib(build):
    return build("short_vectors.py")


def edges(rng):
    """Runs of neighbours, broken runs, any points, and a last vector of lanes that is not full."""
    runs = np.delete(np.arange(POINTS - 7), np.s_[700::63])
    first = np.concatenate([runs, rng.integers(-9, 40, 101)])
    return np.stack([first, first + 7], 1).astype(np.int32)


def pulled(x, ends):
    spans = x[ends[:, 1]] - x[ends[:, 0]]
    spans /= np.sqrt((spans * spans).sum(1, keepdims=True))
    f = np.zeros_like(x)
    np.add.at(f, ends[:, 0], spans)
    np.subtract.at(f, ends[:, 1], spans)
    return spans, f


@pytest.mark.parametrize(("count", "dtype"), [(2, np.float64), (3, np.float32), (4, np.float32)])
@pytest.mark.parametrize("step", [1, 2])
def test_values(lib, rng, monkeypatch, count, dtype, step):
    x, ends = rng.standard_normal((POINTS * step, count)).astype(dtype)[::step], edges(rng)
    if step == 2:
        monkeypatch.setenv("TILEC_TWIN_CONVERGED", "1")
        ends = ends[len(ends) % 32 :]
    spans, f = (np.zeros((rows * step, count), dtype) for rows in (len(ends), POINTS))
    lib.entries[f"pull{count}"](len(ends), x, ends, spans[::step], f[::step])
    for found, expected in zip((spans, f), pulled(x, ends), strict=True):
        assert_allclose(found[::step], expected, atol=1e-5)
        found[::step] = 0
        assert not found.any()


@pytest.mark.parametrize("order", ["C", "F"])
def test_gradients_of_any_strides(lib, rng, order):
    x, direction, of_f = rng.standard_normal((3, POINTS, 3), np.float32)
    ends = edges(rng)
    of_spans = rng.standard_normal((len(ends), 3), np.float32)
    gradients = [np.array(g, order=order) for g in (0 * x, of_spans, of_f)]
    lib.pull3_backward(len(ends), x, ends, 0 * of_spans, 0 * x, *gradients)
    spans, f = pulled(x + 1e-30j * direction.astype(float), ends)
    slope = ((spans * of_spans).sum() + (f * of_f).sum()).imag * 1e30
    assert_allclose((gradients[0] * direction).sum(dtype=float), slope, atol=1e-3)
    assert not gradients[1].any()


def test_runs_of_indices_that_start_anywhere(lib, rng):
    x, sums = rng.standard_normal((2, 60, 3), np.float32), np.zeros((2, 70, 3), np.float32)
    cuts = itertools.product([1, 3, 7, 15, 16], [-20, -5, 0, 18, 44], [-16, -1, 0, 40])
    pairs = [[*range(a, a + n), *range(b, b + 16 - n)] for n, a, b in cuts]
    places = np.int32([*np.ravel(pairs), *range(5), *range(5), *range(9)])
    own, expected = np.zeros((len(places), 3), np.float32), sums.copy()
    lib.spread(len(places), x, 1, places, sums, own)
    values = x[1, places] / np.linalg.norm(x[1, places], axis=1, keepdims=True)
    assert_allclose(own, values, atol=1e-6)
    values += x[0, places]
    values /= np.linalg.norm(values, axis=1, keepdims=True)
    np.add.at(expected[1], places[places != 20], values[places != 20])
    assert_allclose(sums, expected, atol=1e-4)


def test_columns_that_are_one_element_keep_their_order(lib):
    column = np.linspace(0, 1, 40, dtype=np.float32)
    expected = np.exp(np.exp(column)) + column
    lib.chain(40, np.lib.stride_tricks.as_strided(column, (40, 2), (4, 0)))
    assert_allclose(column, expected, rtol=1e-5)


def test_these_kernels_take_that_path(tmp_path):
    run_tilec(KERNELS / "short_vectors.py", "-o", tmp_path)
    assert "gpu::add_components(" in (tmp_path / "short_vectors_cuda.cu").read_text()
    code = (tmp_path / "short_vectors_cpu.cpp").read_text()
    calls = ("gather_runs", "scatter_components", "add_runs")
    assert all(f"{call}<{n}>" in code for call in calls for n in "234")
    assert all(f"{verb}_components<3>" in code for verb in ("gather", "add"))
    assert "gather_runs<3>(x, those" in code
