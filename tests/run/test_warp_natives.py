import numpy as np
import pytest
from harness import run_tilec
from numpy.testing import assert_array_equal


@pytest.fixture
def library(build):
    return build("warp_natives.py", "--backward")


def test_snippets_take_and_give_values(library):
    points, out = np.float32([[1, 2, 3]] * 3), np.zeros(3, np.int32)
    library.values(3, np.uint32([0, 7, 1 << 31]), points, out)
    assert_array_equal(out, [100, 403, 201])
    assert_array_equal(points, [[3, 1, 4]] * 3)


def test_snippet_changes_a_tile(library):
    x = np.arange(16, dtype=np.float32)
    expected = np.roll(x.reshape(2, 8), -1, axis=1).ravel() + 1
    library.shared_rows(16, x)
    assert_array_equal(x, expected)


def test_snippet_writes_an_array_and_brings_its_adjoint(library):
    a, x, y = np.float32([3]), np.float32([1, 2]), np.zeros(2, np.float32)
    library.squares(2, a, x, y)
    assert_array_equal(y, [3, 12])
    slopes = [np.zeros_like(a), np.zeros_like(x), np.float32([1, 10])]
    library.squares_backward(2, a, x, y, *slopes)
    assert [slope.tolist() for slope in slopes[:2]] == [[41], [6, 120]]


def test_functions_with_references_bring_their_gradients(library):
    x, y, slope = np.float32([1, 2]), np.zeros(2, np.float32), np.zeros(2, np.float32)
    library.references(2, x, y)
    assert_array_equal(y, 10 * x + x * x)
    library.references_backward(2, x, y, slope, np.ones(2, np.float32))
    assert_array_equal(slope, 500 + 2 * x)


def test_snippet_takes_and_gives_structs(library):
    out = np.zeros((1, 4), np.float32)
    library.joints(1, np.int32([5, 6, 7]), out)
    assert_array_equal(out, [[1, 8, 3, 131]])


def test_snippet_writes_through_an_address(library):
    rows, out = np.zeros((2, 2, 3), np.float32), np.zeros((2, 3), np.float32)
    library.addresses(2, 3, rows, out)
    assert_array_equal(out, [[3, 30, 0], [0, 3, 30]])
    assert_array_equal(rows, [[[0, 0, 0], [0, 1, 10]]] * 2)


def test_barrier_orders_the_lanes_of_a_block(library):
    staged, out = np.zeros((2, 64), np.int32)
    library.reverse(1, staged, out)
    assert_array_equal(out, np.arange(64)[::-1] ** 2)


def test_subclasses_reused_names_and_arrays_in_structs(library):
    out = np.zeros(3, np.int32)
    library.idioms(3, np.int32([5, 6, 7]), np.zeros((3, 56), np.uint8), out)
    assert_array_equal(out, [2, 602, 703])


@pytest.mark.parametrize(
    ("snippet", "body", "message"),
    [
        ("x[0] = 1; __syncthreads(); x[1] = 2;", "f(x)", "on the CPU they run one after another"),
        ("wp::index(x, 0) = wp::noise(1);", "f(x)", "uses `wp::noise`, which tilec does not"),
        ("x[0] *= x[0];", "f(x)", "give it an `adj_snippet`"),
        ("", "x[0] = wp.array(ptr=x.ptr, shape=2, dtype=float)[1]", "its gradient is unknown"),
        ("", "y = x[0]; p = wp.address_of(y)", "as an argument of a native snippet"),
        ("", "p = wp.address_of(x[0] + 1.0)", "takes a variable"),
        ("", "p = wp.address_of(x[0])", "through an address has no gradient"),
    ],
)
def test_refusal(tmp_path, snippet, body, message):
    (tmp_path / "k.py").write_text(f"""\
import warp as wp
@wp.func_native({snippet!r})
def f(x: wp.array[float]): ...
@wp.kernel
def k(x: wp.array[float]):
    {body}
""")
    backward = ["--backward"] * ("sync" not in snippet)
    done = run_tilec("k.py", "-o", "out", "--target=cpu", "--strict", *backward, cwd=tmp_path)
    assert done.stderr.startswith("k.py:6:") and message in done.stderr


def test_lanes_share_out_a_tile(build, backend, rng):
    lanes = 32 if backend.startswith(("twin", "cuda")) else 1
    line = f"--sig=weighted = weighted.options(tiled=True, block_dim={lanes})"
    x, out = rng.integers(9, size=(3, 40)).astype(np.float32), np.zeros(40, np.float32)
    build("warp_native_tiles.py", line).weighted(1, x, out)
    assert_array_equal(out, 1 + [1, 2, 3] @ x)


def test_the_earliest_generic_overload_and_a_function_of_a_subclass(library):
    x = np.float32([5, 0, 0])
    library.earliest_overload(1, x)
    assert_array_equal(x, [5, 10, 24])
