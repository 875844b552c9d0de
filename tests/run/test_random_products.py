"""Seeded random shapes, dtypes, loops and ways to fetch a factor, on integers that sum exactly."""

import os
import random

import numpy as np
import pytest
from harness import assert_no_stray_writes, laid_out, poisoned
from test_products import integers

SEEDS = range(*map(int, os.environ.get("TILEC_TEST_SEEDS", "0:4").split(":")))
LOADED, TRANSPOSED, GATHERED, GATHERED_ACROSS, SCALED, SLICED, WIDENED = range(7)


def case(seed):
    choose = random.Random(seed).choice
    dtype = choose(["float16", "float16", "bfloat16", "tfloat32", "float8_e4m3fn"])
    sides = [1, 2, 4, 8, 16, 32, 64, 64, 128]
    fetches = [form for form in range(7) if form != SCALED or "float8" not in dtype]
    forms = choose(fetches), choose(fetches), choose(range(5)), choose([False, False, True])
    held = "float32" if dtype == "tfloat32" else dtype
    stored = ["int8" if form == WIDENED else held for form in forms[:2]]
    return (choose(sides), choose(sides), choose([16, 32, 64])), forms, dtype, stored


def signature(seed):
    (m, n, k), forms, dtype, stored = case(seed)
    arrays = f"{stored[0]}[:, :], {stored[1]}[:, :], int32[:], int32, float32[:, :]"
    return f"--sig=seed{seed} = product({arrays}, {m}, {n}, {k}, {forms}, ct.{dtype})"


def factor(rng, order, rows, depth, form, dtype, layout):
    """The array to pass, and the matrix that the kernel makes of it."""
    values = integers(rng, (129, depth), dtype)
    matrix = values.astype(np.float64)
    if form in (GATHERED, GATHERED_ACROSS):
        matrix = matrix[order]
    matrix = {SLICED: matrix[1:], SCALED: 2 * matrix}.get(form, matrix)[:rows]
    return laid_out(values[:128].T if form == TRANSPOSED else values, layout), matrix


@pytest.mark.parametrize("layout", ["padded", "unaligned"])
@pytest.mark.parametrize("seed", SEEDS)
def test_product(build, seed, layout):
    (m, n, k), forms, _, stored = case(seed)
    rng = np.random.default_rng(seed)
    order = rng.permutation(128).astype(np.int32)
    a_array, a = factor(rng, order, m, 14 * k - 16, forms[0], stored[0], "padded")
    b_array, b = factor(rng, order, n, 14 * k - 16, forms[1], stored[1], layout)
    c = poisoned((m, n), np.float32)
    entry = getattr(build("random_products.py", *map(signature, SEEDS)), f"seed{seed}")
    entry(1, a_array, b_array, order, 1, c)
    np.testing.assert_array_equal(c, a @ b.T + forms[3] * a.sum(1, keepdims=True))
    assert_no_stray_writes(c)
