"""An index that counts up, except where it is one other number, inside the array or not."""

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
    entry, x = getattr(build("sentinels.py"), f"flat{form}"), rng.random(200, np.float32)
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
    entry, x = getattr(build("sentinels.py"), f"rows{form}"), rng.random((4, 200), np.float32)
    for sentinel in SENTINELS:
        read, written, expected = np.zeros((4, 256), np.float32), np.zeros_like(x), np.zeros_like(x)
        entry(1, x, read, written, 100, sentinel)
        index = masked(100, sentinel, form)
        inside = (index >= 0) & (index < 200)
        assert_array_equal(read, np.where(inside, x.take(index, 1, mode="clip"), -1))
        expected[:, index[inside]] = index[inside] + np.arange(4)[:, None]
        assert_array_equal(written, expected)
