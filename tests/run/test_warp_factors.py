"""Gradients where a function is smooth and its algorithm is not, against differences of NumPy's."""

import harness
import numpy as np
import pytest

WEIGHTS = np.array([[0.3, -1.1, 0.7], [0.9, 0.2, -0.4], [-0.6, 1.3, 0.5]])


def turn(x, y, z):
    angle = np.linalg.norm([x, y, z])
    k = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]]) / angle
    return np.eye(3) + np.sin(angle) * k + (1 - np.cos(angle)) * k @ k


TURNS = np.array([np.eye(3), *(turn(*v) for v in np.random.default_rng(1).normal(size=(7, 3)))])
FLAT_TURNS = np.array([turn(0, 0, angle) for angle in range(1, 9)])


def stretched(*diagonals, left=TURNS, right=TURNS[::-1]):
    return np.concatenate([left @ np.diag(diagonal) @ right for diagonal in diagonals])


BODIES = stretched(
    [1, 1, 1], [1.2, 1.2, 1.2], [1.5, 1, 1], [1, 1, 0.5], [1.00001, 1, 1], [1.5, 1, 0.5]
)
SYMMETRIC = stretched([0, 0, 0], [1, 0, 0], [1, 1, -1], [1, 1, 1], [1, 0, -2], right=TURNS.mT)
CRUSHED = stretched([1, 1, -1], [1, 0, 0], [1, 1, 0], [0, 0, 0])


def corotated(f):
    strain = np.linalg.svd(f, compute_uv=False) - 1
    return strain @ strain + strain.sum() ** 2


def rotation(f):
    u, sigma, vt = np.linalg.svd(f)
    return (WEIGHTS * (u @ vt)).sum() + sigma.sum()


def rigidity(f):
    u, _, vt = np.linalg.svd(f)
    return ((f - u @ vt) ** 2).sum()


def plane(f):
    u, sigma, vt = np.linalg.svd(f[:2, :2])
    return (WEIGHTS[:2, :2] * (u * sigma**2 @ vt)).sum()


def exponential(f):
    values, basis = np.linalg.eigh((f + f.T) / 2)
    return (WEIGHTS * (basis * np.exp(values) @ basis.T)).sum()


def triangle(f):
    q, r = np.linalg.qr(f)
    signs = np.sign(np.diag(r))
    signs[2] = signs[0] * signs[1] * np.linalg.det(q)
    return (WEIGHTS * (q * signs + 2 * signs[:, None] * r)).sum()


def part_way(f):
    start = np.full(4, 0.5)
    end = start + f.flat[:4]
    end /= np.linalg.norm(end)
    angle = 2 * np.arctan2(np.linalg.norm(end - start), np.linalg.norm(end + start)) / np.pi
    mixed = 0.75 * np.sinc(0.75 * angle) * start + 0.25 * np.sinc(0.25 * angle) * end
    return mixed[:3] @ WEIGHTS[0] / np.sinc(angle)


def cubed(f):
    return (WEIGHTS * (f @ f.T @ f)).sum()


SHEETS = stretched([1, 1, 1], [2, -2, 1], [2, 1, 1], left=FLAT_TURNS, right=FLAT_TURNS[3])
SHUFFLES = [np.eye(3)[[1, 2, 0]], np.eye(3)[[2, 0, 1]]]
CASES = {
    "corotated_32": (corotated, BODIES, 1e-5),
    "rotation_32": (rotation, BODIES, 1e-5),
    "rigidity_64": (rigidity, BODIES, 1e-7),
    "cubed_32": (cubed, BODIES, 5e-3),
    "cubed_64": (cubed, [*BODIES, *CRUSHED], 1e-6),
    "plane_64": (plane, SHEETS, 1e-6),
    "exponential_64": (exponential, SYMMETRIC, 1e-6),
    "squares_64": (lambda f: ((f + f.T) ** 2).sum() / 4, SYMMETRIC, 1e-7),
    "triangle_64": (triangle, [*BODIES, *SHUFFLES, *stretched([2, 1, 0])[1:4]], 1e-6),
    "part_way_64": (part_way, [0 * WEIGHTS, 1e-12 * WEIGHTS, 0.3 * WEIGHTS], 1e-7),
}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TILEC_CXXFLAGS", "-O0")
        return harness.build(
            "cpu", tmp_path_factory.mktemp("factors"), "warp_factors.py", "--backward"
        )


@pytest.mark.parametrize("name", CASES)
def test_gradient(library, name):
    function, points, tolerance = CASES[name]
    dtype = np.dtype(f"float{name[-2:]}")
    x, weights = np.array(points, dtype), WEIGHTS.astype(dtype)
    out, slopes = np.zeros(len(x), dtype), np.zeros_like(x)
    library.entries[name](len(x), x, weights, out)
    np.testing.assert_allclose(out, [function(point) for point in points], atol=tolerance)
    library.entries[f"{name}_backward"](len(x), x, weights, out, slopes, np.ones_like(out))
    nudges = 1e-6 * np.eye(9).reshape(9, 3, 3)
    expected = [[(function(p + n) - function(p - n)) / 2e-6 for n in nudges] for p in points]
    np.testing.assert_allclose(slopes.reshape(-1, 9), expected, atol=tolerance)
