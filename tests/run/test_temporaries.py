"""What host functions ask of the allocator, and what they do when it fails."""

import ctypes

import harness
import numpy as np
import pytest
import tilec
from tilec.build import build_runtime

POINTER = ctypes.c_void_p
Allocate = ctypes.CFUNCTYPE(POINTER, POINTER, ctypes.c_size_t, ctypes.c_int32, POINTER)
Release = ctypes.CFUNCTYPE(None, POINTER, POINTER, ctypes.c_int32, POINTER)
X = np.arange(5000, dtype=np.float32)


class Allocator(ctypes.Structure):
    _fields_ = (("allocate", Allocate), ("release", Release), ("context", POINTER))

    def __init__(self):
        super().__init__(Allocate(self.take), Release(self.give_back))
        self.sizes, self.taken, self.given_back, self.most = [], [], [], 99

    def take(self, context, size, device_type, stream):
        if len(self.taken) == self.most:
            return None
        self.sizes.append(size)
        self.taken.append(harness.poisoned(size, np.uint8, "unaligned"))
        return self.taken[-1].ctypes.data

    def give_back(self, context, memory, device_type, stream):
        self.given_back.append(memory)


@pytest.fixture(scope="module", params=["cpu", "twin"])
def built(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("temporaries")
    return harness.build(request.param, folder, "temporaries.py"), build_runtime(folder)


@pytest.fixture
def library(built):
    return built[0]


@pytest.fixture
def allocator(built):
    """Each block must come back once, with nothing written around it."""
    runtime, allocator = ctypes.CDLL(str(built[1])), Allocator()
    runtime.tilec_set_allocator(ctypes.byref(allocator))
    yield allocator
    runtime.tilec_set_allocator(None)
    assert sorted(allocator.given_back) == sorted(block.ctypes.data for block in allocator.taken)
    for block in allocator.taken:
        harness.assert_no_stray_writes(block)


def test_no_temporaries_no_allocation(library, allocator):
    assert (library.direct(X) == X + 1).all()
    assert not allocator.sizes


@pytest.mark.parametrize("steps", [1, 20])
def test_one_allocation_whose_buffers_are_reused(library, allocator, steps):
    assert (library.chain(X, steps) == X + 3 * steps + 1).all()
    (size,) = allocator.sizes
    assert size < 4.1 * X.nbytes


def test_a_backward_entry_allocates_once(library, allocator):
    gradient = np.zeros_like(X)
    library.chain_backward(X, 3, X + 10, gradient, X.copy())
    assert (gradient == X).all() and len(allocator.sizes) == 1


def test_a_failed_allocation_comes_before_any_launch(library, allocator):
    allocator.most, out = 0, np.zeros_like(X)
    with pytest.raises(tilec.LaunchError, match=r"chain: cannot allocate \d+ bytes") as failure:
        library.chain(X, 2, out=[out])
    assert failure.value.status == 5 and not out.any()


def test_a_late_failure_gives_back_what_the_call_had(library, allocator):
    length = np.array([9000], np.int32)
    assert (library.late(X, length) == X + 3).all() and len(allocator.sizes) == 2
    allocator.most = 3
    with pytest.raises(tilec.LaunchError, match="late: cannot allocate"):
        library.late(X, length)
    assert len(allocator.sizes) == 3


def test_the_built_in_allocator_follows_the_sizes(library):
    for length in (10, 5000, 70, 900):
        assert (library.chain(X[:length], 1) == X[:length] + 4).all()
        assert (library.late(X[:length], np.array([length], np.int32)) == X[:length] + 3).all()
