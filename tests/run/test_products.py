"""Products of small integers, which every dtype holds and sums exactly."""

import ml_dtypes
import numpy as np
import pytest
from harness import assert_no_stray_writes, cdiv, laid_out, poisoned

# The dtype, the tile, and whether A and B lie transposed.
FORMS = [
    ("float16", (128, 256, 64), False, False),
    ("float16", (128, 64, 16), True, True),
    ("float16", (64, 16, 32), False, False),
    ("float16", (16, 32, 16), True, False),
    ("float16", (8, 4, 2), False, True),
    ("bfloat16", (64, 32, 128), True, False),
    ("tfloat32", (64, 64, 16), False, True),
    ("tfloat32", (64, 32, 32), True, False),
    ("float8_e4m3fn", (64, 32, 64), False, True),
    ("float8_e5m2", (64, 64, 32), False, False),
    ("int8", (32, 32, 32), False, False),
    ("uint8", (32, 16, 64), False, True),
    ("float32", (64, 64, 8), False, True),
    ("float32", (32, 128, 16), True, False),
    ("float64", (16, 16, 16), False, False),
    ("float8_e4m3fn", (128, 256, 32), False, True),
    ("float16", (1, 64, 64), False, False),
    ("bfloat16", (4, 32, 64), True, True),
    ("float16", (64, 8, 32), False, False),
    ("float16", (32, 1, 16), True, True),
    ("tfloat32", (2, 4, 16), False, False),
    ("int8", (8, 2, 32), False, True),
    ("float8_e4m3fn", (8, 32, 64), False, True),
    ("tfloat32", (32, 128, 16), False, False),
    ("float32", (1, 8192, 8), False, False),
]
# The variant that each form takes on aligned rows, where that is not "hopper".
BEST = {4: "general"} | dict.fromkeys([3, 10, 12, 13, 14, 19, 20, 21, 24], "pipelined")


def assert_variant(entry, backend, best="hopper"):
    """The last launch took the `best` variant, or the best that the back end has."""
    if backend.startswith(("twin", "cuda")):
        assert entry.variant == ("pipelined" if best == "hopper" and "80" in backend else best)


def dtypes(name):
    held = "float32" if name == "tfloat32" else name
    total = "int32" if "int" in name else "float64" if name == "float64" else "float32"
    return held, total


def signature(index):
    name, (m, n, k), ta, tb = FORMS[index]
    held, total = dtypes(name)
    arrays = f"{held}[:, :], {held}[:, :], {total}[:, :]"
    return f"form{index} = matmul({arrays}, {m}, {n}, {k}, {ta}, {tb}, {name == 'tfloat32'})"


@pytest.fixture
def forms(build):
    return build("products.py", *(f"--sig={signature(index)}" for index in range(len(FORMS))))


def integers(rng, shape, dtype, low=-2):
    return rng.integers(low, 3, shape).astype(getattr(ml_dtypes, dtype, dtype))


@pytest.mark.parametrize("layout", ["padded", "unaligned"])
@pytest.mark.parametrize("index", range(len(FORMS)), ids=[str(form) for form in FORMS])
def test_matmul(forms, backend, rng, index, layout):
    name, (tm, tn, tk), ta, tb = FORMS[index]
    held, total = dtypes(name)
    m, n, k = (tm + 16 if tm < 128 else 112), (tn + 16 if tn < 128 else tn - 16), min(7 * tk, 272)
    k += -k % 16
    a, b = (integers(rng, shape, held, 0 if name == "uint8" else -2) for shape in [(m, k), (k, n)])
    c = poisoned((m, n), np.dtype(total), layout)
    arrays = laid_out(a.T if ta else a, layout), laid_out(b.T if tb else b, layout)
    getattr(forms, f"form{index}")((cdiv(m, tm), cdiv(n, tn)), *arrays, c)
    np.testing.assert_array_equal(c, a.astype(np.float64) @ b.astype(np.float64))
    assert_no_stray_writes(c)
    best = BEST.get(index, "hopper")
    if layout == "unaligned":
        best = "general"
    assert_variant(getattr(forms, f"form{index}"), backend, best)


@pytest.mark.parametrize("layout", ["compact", "unaligned"])
@pytest.mark.parametrize("index", [6, 7])
def test_tfloat32_rounds_to_nearest(forms, index, layout):
    _, _, ta, _ = FORMS[index]
    unit = 2.0**-10
    values = np.resize(1 + unit * np.array([0.25, 0.5, 0.75, 1.5], np.float32), (32, 32))
    c = poisoned((32, 32), np.float32)
    arrays = laid_out(values.T if ta else values, layout), laid_out(np.eye(32, dtype=np.float32))
    getattr(forms, f"form{index}")((1, 1), *arrays, c)
    np.testing.assert_array_equal(c, np.resize(1 + unit * np.array([0, 0, 1, 2]), (32, 32)))


def test_every_block_of_a_regrouped_grid_runs_once(forms, rng):
    a, b = integers(rng, (19 * 16, 16), "float64"), integers(rng, (16, 3 * 16), "float64")
    c = poisoned((len(a), b.shape[1]), np.float64)
    forms.form14((19, 3), laid_out(a), laid_out(b), c)
    np.testing.assert_array_equal(c, a @ b)


@pytest.mark.parametrize("index", [0, 2])
def test_a_full_device_on_rows_that_straddle_cache_lines(forms, backend, rng, index):
    if backend.startswith("twin"):
        pytest.skip("blocks then run in clusters, and the twin runs one at a time")
    _, (tm, tn, tk), _, _ = FORMS[index]
    m, n, k = 18 * tm - 3, 8 * tn - 8, 9 * tk + 8
    a, b = integers(rng, (m, k), "float16"), integers(rng, (k, n), "float16")
    c = poisoned((m, n), np.float32)
    getattr(forms, f"form{index}")((18, 8), laid_out(a), laid_out(b), c)
    np.testing.assert_array_equal(c, a.astype(np.float32) @ b.astype(np.float32))


@pytest.mark.parametrize("depth", [0, 200])
def test_gated(build, rng, depth):
    x, w, v = (integers(rng, shape, "float16") for shape in [(150, depth), *[(depth, 56)] * 2])
    bias = integers(rng, 56, "float32")
    out = poisoned((150, 56), np.float16, "padded")
    build("products.py").gated(2, x, w, v, bias, out)
    wide = x.astype(np.float64)
    np.testing.assert_array_equal(out, np.where(wide @ v > 0, wide @ w + bias, 0))
    assert_no_stray_writes(out)


@pytest.mark.parametrize("split", [0, 3, 8])
def test_paged(build, rng, split):
    q, pool = integers(rng, (64, 32), "float16"), integers(rng, (5 * 16, 32), "float16")
    pages = np.array([4, 0, 0, 2, 1, 3, 4, 2], np.int32)
    out = poisoned((32, 64), np.float32)
    build("products.py").paged(1, laid_out(q), laid_out(pool), pages, split, out)
    total = np.zeros((64, 32))
    for i, page in enumerate(pages):
        keys = pool[16 * page : 16 * page + 16].astype(np.float64)
        total = total * (1 if i < split else -1) + 2 * q @ keys.T @ keys
    np.testing.assert_array_equal(out, total.T)


@pytest.mark.parametrize("bits", [16, 32])
def test_batched(build, rng, bits):
    a, b = (integers(rng, shape, f"float{bits}") for shape in [(4, 32, 16), (4, 16, 16)])
    c = poisoned((4, 32, 16), np.float32)
    getattr(build("products.py"), f"batched{bits}")(1, a, b, c)
    np.testing.assert_array_equal(c, a.astype(np.float64) @ b + 1)


def test_grouped(build, rng):
    depths, starts = [200, 33, 0], np.array([3, 150, 9], np.int32)
    group = [laid_out(integers(rng, (64, depth), "float16")) for depth in depths[:2]]
    group.append(np.empty((64, 0), np.float16))
    b = laid_out(integers(rng, (256, 64), "float16"))
    c = poisoned((3 * 64, 64), np.float32)
    build("products.py").grouped(3, group, b, starts, c)
    for i, (a, start) in enumerate(zip(group, starts, strict=True)):
        expected = a.astype(np.float64) @ b[start : start + a.shape[1]]
        np.testing.assert_array_equal(c[64 * i : 64 * i + 64], expected)
