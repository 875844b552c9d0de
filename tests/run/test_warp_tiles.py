"""Warp's tiles, and the lanes of their blocks."""

import numpy as np
import pytest
from harness import assert_no_stray_writes, cdiv, laid_out, poisoned
from numpy.testing import assert_allclose, assert_array_equal

F32, I32 = np.float32, np.int32


@pytest.fixture
def lib(build):
    return build("warp_tiles.py")


@pytest.mark.parametrize(
    ("entry", "dtypes"), [("gemm32", "fff"), ("gemm_mixed", "efd")], ids=["float32", "mixed"]
)
@pytest.mark.parametrize("layout", ["compact", "transposed"])
def test_gemm(lib, rng, entry, dtypes, layout):
    shapes = [(37, 21), (21, 19), (37, 19)]
    a, b, c = (
        laid_out(rng.standard_normal(shape).astype(dtype), layout)
        for shape, dtype in zip(shapes, dtypes, strict=True)
    )
    getattr(lib, entry)((cdiv(37, 16), cdiv(19, 8)), a, b, c)
    assert_allclose(c, a.astype(float) @ b, atol=1e-5 if c.dtype == F32 else 1e-12)


def test_a_mapped_function_may_branch_and_loop(lib, rng):
    x, out = rng.uniform(0.1, 9, (3, 5, 7)).astype(F32), np.zeros((3, 5, 7, 2), F32)
    lib.mapped(1, x, out)
    count = np.ceil(np.log2(x))
    assert_allclose(out[..., 0], 2 * np.where(x > 1, x / 2**count, np.sqrt(x)), rtol=1e-6)
    assert_array_equal(out[..., 1], 2 * np.where(x > 1, count, -1))


@pytest.mark.parametrize("row", [1, 2])
def test_views_alias_and_names_copy(lib, row):
    x, out = np.arange(24, dtype=F32).reshape(4, 6), np.zeros((5, 4, 6), F32)
    lib.views(1, x, row, out)
    first = 2 * x
    first[row] = 0
    second = first + x
    second[:, 1:] = second[:, :-1].copy()
    second[::2, ::-1] = x[1:3]
    t, copy = (x, second) if row % 2 else (second, x)
    assert_array_equal(out, [first, first.T.reshape(4, 6), second, t * copy[-1], copy[::-1]])


def test_reductions_and_scans(lib, rng):
    x, out = rng.standard_normal((3, 6), F32), np.zeros((5, 18), F32)
    lib.reductions(1, x, out)
    assert_allclose(out[0, :6], x.sum(0), atol=1e-5)
    assert_allclose(out[1, :3], x.prod(1), atol=1e-5)
    assert_allclose(out[2], x.cumsum() - x.ravel(), atol=1e-5)
    assert_array_equal(out[3], np.maximum.accumulate(x.ravel()))
    assert out[4, :3].tolist() == [x.min(), x.argmin(), x.argmax()]


def test_indexed_and_atomic_access(lib):
    x, out = np.arange(24, dtype=F32).reshape(4, 6), np.zeros((3, 4, 6), F32)
    lib.indexed(1, x, I32([2, 9, 0, 2]), out)
    expected = np.zeros_like(out)
    expected[0, [0, 2, 3]] = x[[2, 0, 2]]
    expected[1, [0, 2]] = x[0], 2 * x[2]
    expected[2, 1:, 2:] = expected[0, :3, :4]
    assert_array_equal(out, expected)


# Warp's own CPU back end gets the next four wrong.
X = F32([2, 3, 4, 5])


def test_a_block_has_all_its_lanes(lib):
    out = np.zeros(1, F32)
    lib.block_sum(1, X, out)
    assert out[0] == 14


@pytest.mark.parametrize("x", [X, F32([*X, 7, 6])], ids=["whole", "partial"])
def test_blocks_of_a_plain_launch(lib, x):
    total, out = np.zeros(1, F32), np.zeros((3, len(x)), F32)
    lib.block_totals(len(x), x, total, out)
    assert total[0] == x.sum()
    assert_array_equal(
        out, np.array([[2] * 4 + [6] * 2, [120] * 4 + [42] * 2, [4, 6, 8, 10, 14, 12]])[:, : len(x)]
    )


def test_lanes_write_tiles(lib):
    out = np.zeros((4, 4), F32)
    lib.lane_writes(1, X, out)
    assert out.tolist() == [[2, 3, 4, 5], [3, 4, 5, 2], [3, 1, 0, 0], [5, 4, 2, 0]]


def test_reshape_of_a_transpose(lib):
    out = np.zeros(4, F32)
    lib.transposed_reshape(1, X.reshape(2, 2), out)
    assert out.tolist() == [2, 4, 3, 5]


def test_cholesky_and_solves(lib, rng):
    root, y, out = rng.standard_normal((6, 6)), rng.standard_normal((6, 2)), np.zeros((4, 6, 6))
    a = root @ root.T
    lib.solvers(1, np.where(np.tri(6), a, np.nan), y, out)
    factor = np.linalg.cholesky(a + np.eye(6))
    assert_allclose(out[0], factor, atol=1e-12)
    assert_allclose(out[1:3, :, :2], [np.linalg.solve(m, y) for m in (factor, factor.T)])
    assert_allclose(out[3, 0], np.linalg.solve(a + np.eye(6), y[:, 0]))


@pytest.mark.parametrize("length", [16, 30])
def test_fourier_transforms(lib, rng, length):
    x, out = rng.standard_normal((2, length, 2), F32), np.zeros((2, 2, length, 2), F32)
    getattr(lib, f"fourier{length}")(1, x, out)
    assert_allclose(out[0] @ [1, 1j], np.fft.fft(x @ [1, 1j]), atol=5e-5)
    assert_allclose(out[1], length * x, atol=2e-4)


@pytest.mark.parametrize(
    ("name", "inner", "dtype"),
    [("floats", (), F32), ("vec3d", (3,), float), ("vec4", (4,), F32), ("mat23", (2, 3), F32)],
)
@pytest.mark.parametrize("step", [1, 2])
def test_a_tile_of_components_touches_nothing_between_them(lib, rng, name, inner, dtype, step):
    x, out = rng.standard_normal((2, 37 * step, *inner)).astype(dtype)
    expected = out.copy()
    expected[::step][1:3], expected[::step][3:] = 0, x[::step][:34]
    lib.entries[f"shift_{name}"](1, x[::step], out[::step])
    assert_array_equal(out, expected)


def test_sort_is_stable(lib, rng):
    keys = rng.integers(-9, 9, 37).astype(F32)
    keys[[3, 20]] = np.nan, np.inf
    sorted_keys, values = keys.copy(), np.arange(37, dtype=I32)
    lib.sort(1, sorted_keys, values)
    assert_array_equal(values, np.argsort(keys, kind="stable"))
    assert_array_equal(sorted_keys, keys[values])


def test_lanes_keep_their_own_loop_variable(lib):
    out = np.zeros(1, F32)
    lib.strided_sum(1, np.arange(12, dtype=F32), out)
    assert out[0] == 66


@pytest.mark.parametrize("turn", [False, True])
def test_tiles_are_rebound_in_branches_and_loops(lib, turn):
    x, out = X.reshape(2, 2), np.zeros((2, 2), F32)
    lib.rebound(1, x, turn, 2, out)
    t = x.T if turn else x
    assert_array_equal(out, 5 * t + 4 * t.T)


def test_adding_shows_through_a_view_and_multiplying_does_not(lib):
    out = np.zeros((2, 4), F32)
    lib.augmented(1, X, out)
    assert_array_equal(out, [4 * X * X, 2 * X])


@pytest.mark.parametrize("layout", ["compact", "padded", "strided"])
def test_rows_that_end_inside_a_vector(lib, rng, layout):
    x, order = rng.integers(1, 99, (3, 27), I32), rng.permutation(27).astype(I32)
    out, totals = poisoned((2, 3, 27), I32, layout), laid_out(np.ones((3, 27), F32), layout)
    lib.ragged_rows(1, laid_out(x, layout), order, out, totals)
    t = x + x[:, order]
    assert_array_equal(out[0], t // x[:, order] + t % 5)
    assert (out[1] == t.min()).all()
    assert_array_equal(totals, t + 1)
    assert_no_stray_writes(out)
    assert_no_stray_writes(totals)
