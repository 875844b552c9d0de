"""A block may leave out the rows of a product that it would not store, and only those."""

import re
from pathlib import Path

import numpy as np
import pytest
from harness import laid_out, poisoned, run_tilec
from test_pipelines import check
from test_products import assert_variant, integers

DEPTH = 200
# The rows that each block stores
KEPT = [range(128), range(64), range(65), [3, 127], [], [64], [63]]


@pytest.fixture
def kernels(build):
    return build("dropped_rows.py")


def factors(rng, rows, columns):
    a, b = integers(rng, (rows, DEPTH), "float16"), integers(rng, (columns, DEPTH), "float16")
    return laid_out(a), laid_out(b), a.astype(np.float64) @ b.T


def routes(rng, padding):
    stored = np.concatenate([128 * block + np.array(rows, int) for block, rows in enumerate(KEPT)])
    places = rng.choice(np.array(padding, np.int32), 128 * len(KEPT))
    places[stored] = np.arange(len(stored))
    return stored, places


@pytest.mark.parametrize(("name", "width"), [("bands", 64), ("warpgroups", 256), ("centred", 64)])
def test_scattered_rows(kernels, backend, rng, name, width):
    a, b, product = factors(rng, 128 * len(KEPT), width)
    stored, places = routes(rng, [-1, 1000])
    out = poisoned((len(stored), width), np.float32)
    getattr(kernels, name)(len(KEPT), a, b, places, out)
    if name == "centred":
        product -= product.reshape(-1, 128, width).sum(1).repeat(128, 0)
    check(out, product[stored])
    assert_variant(getattr(kernels, name), backend)


def test_masked_rows_of_two_products(kernels, backend, rng):
    a, b, product = factors(rng, 128 * len(KEPT), 64)
    stored, places = routes(rng, [-1])
    out = np.zeros(len(stored) * 64, np.float32)
    kernels.gated(len(KEPT), a, b, np.where(places < 0, 1, places * 2), out)
    gate = (a * (np.arange(DEPTH) // 32 + 1.0)) @ b[32:].T
    expected = np.pad((product[:, :32] - gate)[stored], ((0, 0), (0, 32)))
    np.testing.assert_array_equal(out, expected.ravel())
    assert_variant(kernels.gated, backend)


def test_ragged_groups(kernels, backend, rng):
    bounds = np.cumsum([0, 64, 65, 1, 0, 192, 193, 128], dtype=np.int32)
    a, b, product = factors(rng, bounds[-1], 64)
    out = poisoned(product.shape, np.float32)
    kernels.ragged(2, a, b, bounds, out)
    check(out, product)
    assert_variant(kernels.ragged, backend)


def test_which_kernels_have_a_shorter_loop(tmp_path):
    source = Path(__file__).parent / "kernels" / "dropped_rows.py"
    assert run_tilec(source, "--target=cuda", "-o", tmp_path).returncode == 0
    text = (tmp_path / "dropped_rows_cuda.cu").read_text()
    bodies = re.findall(r"^(\w+)_hopper\((.*?)^}", text, re.M | re.S)
    found = {name for name, body in bodies if re.search(r"WarpgroupMma<(\d+, ){5}64>", body)}
    assert found == {"bands", "gated", "ragged"}
