"""The backward entries of Warp kernels."""

import json

import numpy as np
import pytest
import tilec
from differences import assert_matches_differences
from harness import KERNELS, ROOT, run_tilec
from numpy.testing import assert_allclose, assert_array_equal


@pytest.fixture
def library(build):
    return build("gradients_warp.py", "--backward")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("product_for", [12, 8, 6, 0]),
        ("product_while", [12, 8, 6, 0]),
        ("seventeenth_power", [1114112, 0, 0, 0]),
        ("square_of_sum", [18, 18, 18, 0]),
        ("broken_sum", [1, 1, 0, 0]),
        ("scaled_output", [3, 2, 0, 0]),
        ("rewritten_component", [0, 6, 0, 0]),
        ("largest", [0, 0, 0, 1]),
        ("tile_product", [60, 40, 30, 24]),
        ("remainders", [1, -2, 0, 0]),
        ("kinks", [1, 1, 1, 0]),
        ("signs", [1, -1, -1, 0]),
    ],
)
def test_exact_gradients(library, name, expected):
    x, out, grad_x, grad_out = np.arange(2.0, 6.0), np.zeros(1), np.zeros(4), np.ones(1)
    library.entries[name](1, x, out, 3)
    library.entries[f"{name}_backward"](1, x, out, 3, grad_x, grad_out)
    assert_array_equal(grad_x, expected)
    assert_array_equal(grad_out, 0)


def test_vectors_matrices_and_quaternions(library, rng):
    x, q, m, out = (rng.standard_normal((5, *shape)) for shape in [(3,), (4,), (3, 3), (3,)])
    assert_matches_differences(library, "rigid", 5, x, q, m + 3 * np.eye(3), out)


@pytest.mark.parametrize("steps", [0, 1, 33, 1000, 2081, 70000])
def test_long_simulations(library, steps):
    start, end, dt = np.array([0.3, 1.0, 2.0]), np.zeros(3), 3 / max(steps, 30)
    grad_start, grad_dt = np.zeros(3), np.zeros(1)
    library.pendulum_backward(3, start, end, dt, steps, grad_start, np.ones(3), grad_dt)

    def run(start, dt):
        library.pendulum(3, start, end, dt, steps)
        return end.copy()

    assert_allclose(grad_start, (run(start + 1e-5, dt) - run(start - 1e-5, dt)) / 2e-5, rtol=1e-6)
    slopes = (run(start, dt * (1 + 1e-5)) - run(start, dt * (1 - 1e-5))) / (2e-5 * dt)
    assert_allclose(grad_dt, slopes.sum(), rtol=1e-6)


@pytest.mark.parametrize("trips", [0, 1, 17, 18, 19, 81, 82, 216, 217, 626, 6562, 65537, 131075])
def test_every_trip_is_replayed_from_its_own_state(library, rng, trips):
    start, rate, end = rng.uniform(1, 2, (1, 64)), np.array([1e-8]), np.zeros((1, 64))
    grad_start, grad_rate = np.zeros((1, 64)), np.zeros(1)
    library.wide_growth_backward(1, start, rate, trips, end, grad_start, grad_rate, end + 1)
    pushes = np.array([pow(75, trip + 1, 65537) - 32768 for trip in range(trips)])
    growth = np.prod(1 + rate * pushes)
    assert_allclose(grad_start, growth, rtol=1e-10)
    terms = start.sum() * growth * pushes / (1 + rate * pushes)
    assert_allclose(grad_rate, terms.sum(), atol=1e-2)  # a wrong state moves a term by about 1e3


def test_threads_that_make_different_numbers_of_trips(library, rng):
    assert_matches_differences(library, "uneven", 300, *rng.uniform(-3.5, 3.5, (2, 300)))


def test_histories(library, rng):
    states = rng.standard_normal((6, 9))
    assert_matches_differences(library, "trajectory", 9, rng.standard_normal(9), states)
    assert_matches_differences(library, "diffuse", 9, states, 2)


def test_atomic_extremes(library, rng):
    assert_matches_differences(library, "extremes", 50, rng.standard_normal(50), np.zeros(3))


def test_arrays_of_structs(library):
    body = np.dtype([("tag", "i4"), ("mass", "f8"), ("velocity", "f8", 2)], align=True)
    bodies, gradients = np.array([(1, 2, (3, 4)), (2, 5, (1, 0))], body), np.zeros(2, body)
    raw = [array.view(np.uint8).reshape(2, -1) for array in (bodies, gradients)]
    library.energy_backward(2, raw[0], np.zeros(1), raw[1], np.ones(1))
    assert_array_equal(gradients["tag"], 0)
    assert_array_equal(gradients["mass"], [25, 2])
    assert_array_equal(gradients["velocity"], [[12, 16], [20, 0]])


def test_arguments_that_alias(library):
    pairs, grad_x = np.arange(8.0).reshape(4, 2), np.zeros(4)
    with pytest.raises(tilec.LaunchError, match="x, which the gradient needs, shares no memory"):
        library.square_backward(4, pairs[:, 0], pairs[::-1, 0], grad_x, np.ones(4))
    library.square_backward(4, pairs[:, 0], pairs[:, 1], grad_x, np.ones(4))
    assert_array_equal(grad_x, 2 * pairs[:, 0])


def test_a_broadcast_input_sums_its_gradient(library):
    x, grad_x = (np.lib.stride_tricks.as_strided([value], (5000,), (0,)) for value in (3.0, 0.0))
    library.square_backward(5000, x, np.zeros(5000), grad_x, np.ones(5000))
    assert grad_x[0] == 6 * 5000


def test_gradients_may_be_kept_array_by_array(library):
    grad_x, kept, consumed = np.zeros(3), np.ones(3), np.ones(3)
    library.two_outputs_backward(3, *np.zeros((3, 3)), grad_x, kept, consumed)
    assert_array_equal([grad_x, kept, consumed], [[2] * 3, [1] * 3, [0] * 3])


def test_backward_can_be_disabled(library):
    assert "forward_only" in library.entries
    assert "forward_only_backward" not in library.entries


def test_custom_gradients_and_replays(library, rng):
    x, seed = rng.standard_normal((2, 40))
    arguments = (x, np.zeros(1, np.int32), np.zeros(40, np.int32), np.zeros(40))
    library.customs(40, *arguments)
    grad_x = np.zeros(40)
    library.customs_backward(40, *arguments, grad_x, seed.copy())
    assert_allclose(grad_x, 2 * np.arange(40) * seed[arguments[2]])
    assert arguments[1] == 40
    library.customs_backward(40, *arguments, None, seed)
    assert_array_equal(seed, 0)


def test_slopes_inside_a_kernel_have_gradients_too(library, rng):
    x, out = rng.standard_normal((2, 40, 2))
    library.forces(40, x, out)
    powers, length = np.arange(40) % 4, np.linalg.norm(x, axis=1)
    expected = x * (x[:, 0] ** powers / length)[:, None]
    expected[:, 0] += length * powers * x[:, 0] ** (powers - 1)
    assert_allclose(out, expected)
    assert_matches_differences(library, "forces", 40, x, out)


@pytest.mark.parametrize("name", ["views", "combiners", "solve"])
def test_tiles(library, rng, name):
    assert_matches_differences(library, name, 1, *rng.standard_normal((3, 5, 5)))


def test_fourier_transforms(library, rng):
    assert_matches_differences(library, "fourier", 1, *rng.standard_normal((2, 2, 12, 2)))


def test_lanes_of_a_partial_block(library, rng):
    x, out = rng.standard_normal((2, 45, 3))
    assert_matches_differences(library, "partial_block", 45, x, np.array([0.7]), out)


def test_refusals_name_their_lines():
    source = KERNELS / "gradients_refused.py"
    lines = enumerate(source.read_text().splitlines(), 1)
    marked = {n: line.split("# refused: ")[1] for n, line in lines if "# refused: " in line}
    done = run_tilec(source, "--backward", "--strict", "--emit", "ir", "--diagnostics", "json")
    errors = {
        error["line"]: error["message"] for error in map(json.loads, done.stderr.splitlines())
    }
    assert errors.keys() == marked.keys()
    for line, words in marked.items():
        assert words in errors[line]


def test_wrt_must_name_floats():
    signature = "f = product_for().options(backward=True, wrt=['n'])"
    done = run_tilec(KERNELS / "gradients_warp.py", "--sig", signature, "--emit", "ir")
    assert "`wrt` names `n`, which is not a floating-point parameter" in done.stderr


@pytest.mark.parametrize(
    ("source", "kernel"),
    [
        (KERNELS / "gradients_warp.py", "square_of_sum()"),
        (KERNELS / "gradients_warp.py", "broken_sum()"),
        (ROOT / "samples/matmul/matmul.py", "matmul(TM=64, TN=64, TK=32)"),
    ],
)
def test_sums_store_nothing(source, kernel):
    done = run_tilec(source, "--sig", f"f = {kernel}", "--backward", "--emit", "ir")
    assert "kernel f_backward" in done.stdout
    assert "= alloc " not in done.stdout


@pytest.mark.parametrize("parents", [[-1, 2, 0, 0], [4, 2, 4, 3]])
def test_a_chain_of_joints(library, rng, parents):
    local, pose = rng.standard_normal((19, 4, 2)), rng.standard_normal((19, 5, 2))
    tables = np.int32(parents), np.int32([2, 0, 3, 1])
    assert_matches_differences(library, "linked", 19, local, *tables, pose)


def test_a_chain_that_overwrites_a_link_fails(build, rng):
    library = build("gradients_warp.py", "--backward", "--checked")
    local, pose = rng.standard_normal((1, 3, 2)), np.zeros((1, 2, 2))
    arguments = local, np.int32([-1, 0, 1]), np.int32([0, 1, 0]), pose
    library.linked(1, *arguments)
    with pytest.raises(tilec.LaunchError, match=r"gradients_warp.py:\d+: .*`pose` that was read"):
        library.linked_backward(1, *arguments, np.zeros_like(local), np.ones_like(pose))
