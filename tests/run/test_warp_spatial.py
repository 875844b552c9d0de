"""Trees, meshes and hash grids that C++ builds, against brute force; volumes; wrong handles."""

import ctypes
import itertools
import struct
import subprocess
import zlib
from importlib.util import find_spec
from pathlib import Path

import harness
import numpy as np
import pytest
import tilec
from tilec import build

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
    sources = [harness.KERNELS.parent / "spatial.cpp", *folder.glob("tilec_runtime/spatial/*.cpp")]
    runtime = build.build_runtime(folder)
    subprocess.run([*command, *sources, runtime, "-lz", "-o", folder / "s.so"], check=True)
    host = ctypes.CDLL(str(folder / "s.so"))
    host.tilec_last_error.restype = ctypes.c_char_p
    return library, host


def look(built, points, faces=FACES):
    """The status, and what the kernel finds at first, after a refit and after a rebuild."""
    library, host = built
    lowers, uppers, corners, found = points.copy(), points + np.float32(0.3), CUBE.copy(), []

    @ctypes.CFUNCTYPE(None, *[ctypes.c_uint64] * 3)
    def use(*handles):
        found.append(np.zeros((len(points), 3), np.float32))
        library.look(len(points), *handles, lowers, found[-1])

    boxes, mesh = (lowers.ctypes, uppers.ctypes, len(points)), (corners.ctypes, 8, faces.ctypes, 12)
    return host.with_structures(*boxes, *mesh, use), found


def test_a_grid_of_warps_needs_its_release_if_releases_number_its_cells_differently(built):
    wp = pytest.importorskip("warp")
    points = wp.array(CUBE, wp.vec3, device="cpu")
    tree = wp.Bvh(points, points)
    mesh = wp.Mesh(points, wp.array(FACES.ravel(), int, device="cpu"))

    def neighbours(cells):
        grid, found = wp.HashGrid(4, cells, 4, device="cpu"), np.zeros((8, 3), np.float32)
        grid.build(points, 0.6)
        built[0].look(8, tree.id, mesh.id, grid.id, CUBE, found)
        return found[:, 1].tolist()

    assert neighbours(8) == [*range(1, 9)]
    with pytest.raises(tilec.LaunchError, match="build with `--warp`"):
        neighbours(7)


def by_brute_force(points):
    apart, beyond = points[None] - points[:, None], abs(points) - 1
    labels = np.arange(len(points)) + 1
    boxes = ((apart <= 0.5) & (apart >= -0.3)).all(-1) @ labels
    neighbours = (np.linalg.norm(apart, axis=-1) < 0.6) @ labels
    distances = np.linalg.norm(beyond.clip(0), axis=-1) + beyond.max(-1).clip(None, 0)
    return np.transpose([boxes, neighbours, distances])


@pytest.mark.parametrize("count, places", [(0, 1), (1, 1), (2, 2), (5, 5), (40, 1), (203, 150)])
def test_queries_after_a_build_a_refit_and_a_rebuild(built, rng, count, places):
    points = rng.uniform(-2, 2, (places, 3)).astype(np.float32)[np.arange(count) % places]
    status, found = look(built, points)
    assert status == 0
    expected = [by_brute_force(each) for each in (points, points, points[::-1])]
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_index_that_names_no_point_is_refused(built):
    assert look(built, CUBE, FACES + 1) == (1, [])


def test_null_handle_fails_the_launch(built):
    with pytest.raises(tilec.LaunchError, match="the handle is null"):
        built[0].look(1, 0, 0, 0, CUBE, np.zeros((1, 3), np.float32))


def created(function, *arguments):
    """The id that a C function makes, or its status if that is not 0."""
    made = ctypes.c_uint64()
    return function(*arguments, None, ctypes.byref(made)) or made


def probed(built, points, along):
    library, host = built
    mesh = created(host.tilec_mesh_create, CUBE.ctypes, 8, FACES.ctypes, 12)
    out = np.zeros((2, len(points), 3), np.float32)
    library.probe(len(points), mesh.value, np.float32(points), np.float32(along), out)
    return out


def test_snippets_query_a_mesh_as_kernels_do(built, rng):
    points = rng.uniform(-2, 2, (300, 3))
    by_kernel, by_snippet = probed(built, points, [0.3, -1, 0.2])
    np.testing.assert_array_equal(by_kernel[:, 1], np.sign(abs(points).max(1) - 1))
    assert by_kernel[:, 2].any()
    np.testing.assert_allclose(by_snippet, by_kernel, atol=1e-5)


@pytest.mark.parametrize("zero", [0.0, -0.0])
def test_a_ray_in_the_face_of_a_box_enters_it(built, zero):
    starts = [[-3, y, z] for y in (-1, 0, 1) for z in (-1, 0.5, 1)]
    lengths = probed(built, [*starts, [-3, 1.001, 0]], [1, zero, zero])[..., 2]
    np.testing.assert_array_equal(lengths, [[2] * 9 + [0]] * 2)


def test_stale_and_wrong_handles_have_a_status(built):
    library, host = built
    tree = created(host.tilec_bvh_create, CUBE.ctypes, CUBE.ctypes, 8)
    grid = created(host.tilec_hash_grid_create, 2, 2, 2)
    assert host.tilec_hash_grid_build(grid, CUBE.ctypes, 8, ctypes.c_float(1)) == 0
    stale = []
    for _ in range(300):  # more than an id can count
        stale.append(created(host.tilec_mesh_create, CUBE.ctypes, 8, FACES.ctypes, 12))
        assert host.tilec_spatial_destroy(stale[-1]) == 0
    mesh = created(host.tilec_mesh_create, CUBE.ctypes, 8, FACES.ctypes, 12)
    out = np.zeros((8, 3), np.float32)
    library.look(8, tree.value, mesh.value, grid.value, CUBE, out)
    assert out[:, 1].tolist() == [*range(1, 9)]
    wrong = [tree.value, grid.value, 42, 2**64 - 8, CUBE.ctypes.data + 1]
    for handles, message in [
        ([old.value for old in stale], "is stale"),
        (wrong, "not that of a Mesh"),
    ]:
        for handle in handles:
            with pytest.raises(tilec.LaunchError, match=message):
                library.look(8, tree.value, handle, grid.value, CUBE, out)
            assert host.tilec_mesh_refit(ctypes.c_uint64(handle)) == 1
    assert host.tilec_spatial_destroy(stale[0]) == 1 and host.tilec_mesh_refit(mesh) == 0
    for handle in (mesh.value, CUBE.ctypes.data):
        with pytest.raises(tilec.LaunchError, match="not that of a Volume"):
            library.look_up(1, handle, np.zeros((1, 3), np.int32), out)
    assert created(host.tilec_mesh_create, CUBE.ctypes, 7, FACES.ctypes, 12) == 1


@pytest.fixture
def assets():
    spec = find_spec("warp") or pytest.skip("needs the volumes of Warp's package")
    return Path(spec.origin).parent / "tests/assets"


def looked_up(built, volume, voxels):
    out = np.zeros((len(voxels), 2), np.float32)
    built[0].look_up(len(voxels), volume.value, np.int32(voxels), out)
    return out


def plain_grid(assets):
    """Warp's grid whose voxels from -10 to 10 hold the product of their indices."""
    file = (assets / "test_grid.nvdb").read_bytes()
    start = 16 + 176 + struct.unpack_from("<I", file, 16 + 136)[0]
    return file[:start], zlib.decompress(file[start + 8 :])


def test_volume_in_each_form_of_file(built, assets, rng):
    host, (head, grid), voxels = built[1], plain_grid(assets), rng.integers(-10, 11, (99, 3))
    zipped, plain = (assets / "test_grid.nvdb").read_bytes(), head[:14] + b"\0\0" + head[16:] + grid
    for file, place in [(zipped, 0), (plain, 0), (grid, 0), (zipped + plain + zipped, 2)]:
        volume = created(host.tilec_volume_create, file, ctypes.c_size_t(len(file)), place)
        np.testing.assert_array_equal(looked_up(built, volume, voxels)[:, 0], voxels.prod(1))
        assert host.tilec_spatial_destroy(volume) == 0
    with pytest.raises(tilec.LaunchError, match="is stale"):
        looked_up(built, volume, voxels)


def test_indices_lie_below_their_count(built, assets):
    voxels, count = list(itertools.product(range(-16, 16), repeat=3)), ctypes.c_int64()
    for name, place in [("test_index_grid", 0), ("test_index_grid", 1), ("torus", 0)]:
        volume = created(built[1].tilec_volume_load, bytes(assets / f"{name}.nvdb"), place)
        assert built[1].tilec_volume_index_count(volume, ctypes.byref(count)) == 0
        assert 0 < looked_up(built, volume, voxels)[:, 1].max() < count.value


def test_bad_volume_files_have_a_status(built, assets, rng):
    host, (head, grid) = built[1], plain_grid(assets)
    zipped = (assets / "test_grid.nvdb").read_bytes()

    def fault(file, place=0):
        assert created(host.tilec_volume_create, file, ctypes.c_size_t(len(file)), place) == 6
        return host.tilec_last_error().decode().removeprefix("the volume's file ")

    def changed(offset, number, form="<Q"):
        return grid[:offset] + struct.pack(form, number) + grid[offset + struct.calcsize(form) :]

    assert {fault(zipped[:end]) for end in [*range(220), len(zipped) - 1]} == {"is cut off"}
    assert fault(b"P6 640 480") == "is no NanoVDB file" and fault(zipped, 1) == "has too few grids"
    assert "Blosc" in fault(head[:14] + b"\2\0" + head[16:])
    assert "cannot sample" in fault(changed(636, 9, "<I"))
    assert fault(zipped[:999] + b"x" + zipped[1000:]) == "is corrupt"
    root = 672 + struct.unpack_from("<Q", grid, 696)[0]
    for offset in (672, 680, 688, 696, 704, root + 24, root + 64 + 8):
        assert fault(changed(offset, 2**40 + 2**20)) == "is corrupt"
    assert created(host.tilec_volume_load, bytes(assets), 0) == 6


def test_searches_run_one_thread_at_a_time(tmp_path):
    options = ["--target=cpu", "--remarks", "-o", tmp_path]
    done = harness.run_tilec(harness.ROOT / "samples/raycast/raycast.py", *options)
    assert "one at a time: each searches a spatial structure" in done.stderr


@pytest.mark.parametrize("maker", ["with_textures", "with_textures_of_c"])
def test_textures_that_c_and_cpp_make(built, rng, maker):
    library, host = built
    five, at = np.uint8([10, 250, 30, 90, 170]), rng.uniform(0, 4, (50, 3)).astype(np.float32)
    z, y, x = np.mgrid[:2, :3, :4]
    pairs, out = np.float32(np.stack([x + 10 * y, -z], -1)), np.zeros_like(at)

    @ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)
    def use(line, solid):
        library.textured(50, ctypes.string_at(line, 16), ctypes.string_at(solid, 24), at, out)

    assert getattr(host, maker)(five.ctypes, pairs.ctypes, 3, use) == 1
    assert getattr(host, maker)(five.ctypes, pairs.ctypes, 2, use) == 0
    x, y, z = (at - 0.5).clip(0, [3, 2, 1]).T
    expected = [five[np.int32(at[:, 0] * 5) % 5] / 255, x + 10 * y, -z]
    np.testing.assert_allclose(out.T, expected, atol=1e-5)


PROJECT = f"""cmake_minimum_required(VERSION 3.22)
project(on_gpu CXX)
include(out/warp_spatial.cmake)
add_executable(on_gpu "{harness.KERNELS.parent}/spatial_gpu.cpp")
target_link_libraries(on_gpu PRIVATE warp_spatial_tilec_spatial_cuda)
"""


@pytest.mark.slow
def test_a_gpu_refits_rebuilds_and_samples(tmp_path, backend):
    if backend != "cuda":
        pytest.skip("needs a GPU")
    source = harness.KERNELS / "warp_spatial.py"
    assert harness.run_tilec(source, "-o", tmp_path / "out", "--strict").returncode == 0
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    options = ["-GNinja", "-DTILEC_CPU_DISPATCH=OFF", "-DCMAKE_CUDA_ARCHITECTURES=native"]
    subprocess.run(["cmake", "-S", tmp_path, "-B", tmp_path / "build", *options], check=True)
    subprocess.run(["cmake", "--build", tmp_path / "build"], check=True)
    assert subprocess.check_output(tmp_path / "build/on_gpu", text=True).splitlines() == [
        "refitted: same",
        "rebuilt: same",
        "refitted: same",
        "sampled: same",
        "sampled from C: same",
        "the structure does not lie in managed memory",
    ]
