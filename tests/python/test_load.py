"""`tilec.load`: every argument arrives as it was given, or is refused by name."""

import ctypes
import threading
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest
import tilec
from harness import run_tilec

KERNELS = """
import cuda.tile as ct
import warp as wp

@wp.struct
class Pair:
    count: int
    weight: float

@wp.kernel
def copy(x: wp.array(dtype=int), y: wp.array(dtype=int)):
    y[wp.tid()] = x[wp.tid()]

@wp.kernel
def numbers(a: wp.int8, b: wp.uint32, c: wp.int64, d: wp.uint64, e: bool, f: float, g: wp.float64,
            y: wp.array(dtype=wp.float64)):
    y[0] = wp.float64(a)
    y[1] = wp.float64(b)
    y[2] = wp.float64(c)
    y[3] = wp.float64(d)
    y[4] = wp.float64(e)
    y[5] = wp.float64(f)
    y[6] = g

@wp.kernel
def vector(value: wp.vec3, y: wp.array(dtype=wp.vec3)):
    y[wp.tid()] = value

@wp.kernel
def pair(value: Pair, y: wp.array(dtype=Pair)):
    y[wp.tid()] = value

# tilec: total = total(xs=list[bfloat16[:]], y=float32[:])
@ct.kernel
def total(xs, y):
    for i in range(len(xs)):
        ct.store(y, 0, ct.load(y, 0, 4) + ct.load(xs[i], 0, 4))

# tilec: wait = wait(flags=int32[:])
@ct.kernel
def wait(flags):
    ct.atomic_xchg(flags, 0, 1)
    trips = 0
    while ct.atomic_add(flags, 1, 0) == 0 and trips < 2_000_000_000:
        trips += 1
    ct.scatter(flags, 2, ct.atomic_add(flags, 1, 0))
"""
NUMBERS = [-128, 2**32 - 1, -(2**63), 2**64 - 1, True, 0.25, 0.1]
PAIR = np.dtype([("count", "i4"), ("weight", "f4")])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("load")
    (folder / "kernels.py").write_text(KERNELS)
    done = run_tilec("kernels.py", "-o", ".", "--target", "cpu", "--strict", cwd=folder)
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture(params=["first call", "later call"])
def kernels(folder, request):
    """The native launcher takes over from the second call, and must be as strict."""
    library = tilec.load(folder)
    if request.param == "later call":
        for wrap in (np.asarray, Interface):
            library.copy(4, wrap(integers()), wrap(integers()))
        library.numbers(1, *NUMBERS, np.zeros(7))
        library.vector(1, np.zeros(3, "f4"), np.zeros((1, 3), "f4"))
        library.total(1, [np.zeros(4, ml_dtypes.bfloat16)], np.zeros(4, "f4"))
    return library


class Interface:
    def __init__(self, array):
        self.array, self.__array_interface__ = array, array.__array_interface__


class Dlpack:
    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__


def integers(dtype="i4"):
    return np.arange(5, 9).astype(dtype)


def packed_field():
    records = np.zeros(4, [("value", "i4"), ("flag", "u1")])
    return records["value"]


@pytest.mark.parametrize("wrap", [np.asarray, Interface, Dlpack])
@pytest.mark.parametrize("step", [1, 2, -1])
def test_arrays(kernels, wrap, step):
    x, y = np.arange(8, dtype="i4")[::step], np.zeros(4, "i4")
    x.flags.writeable = False
    kernels.copy(4, wrap(x), wrap(y))
    assert y.tolist() == x[:4].tolist()


@pytest.mark.parametrize("wrap", [np.asarray, Interface])
@pytest.mark.parametrize(
    ("x", "error", "phrase"),
    [
        (integers(">i4"), ValueError, "swapped"),
        (packed_field(), ValueError, "not whole"),
        (np.frombuffer(bytes(17), "i4", offset=1), tilec.LaunchError, "not aligned"),
        (integers("f4"), tilec.LaunchError, "has dtype float32"),
        (integers("c8"), TypeError, "no arrays of"),
        (integers(object), TypeError, "no arrays of"),
        (integers("M8[s]"), TypeError, "no arrays of"),
        (integers(ml_dtypes.int4), TypeError, "no arrays of"),
        (np.zeros(4, PAIR), TypeError, "no arrays of"),
    ],
)
def test_an_array_that_would_be_misread(kernels, wrap, x, error, phrase):
    with pytest.raises(error, match=f"`x`.*{phrase}"):
        kernels.copy(4, wrap(x), integers())


@pytest.mark.parametrize("x", [[5, 6, 7, 8], 5, np.int32(5), "text", np.ndarray])
def test_what_is_no_array(kernels, x):
    with pytest.raises(TypeError, match="`x`: expected an array"):
        kernels.copy(4, x, integers())


@pytest.mark.parametrize("wrap", [np.asanyarray, Interface, Dlpack])
def test_a_read_only_output(kernels, tmp_path, wrap):
    np.save(tmp_path / "y.npy", integers())
    mapped = np.load(tmp_path / "y.npy", mmap_mode="r")
    for y in mapped, np.frombuffer(bytes(16), "i4"), np.broadcast_to(np.int32(0), 4):
        with pytest.raises(ValueError, match=r"`y`.*read-only"):
            kernels.copy(4, integers(), wrap(y))


def test_a_cuda_interface_asks_for_the_cuda_target(kernels):
    x = SimpleNamespace(__cuda_array_interface__=integers().__array_interface__)
    with pytest.raises(ValueError, match="not built for the target cuda"):
        kernels.copy(4, x, x)


def test_numbers(kernels):
    for given in NUMBERS, [np.int64(-3), True, 7, 2**63 - 1, np.True_, 2, np.float32(0.5)]:
        y = np.zeros(7)
        kernels.numbers(1, *given, y)
        assert y.tolist() == [float(number) for number in given]


@pytest.mark.parametrize(
    ("position", "value", "error"),
    [
        *[(i, n, OverflowError) for i, n in [(0, 128), (1, -1), (1, 2**32), (2, 2**63), (3, -1)]],
        *[(i, n, TypeError) for i, n in [(0, 1.5), (4, "False"), (4, None), (5, "1"), (6, None)]],
    ],
)
def test_a_number_that_does_not_fit(kernels, position, value, error):
    given = [-1, 1, 1, 1, True, 1.0, 1.0]
    given[position] = value
    with pytest.raises(error, match=f"`{'abcdefg'[position]}`"):
        kernels.numbers(1, *given, np.zeros(7))


@pytest.mark.parametrize(
    ("grid", "error"),
    [(2**64 + 2, OverflowError), (2**32 + 2, tilec.LaunchError), (2.0, TypeError)],
)
def test_a_grid_that_does_not_fit(kernels, grid, error):
    for given in grid, (grid,):
        with pytest.raises(error, match="grid"):
            kernels.copy(given, integers(), integers())


@pytest.mark.parametrize(
    "value",
    [
        *[np.array([1, 2, 3], dtype) for dtype in ("f4", ">f4", "i4", "f8", "u1")],
        np.float32([1, 0, 2, 0, 3])[::2],
        np.float32([1, 2, 3]).tobytes(),
        np.float32([1, 2, 3]).view("u1"),
        (ctypes.c_int32 * 3)(1, 2, 3),
        (1, 2.0, 3),
    ],
)
def test_a_vector(kernels, value):
    y = np.zeros((1, 3), "f4")
    kernels.vector(1, value, y)
    assert y.tolist() == [[1, 2, 3]]


def test_a_struct(kernels):
    for value in np.array((3, 0.5), PAIR), (3, 0.5):
        y = np.zeros(2, PAIR)
        kernels.pair(2, value, y)
        assert y.tolist() == [(3, 0.5)] * 2
    for wrong in np.float32([3, 0.5]), np.zeros((), "f4,i4"), bytes(4), (3,):
        with pytest.raises(TypeError, match="`value`"):
            kernels.pair(2, wrong, y)


def test_a_list(kernels):
    y = np.zeros(4, "f4")
    kernels.total(1, [integers(ml_dtypes.bfloat16)] * 3, y)
    assert y.tolist() == [15, 18, 21, 24]


def test_torch_tensors(kernels):
    torch = pytest.importorskip("torch")
    x = torch.arange(8, dtype=torch.bfloat16, requires_grad=True)
    y = torch.zeros(4)
    for _ in range(2):
        kernels.total(1, [x[::2], x[4:]], y)
    assert y.tolist() == [8, 14, 20, 26]
    with pytest.raises(ValueError, match="negation"):
        kernels.total(1, [x], torch.zeros(4, dtype=torch.complex64).conj().imag)


def test_warp_values(kernels):
    wp = pytest.importorskip("warp")
    wp.config.quiet = True
    for value in wp.vec3(1, 2, 3), wp.vec3i(4, 5, 6):
        y = wp.array(np.zeros((4, 3)), dtype=wp.vec3, device="cpu")
        kernels.vector(2, value, y[::2])
        assert y.numpy().tolist() == [list(value), [0] * 3] * 2


def test_other_threads_run_during_a_launch(folder):
    library = tilec.load(folder)
    for _ in ("first call", "later call"):
        flags = np.zeros(3, "i4")
        launch = threading.Thread(target=library.wait, args=(1, flags))
        launch.start()
        while not flags[0]:
            pass
        flags[1] = 1
        launch.join()
        assert flags[2] == 1


def test_later_calls_do_not_pass_through_python(folder, monkeypatch):
    library, y = tilec.load(folder), np.zeros(4, "i4")
    library.copy(4, Interface(integers()), integers())
    monkeypatch.delattr(tilec.arguments, "argument")
    library.copy((4,), integers(), Interface(y))
    assert y.tolist() == [5, 6, 7, 8]
