"""What is particular to blocks on the CPU: borrowed and streamed tiles, and lanes as loops."""

import re

import numpy as np
import pytest
from harness import KERNELS, ROOT, assert_no_stray_writes, cdiv, poisoned, run_tilec


@pytest.fixture(autouse=True)
def on_a_cpu(backend):
    if backend not in ("cpu", "aarch64"):
        pytest.skip("is about the CPU")


@pytest.mark.parametrize(
    ("name", "dtype", "columns", "layout"),
    [
        ("double", np.float32, 2052, "compact"),
        ("double", np.float32, 2051, "compact"),
        ("double", np.float32, 2052, "unaligned"),
        ("double_half", np.float16, 4104, "compact"),
    ],
)
def test_outputs_too_large_for_the_caches(build, rng, name, dtype, columns, layout):
    entry = build("block_memory.py").entries[name]
    x = rng.random((2049, columns), np.float32)
    out = poisoned(x.shape, dtype, layout)
    entry((cdiv(2049, entry.constants["ROWS"]), cdiv(columns, entry.constants["COLUMNS"])), x, out)
    assert np.array_equal(out, (x * 2).astype(dtype))
    assert_no_stray_writes(out)


def test_a_tile_survives_a_store_through_another_parameter(build, rng):
    memory = rng.integers(0, 9, (20, 16)).astype(np.float32)
    x = memory[:16].copy()
    build("block_memory.py").mirror(1, memory[:16], memory[4:])
    np.testing.assert_array_equal(memory[4:], x.cumsum(0) + x.T)


def test_a_huge_tile_needs_neither_stack_nor_more_code(build, rng, tmp_path):
    def signature(size):
        return "--sig", f"mirror = mirror(x=float32[:, :], out=float32[:, :], SIZE={size})"

    x = rng.integers(0, 9, (2048, 2048)).astype(np.float32)
    out = poisoned(x.shape, x.dtype)
    build("block_memory.py", *signature(2048)).mirror(1, x, out)
    assert np.array_equal(out, x.cumsum(0) + x.T)

    def statements(size):
        run_tilec(KERNELS / "block_memory.py", "-o", tmp_path, "--target", "cpu", *signature(size))
        return (tmp_path / "block_memory_cpu.cpp").read_text().count(";")

    assert statements(2048) == statements(256)


def test_every_lane_gets_a_spin_lock(build):
    lock, count = np.zeros(1, np.int32), np.zeros(1, np.int32)
    build("block_lanes.py").locked_count(5001, lock, count)
    assert (lock[0], count[0]) == (0, 5001)


def test_lanes_see_one_anothers_writes_in_each_trip(build):
    x = np.arange(48, dtype=np.int32)
    expected = np.roll(x.reshape(3, 16), -5, axis=1).ravel()
    build("block_lanes.py").rotate(48, x, 5)
    np.testing.assert_array_equal(x, expected)


@pytest.mark.parametrize("grid", [(3, 5, 7), (37, 1, 1), (1, 41, 2), (2, 1, 50), (5, 9, 1)])
def test_each_thread_runs_once_with_its_ids(build, grid):
    out = np.zeros(grid, np.int32)
    build("block_lanes.py").ids(grid, out)
    i, j, k = np.indices(grid)
    np.testing.assert_array_equal(out, 1 + 10000 * i + 100 * j + k)


@pytest.mark.parametrize("grid", [(3, 5), (3, 5, 7), (2, 3, 2, 19), (40, 1, 1), (1, 37, 2)])
def test_threads_that_differ_only_on_further_axes_all_run(build, grid):
    out = np.zeros(grid[:2], np.int32)
    build("block_lanes.py").count_threads(grid, out)
    np.testing.assert_array_equal(out, np.prod(grid[2:]))


@pytest.mark.parametrize("columns", [1, 5, 27, 100])
@pytest.mark.parametrize("scales", [1, 3])
def test_idle_lanes_of_a_row_touch_nothing(build, rng, columns, scales):
    x, scale = rng.normal(size=(7, columns)).astype(np.float32), rng.random(scales, np.float32)
    out = np.full((7, columns + 2), -1.0)
    build("block_lanes.py").bright_parts(x.shape, x, scale, out[:, 1:-1])
    values = np.exp(np.roll(x, 1, axis=1)) * scale[np.arange(7) % scales, None]
    expected = np.pad(np.where(x > 0, values, -1), [(0, 0), (1, 1)], constant_values=-1)
    np.testing.assert_allclose(out, expected, rtol=1e-6)


def test_lanes_choose_from_a_short_row(build, rng):
    table, x = rng.random((2, 27), np.float32), rng.integers(0, 27, 96, np.int32)
    out = np.zeros(96, np.float32)
    build("block_lanes.py").look_up(96, table, x, out)
    np.testing.assert_allclose(out, np.exp(table[1, x]) + np.exp(2 * table[1, x % 20]), rtol=1e-6)


@pytest.mark.parametrize("width", [1, 2, 4])
def test_a_remark_names_rows_too_short_for_vectors(tmp_path, width):
    (tmp_path / "k.py").write_text(f"""\
import cuda.tile as ct
@ct.kernel
def k(x):
    ct.store(x, (0, 0), ct.load(x, (0, 0), (64, {width})) * 2)
""")
    options = ("--sig=k = k(float32[:, :])", "--target=cpu", "--remarks", "-o", tmp_path / "out")
    said = run_tilec(tmp_path / "k.py", *options).stderr
    assert ("rows of 2 are computed without SIMD" in said) == (width == 2)
    assert "rows of 1 " not in said


def test_lanes_are_vectors_only_where_that_pays(tmp_path):
    options = ("--target", "cpu", "--remarks", "-o", tmp_path)
    said = run_tilec(KERNELS / "block_lanes.py", *options).stderr
    assert "`bright_parts`, threads run as SIMD lanes" in said
    assert "`follow`, threads run one at a time: they do too little arithmetic" in said
    assert (tmp_path / "block_lanes_cpu.cpp").read_text().count("tilec::cpu::pick<2") == 2


@pytest.mark.parametrize(
    ("trips", "step", "ahead"),
    [("range(n)", "k", "256"), ("range(n)", "n - 1 - k", "-32"), ("range(n, 0, -1)", "k", "-32")],
)
def test_a_product_prefetches_the_way_its_loop_goes(tmp_path, trips, step, ahead):
    """Eight trips of the rising loop are merged."""
    (tmp_path / "k.py").write_text(f"""\
import warp as wp
@wp.kernel
def gram(x: wp.array2d[float], out: wp.array2d[float], n: int):
    total = wp.tile_zeros((16, 16), float)
    for k in {trips}:
        part = wp.tile_load(x, (16, 32), (0, ({step}) * 32))
        wp.tile_matmul(part, wp.tile_transpose(part), total)
    wp.tile_store(out, total)
""")
    done = run_tilec("k.py", "-o", "out", "--target", "cpu", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert f" {ahead} * part.stride[1]" in (tmp_path / "out/k_cpu.cpp").read_text()


def test_only_blocks_of_little_and_known_work_stay_on_the_caller(tmp_path):
    def few_blocks(source, signature):
        run_tilec(ROOT / source, "-o", tmp_path, "--name=k", "--target=cpu", "--sig", signature)
        found = re.search(r"few_blocks=\*/(\d+)", (tmp_path / "k_cpu.cpp").read_text())
        return int(found[1]) if found else 1

    mirror = KERNELS / "block_memory.py", "k = mirror(float32[:, :], float32[:, :], {})"
    assert few_blocks(mirror[0], mirror[1].format(4)) > 50
    assert few_blocks(mirror[0], mirror[1].format(256)) == 1
    assert few_blocks("samples/matmul/matmul.py", "k = matmul(*[float32[:, :]] * 3, 4, 4, 4)") == 1


def test_scalar_products_are_rounded_before_they_are_added(build, rng, tmp_path):
    """g++ 12 would fuse these, which alternate between a difference and a sum."""
    (tmp_path / "k.py").write_text("""\
import warp as wp
@wp.kernel(enable_backward=False)
def turn(a: wp.array[wp.vec4], b: wp.array[wp.vec4], out: wp.array[wp.vec4]):
    i = wp.tid()
    if i < 0:
        print(i)
    p, q = a[i], b[i]
    out[i] = wp.vec4(
        p[0] * q[0] - p[1] * q[1], p[0] * q[1] + p[1] * q[0],
        p[2] * q[2] - p[3] * q[3], p[2] * q[3] + p[3] * q[2],
    )
""")
    a, b, out = rng.standard_normal((3, 200, 2), np.float32)
    build(tmp_path / "k.py").turn(100, *[array.reshape(100, 4) for array in (a, b, out)])
    (p, q), (r, s) = a.T, b.T
    np.testing.assert_array_equal(out.T, [p * r - q * s, p * s + q * r])
