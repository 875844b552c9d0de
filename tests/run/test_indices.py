"""Indices that count up, except where they are one other number, or where a row ends."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

COLUMN = np.arange(256)
SENTINELS = [-20, 0, 130, 199, 200, 1 << 30]


def masked(count, sentinel, form):
    return [
        np.where(count > COLUMN, COLUMN, sentinel),
        np.where(COLUMN % 3 == 1, sentinel, COLUMN),
        np.minimum(COLUMN, sentinel),
        np.maximum(COLUMN, sentinel),
    ][form]


@pytest.mark.parametrize("form", range(4))
@pytest.mark.parametrize(("start", "count"), [(0, 100), (8, 256), (3, 0)])
def test_flat(build, rng, form, start, count):
    entry, x = getattr(build("indices.py"), f"flat{form}"), rng.random(200, np.float32)
    for sentinel in SENTINELS:
        read, written, expected = np.zeros(256, np.float32), np.zeros_like(x), np.zeros_like(x)
        entry(1, x, read, written, start, count, sentinel)
        index = start + masked(count, sentinel, form)
        inside = (index >= 0) & (index < 200)
        assert_array_equal(read, np.where(inside & (COLUMN != 5), x.take(index, mode="clip"), -1))
        stored = index[inside & (COLUMN != 6)]
        expected[stored] = stored + 1
        assert_array_equal(written, expected)


@pytest.mark.parametrize("form", [0, 2])
def test_rows(build, rng, form):
    entry, x = getattr(build("indices.py"), f"rows{form}"), rng.random((4, 200), np.float32)
    for sentinel in SENTINELS:
        read, written, expected = np.zeros((4, 256), np.float32), np.zeros_like(x), np.zeros_like(x)
        entry(1, x, read, written, 100, sentinel)
        index = masked(100, sentinel, form)
        inside = (index >= 0) & (index < 200)
        assert_array_equal(read, np.where(inside, x.take(index, 1, mode="clip"), -1))
        expected[:, index[inside]] = index[inside] + np.arange(4)[:, None]
        assert_array_equal(written, expected)


@pytest.mark.parametrize(
    ("known", "width"), [(0, 1), (0, 7), (0, 10), (0, 64), (24, 24), (1024, 1024)]
)
def test_a_flat_index_taken_apart(build, rng, known, width):
    x = rng.random((3072 // width, 2 * width), np.float32)
    out = np.zeros((len(x), width), np.float32)
    getattr(build("indices.py"), f"halves{known}")(8, x.ravel(), out, width)
    assert_array_equal(out, x[:, width:])
