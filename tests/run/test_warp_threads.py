"""Warp's per-thread kernel language."""

import ctypes
import math

import numpy as np
import pytest
import tilec
from devices import Struct
from numpy.testing import assert_allclose, assert_array_equal

F32, I32 = np.float32, np.int32


@pytest.fixture
def lib(build):
    return build("warp_threads.py")


def test_saxpy_with_a_partial_block(lib, rng):
    x, y = rng.standard_normal((2, 1000), F32)
    expected = 2.5 * x + y
    lib.saxpy(1000, 2.5, x, y)
    assert_allclose(y, expected, atol=1e-6)


def test_one_over_a_square_root_rounds_twice(lib, rng):
    any_bits = rng.integers(0, 0x7F800000, 10_000, I32).view(F32)
    x = np.concatenate([any_bits, F32([0, -0.0, -1, np.inf, np.nan])])
    y = np.zeros_like(x)
    lib.one_over_sqrt(len(x), x, y)
    with np.errstate(all="ignore"):
        assert_array_equal(y, 1 / np.sqrt(x))


def test_promised_extents_and_contiguous_axes_are_checked(lib, rng):
    x, out = rng.standard_normal((4, 6, 3), F32), np.zeros(6, F32)
    lib.shifted(6, x[::2], out)
    assert_array_equal(out, x[2, :, 1] + 2)
    for arrays in [(x[:2, ::2], out), (x[:2], out[::2]), (x, out)]:
        with pytest.raises(tilec.LaunchError, match="its signature says"):
            lib.shifted(3, *arrays)


def test_thread_ids_run_row_major(lib):
    out, leading = np.zeros((3, 5, 7), I32), np.zeros(3, I32)
    lib.ids((3, 5, 7), out, leading)
    assert_array_equal(out, np.tensordot([100, 10, 1], np.indices(out.shape), 1))
    assert_array_equal(leading, 35)


def test_integer_rules(lib):
    out = np.zeros((2, 8), I32)
    lib.integer_rules(2, I32([-7, 7]), I32([2, -2]), out)
    assert out.tolist() == [[-3, -3, -1, -4, 118, 0, 4, 7], [-3, -3, 1, 3, -124, 0, 4, -7]]


def test_a_named_literal_converts_exactly(lib):
    out = np.zeros(3)
    lib.literals(1, out)
    assert out.tolist() == [0.1, float(F32(0.1)), 2**24]


def test_an_array_variable_may_change_its_rank(lib):
    a, out = np.arange(24, dtype=I32).reshape(2, 3, 4), np.zeros(1, I32)
    lib.narrowing(1, a, out)
    assert out[0] == a[1, 2, 3]


def test_only_a_variable_advances_as_a_random_state(lib):
    states, out = np.uint32([7]), np.zeros(4, F32)
    lib.stored_state(1, states, out)
    assert states[0] == 7 and out[0] == out[1] == out[2] != out[3]


def test_float_rules(lib):
    x, out = F32([0, 2.5, -1.25, 1]), np.zeros((4, 12), F32)
    lib.float_rules(4, x, out)
    expected = [
        [1, 1, -1, 1],
        [0, 0, 1, 0],
        [0, 3, -1, 1],
        [0, 2, -1, 1],
        [0, 0.5, -0.25, 0],
        [0, np.pi / 2, -np.pi / 2, np.pi / 2],
        [-1] * 4,
        [0, 1, -1, 0],
        [0, 0.5, -1.25, 1],
        [2048, 2052, 2046, 2048],
        [np.inf] * 4,
    ]
    assert_allclose(out.T[:-1], expected, rtol=1e-6)
    assert_allclose([math.erf(y) for y in out[:, -1]], x / 4, rtol=1e-6)


def test_control_flow(lib):
    n, out = I32([6, 0, 27, 12]), np.full((4, 3), -1, I32)
    lib.control(4, n, out)
    for count, steps, row in zip(n, [8, None, 111, 9], out.tolist(), strict=True):
        total = sum(k for k in range(5, count, 2) if k % 3)
        assert row == ([steps, total, sum(range(count % 4, count, 4))] if steps else [-1] * 3)


def test_overloads_references_and_static(lib):
    out = I32([0, 1, 0])
    lib.functions(1, out)
    assert out.tolist() == [123, 31, 99]


def test_kernels_from_a_factory(lib):
    wide, narrow = np.float64([3, 7]), np.uint8([3, 100])
    lib.scale64(2, wide)
    lib.scale8(2, narrow)
    assert wide.tolist() == [3 * 0.1, 7 * 0.1] and narrow.tolist() == [9, 44]


def test_vectors_and_matrices(lib, rng):
    m = rng.standard_normal((5, 3, 3), F32) + 3 * np.eye(3, dtype=F32)
    v, out = rng.standard_normal((5, 3), F32), np.zeros((5, 7, 3), F32)
    lib.algebra(5, m, v, out)
    for i, (a, x) in enumerate(zip(m, v, strict=True)):
        expected = [
            a @ x,
            x @ a,
            np.linalg.solve(a, x),
            np.cross(a[0], x) - [0, 9.5, 0],
            [np.linalg.det(a), np.linalg.norm(x), a[i % 3, (i + 1) % 3]],
            x * np.eye(3)[i % 3],
            [0, 0, 0],
        ]
        assert_allclose(out[i], expected, rtol=1e-5, atol=1e-5)


def test_threads_write_single_components(lib):
    m = np.ones((2, 3, 3), F32)
    lib.components((3, 3, 100), m)
    assert_array_equal(m.reshape(2, 9), [1 + 100 * np.arange(9), np.arange(9)])


@pytest.mark.parametrize("angle", [0.7, 1.5])
def test_rotations(lib, rng, angle):
    axis, v = F32([2, -1, 2]) / 3, rng.standard_normal((4, 3), F32)
    out = np.zeros((4, 5, 3), F32)
    lib.rotations(4, axis, angle, v, out)

    def turn(by):
        along = np.outer(v @ axis, axis)
        return along + (v - along) * np.cos(by) + np.cross(axis, v) * np.sin(by)

    expected = [turn(angle), turn(2 * angle), turn(angle) + F32([1, 2, 3]), v, turn(angle / 2)]
    assert_allclose(out, np.stack(expected, 1), atol=1e-5)


def test_decompositions(lib, rng):
    m = np.concatenate([rng.standard_normal((20, 3, 3)), [np.eye(3), np.zeros((3, 3))]]).astype(F32)
    out = np.zeros((len(m), 7, 3, 3), F32)
    lib.decompose(len(m), m, out)
    for a, (u, sigma, v, q, r, vectors, values) in zip(m, out, strict=True):
        assert_allclose([u @ sigma @ v.T, q @ r], [a, a], atol=1e-4)
        assert_allclose(vectors @ values @ vectors.T, a + a.T, atol=1e-4)
        assert_allclose([x @ x.T for x in (u, v, q, vectors)], [np.eye(3)] * 4, atol=1e-5)
        assert_allclose(abs(np.diag(sigma)), np.linalg.svd(a)[1], atol=1e-4)
        assert_array_equal(r, np.triu(r))


class ArrayField(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("grad", ctypes.c_void_p),
        ("shape", ctypes.c_int32 * 4),
        ("strides", ctypes.c_int32 * 4),
        ("ndim", ctypes.c_int32),
    )


class World(ctypes.Structure):
    _fields_ = (("dt", ctypes.c_float), ("wind", ArrayField), ("pull", ctypes.c_float * 3))


def test_structs_have_warps_layout(lib, rng, backend):
    if backend == "aarch64":
        pytest.skip("the emulator is not given what a struct points to")
    fields = [("alive", "?"), ("position", "3f"), ("mass", "d"), ("kind", "h")]
    particles = np.zeros(3, np.dtype(fields, align=True))
    particles["alive"], particles["position"], particles["mass"] = [1, 0, 1], 1, 5
    wind = rng.standard_normal((3, 3), F32)
    world = World(0.5, ArrayField(wind.ctypes.data, None, (3,), (12,), 1), (1, 2, 3))
    if backend != "cpu":
        world = Struct(bytes(world), {World.wind.offset: wind})
    lib.advance(3, world, particles.view(np.uint8).reshape(3, -1))
    expected = 1 + (wind + F32([1, 2, 3])) / 2
    expected[1] = 0
    assert_allclose(particles["position"], expected, atol=1e-6)
    assert particles[["alive", "mass", "kind"]].tolist() == [(1, 5, 0), (1, 0.1, 0), (1, 5, 2)]


def test_atomics_and_a_spin_lock(lib, rng):
    x = rng.integers(-99, 99, 700, I32)
    out, sums = np.zeros(5, I32), np.zeros((1, 2), F32)
    lib.atomics(700, x, out, sums, np.zeros(1, I32))
    assert out.tolist() == [x.max(), x.min(), -x.sum(), np.bitwise_xor.reduce(x), 700]
    assert sums.tolist() == [[700, x.sum()]]


@pytest.mark.parametrize("maybe", [None, I32([8])])
def test_slices_and_null_arrays(lib, maybe):
    a, out = np.arange(20, dtype=I32).reshape(4, 5), np.zeros(4, I32)
    lib.slices(1, a, maybe, out)
    assert out.tolist() == [33, a[1:, ::-2][1, 1], 17, -1 if maybe is None else 8]


def test_random_numbers_are_warps(lib):
    out = np.zeros(4004, F32)
    lib.randoms(1, 42, out)
    assert out[[0, 1, 3]].tolist() == [F32(0.494278312), 99, 0]
    assert_allclose(out[2], -0.818083882, rtol=1e-5)
    assert_allclose([out[4:].mean(), out[4:].var()], 40, rtol=0.05)


def test_noise_is_periodic_and_has_its_curl(lib, rng):
    step = 1 / 256
    points = (
        rng.uniform(0, 3, (50, 1, 2)) + np.array([[0, 0], [4, 8], [step, 0], [-step, 0]])
    ).astype(F32)
    out = np.zeros((200, 4), F32)
    lib.noises(200, points.reshape(200, 2), out)
    here, moved, right, left = out.reshape(50, 4, 4).transpose(1, 2, 0)
    assert here[0].std() > 0.1
    assert_allclose([here[1], moved[1]], [here[0]] * 2, atol=1e-5)
    assert_allclose((right[0] - left[0]) / (2 * step), here[3], atol=2e-3)


def test_printing_and_expectations(lib, capfd):
    lib.reports(1, 1.5)
    assert capfd.readouterr().out == (
        "1.5 2 \n7% of 1.50 units\nTrue\n"
        "Error, expect_near() failed:\n\t Expected: 2\n\t Actual: 1.5\n"
    )
