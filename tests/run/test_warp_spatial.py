"""Trees, meshes and hash grids that C++ builds, against brute force."""

import ctypes
import itertools
import subprocess

import harness
import numpy as np
import pytest
import tilec

CUBE = np.float32(list(itertools.product([-1, 1], repeat=3)))
SIDES = np.int32(
    [[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]]
)
FACES = SIDES[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3).copy()


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spatial")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TILEC_CXXFLAGS", "-O0")
        library = harness.build("cpu", folder, "warp_spatial.py")
    command = [
        "c++",
        "-std=c++17",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-shared",
        "-fPIC",
        f"-I{folder}",
    ]
    subprocess.run(
        [*command, harness.KERNELS.parent / "spatial.cpp", "-o", folder / "s.so"], check=True
    )
    return library, ctypes.CDLL(str(folder / "s.so")).with_structures


def look(built, points, faces=FACES):
    """The status, and what the kernel finds before and after everything has moved."""
    library, with_structures = built
    lowers, uppers, corners, found = points.copy(), points + np.float32(0.3), CUBE.copy(), []

    @ctypes.CFUNCTYPE(None, *[ctypes.c_uint64] * 3)
    def use(*handles):
        found.append(np.zeros((len(points), 3), np.float32))
        library.look(len(points), *handles, lowers, found[-1])

    boxes, mesh = (lowers.ctypes, uppers.ctypes, len(points)), (corners.ctypes, 8, faces.ctypes, 12)
    return with_structures(*boxes, *mesh, use), found


@pytest.mark.parametrize("count", [1, 5, 203])
def test_queries_before_and_after_a_refit(built, rng, count):
    points = rng.uniform(-2, 2, (count, 3)).astype(np.float32)
    apart, labels, beyond = points[None] - points[:, None], np.arange(count) + 1, abs(points) - 1
    expected = [
        ((apart <= 0.5) & (apart >= -0.3)).all(-1) @ labels,
        (np.linalg.norm(apart, axis=-1) < 0.6) @ labels,
        np.linalg.norm(beyond.clip(0), axis=-1) + beyond.max(-1).clip(None, 0),
    ]
    status, found = look(built, points)
    assert status == 0
    np.testing.assert_allclose(found, [np.transpose(expected)] * 2, atol=1e-5)


def test_index_that_names_no_point_is_refused(built):
    assert look(built, CUBE, FACES + 1) == (1, [])


def test_null_handle_fails_the_launch(built):
    with pytest.raises(tilec.LaunchError, match="the handle is null"):
        built[0].look(1, 0, 0, 0, CUBE, np.zeros((1, 3), np.float32))
