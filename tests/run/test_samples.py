"""The samples' kernels, at ragged sizes and in every layout."""

import numpy as np
import pytest
from harness import LAYOUTS, ROOT, assert_no_stray_writes, cdiv, laid_out, poisoned, softmax


def sample(build, name):
    return build(ROOT / "samples" / name / f"{name}.py")


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("size", [1, 1024, 3001])
def test_vector_add(build, rng, size, layout):
    x, y = (laid_out(rng.standard_normal(size, np.float32), layout) for _ in range(2))
    out = poisoned(size, np.float32, layout)
    sample(build, "vector_add").add(cdiv(size, 1024), x, y, out)
    np.testing.assert_array_equal(out, x + y)
    assert_no_stray_writes(out)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(1, 1), (3, 1001), (2, 4096)])
def test_softmax(build, rng, shape, layout):
    x = laid_out(4 * rng.standard_normal(shape, np.float32), layout)
    out = poisoned(shape, np.float32, layout)
    sample(build, "softmax").rows(shape[0], x, out)
    np.testing.assert_allclose(out, softmax(x.astype(np.float64)), rtol=1e-5)
    assert_no_stray_writes(out)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("m", "n", "k"), [(1, 1, 1), (130, 259, 333), (128, 256, 384)])
@pytest.mark.parametrize(
    ("entry", "dtype", "tolerance"), [("f16", np.float16, 1e-3), ("f32", np.float32, 1e-5)]
)
def test_matmul(build, rng, entry, dtype, tolerance, m, n, k, layout):
    a, b = (
        laid_out(rng.standard_normal(shape).astype(dtype), layout) for shape in [(m, k), (k, n)]
    )
    c = poisoned((m, n), dtype, layout)
    kernel = getattr(sample(build, "matmul"), entry)
    kernel((cdiv(m, kernel.constants["TM"]), cdiv(n, kernel.constants["TN"])), a, b, c)
    expected = a.astype(np.float64) @ b.astype(np.float64)
    np.testing.assert_allclose(c, expected, rtol=tolerance, atol=tolerance * k**0.5)
    assert_no_stray_writes(c)


@pytest.mark.parametrize("layout", ["compact", "unaligned"])
@pytest.mark.parametrize("length", [7, 300])
@pytest.mark.parametrize("entry", ["full", "causal"])
def test_attention(build, rng, entry, length, layout):
    shape = (2, length, 128)
    q, k, v = (laid_out(rng.standard_normal(shape).astype(np.float16), layout) for _ in range(3))
    out = poisoned(shape, np.float16, layout)
    getattr(sample(build, "attention"), entry)((cdiv(length, 128), 2), q, k, v, out, 0.25)
    scores = 0.25 * q.astype(np.float64) @ k.astype(np.float64).transpose(0, 2, 1)
    if entry == "causal":
        scores = np.where(np.tri(length), scores, -np.inf)
    np.testing.assert_allclose(out, softmax(scores) @ v.astype(np.float64), atol=3e-3)
    assert_no_stray_writes(out)
