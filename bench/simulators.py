"""Times a simulator's work under Warp's compiler and under tilec's, on one CPU thread or on a GPU.

    python bench/simulators.py [--device cuda] [spatial] [humanoid] [start]

Both sides run this file, so both query the structures that Warp builds, and both pay for Warp's
Python. Both replay the humanoid's step as a graph, which is Warp's best. It is also recorded, and
called from C++. A figure is the least of several runs: of processor time, or on a GPU of the clock.
`start` is the processor time of the first step, compilers included. The last two need mujoco_warp.
"""

import argparse
import os
import pickle
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import warp as wp

# A row's name, its seconds, and the numbers by which the two sides are compared.
Row = tuple[str, float, np.ndarray]
QUERIES = {"cpu": 100_000, "cuda": 1_000_000}
WORLDS = {"cpu": 256, "cuda": 4096}
PARTICLES = 1_000_000
STEPS = 100
HUMANOID = f"{STEPS} steps, as a graph"
PROJECT = """cmake_minimum_required(VERSION 3.22)
project(timed CXX)
include(out/humanoid.cmake)
add_executable(timed "{main}")
target_link_libraries(timed PRIVATE humanoid)
"""


@wp.kernel(enable_backward=False)
def cast_rays(mesh: wp.uint64, starts: wp.array[wp.vec3], out: wp.array[float]):
    i = wp.tid()
    hit = wp.mesh_query_ray(mesh, starts[i], wp.normalize(-starts[i]), 10.0)
    out[i] = wp.where(hit.result, hit.t, 0.0)


@wp.kernel(enable_backward=False)
def find_closest(mesh: wp.uint64, starts: wp.array[wp.vec3], out: wp.array[float]):
    i = wp.tid()
    hit = wp.mesh_query_point_no_sign(mesh, starts[i], 10.0)
    out[i] = wp.length(wp.mesh_eval_position(mesh, hit.face, hit.u, hit.v) - starts[i])


@wp.kernel(enable_backward=False)
def count_near(grid: wp.uint64, points: wp.array[wp.vec3], radius: float, out: wp.array[float]):
    i = wp.hash_grid_point_id(grid, wp.tid())
    count = float(0.0)  # noqa: UP018 - Warp needs it
    for j in wp.hash_grid_query(grid, points[i], radius):
        if wp.length_sq(points[j] - points[i]) < radius * radius:
            count += 1.0
    out[i] = count


def torus(rings: int, sectors: int) -> wp.Mesh:
    i, j = np.mgrid[:rings, :sectors]
    along, around = 2 * np.pi * i / rings, 2 * np.pi * j / sectors
    radius = 1 + 0.4 * np.cos(around)
    points = np.stack([radius * np.cos(along), radius * np.sin(along), 0.4 * np.sin(around)], -1)
    steps = [(0, 0), (1, 0), (1, 1), (0, 0), (1, 1), (0, 1)]
    faces = np.stack([(i + a) % rings * sectors + (j + b) % sectors for a, b in steps], -1)
    return wp.Mesh(wp.array(points.reshape(-1, 3), wp.vec3), wp.array(faces.ravel(), int))


def least_time(work: Callable[[], object], runs: int, reset: Callable[[], object] = int) -> float:
    clock = time.process_time if wp.get_device().is_cpu else time.perf_counter
    times = []
    for _ in range(runs):
        reset()
        wp.synchronize()
        start = clock()
        work()
        wp.synchronize()
        times.append(clock() - start)
    return min(times)


def spatial(options: argparse.Namespace) -> Iterator[Row]:
    random, mesh, queries = np.random.default_rng(1), torus(500, 100), QUERIES[options.device]
    starts = wp.array(random.uniform(-1, 1, (queries, 3)) * [2, 2, 0.6], wp.vec3)
    points = wp.array(random.uniform(0, 100, (PARTICLES, 3)), wp.vec3)
    grid, out = wp.HashGrid(128, 128, 128), wp.zeros(PARTICLES)

    def neighbours() -> None:
        grid.build(points, 1.0)
        wp.launch(count_near, PARTICLES, [grid.id, points, 1.0, out])

    for name, work in {
        "rays": lambda: wp.launch(cast_rays, queries, [mesh.id, starts, out]),
        "closest points": lambda: wp.launch(find_closest, queries, [mesh.id, starts, out]),
        "neighbours, with the rebuild": neighbours,
    }.items():
        work()  # it compiles
        seconds = least_time(work, options.runs * (1 if options.device == "cpu" else 10))
        yield name, seconds, out.numpy()[: PARTICLES if work is neighbours else queries].copy()


def humanoid_source(worlds: int) -> tuple[Any, np.ndarray]:
    """The model, and for each world steady torques of its own, under which it falls over."""
    import mujoco
    import mujoco_warp

    file = Path(mujoco_warp.__file__).parent / "test_data/humanoid/humanoid.xml"
    source = mujoco.MjModel.from_xml_path(str(file))
    return source, np.random.default_rng(1).uniform(-0.2, 0.2, (worlds, source.nu))


def humanoids(worlds: int) -> tuple[Any, Any]:
    import mujoco_warp

    source, controls = humanoid_source(worlds)
    model, data = mujoco_warp.put_model(source), mujoco_warp.make_data(source, nworld=worlds)
    data.ctrl.assign(controls.astype(np.float32))
    return model, data


def humanoid(options: argparse.Namespace) -> Iterator[Row]:
    import mujoco_warp

    model, data = humanoids(WORLDS[options.device])
    first = [(array, wp.clone(array)) for array in (data.qpos, data.qvel, data.qacc_warmstart)]
    mujoco_warp.step(model, data)  # it compiles
    with wp.ScopedCapture() as capture:
        mujoco_warp.step(model, data)

    def timed(name: str, step: Callable[[], object]) -> Row:
        seconds = least_time(
            lambda: [step() for _ in range(STEPS)],
            options.runs,
            lambda: [wp.copy(*pair) for pair in first],
        )
        return name, seconds, data.qpos.numpy().copy()

    if options.device == "cpu":
        yield timed(f"{STEPS} steps, launch by launch", lambda: mujoco_warp.step(model, data))
    yield timed(HUMANOID, lambda: wp.capture_launch(capture.graph))


def start(options: argparse.Namespace) -> Iterator[Row]:
    import mujoco_warp

    model, data = humanoids(WORLDS[options.device])
    before = sum(os.times()[:4])
    mujoco_warp.step(model, data)
    yield "the first step", sum(os.times()[:4]) - before, data.qpos.numpy()


def build_program(options: argparse.Namespace) -> None:
    """Records a step, and links it with humanoid.cpp."""
    import mujoco_warp
    import tilec
    from tilec import build_cuda
    from tilec.hooks import builds

    folder, device = options.folder, options.device
    model, data = humanoids(WORLDS[device])
    with tilec.recording(folder, "step", qpos=data.qpos):
        mujoco_warp.step(model, data)
    (folder / "CMakeLists.txt").write_text(
        PROJECT.format(main=Path(__file__).with_name("humanoid.cpp").resolve())
    )
    own = ["--name=humanoid", f"--target={device}", f"--parts={min(os.cpu_count() or 1, 12)}"]
    own += ["--arch", ",".join(build_cuda.architectures())] if device == "cuda" else []
    subprocess.run([builds.compiler(), "step.py", "-o", "out", *own], cwd=folder, check=True)
    flags = ["-GNinja", "-DTILEC_CPU_DISPATCH=OFF", "-DCMAKE_CXX_FLAGS=-march=native"]
    subprocess.run(["cmake", "-S", folder, "-B", folder / "build", *flags], check=True)
    subprocess.run(["cmake", "--build", folder / "build"], check=True)


def run_side(options: argparse.Namespace, part: str, *flags: str) -> None:
    prefix = ["-m", "tilec", f"--target={options.device}", *flags] * (part != "warp")
    own = [f"--{name}={getattr(options, name)}" for name in ("device", "runs", "folder")]
    command = [sys.executable, *prefix, __file__, f"--part={part}", *own, *options.groups]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)


def rows_of(options: argparse.Namespace, part: str, *flags: str) -> list[Row]:
    run_side(options, part, *flags)
    rows: list[Row] = pickle.loads((options.folder / f"{part}.pickle").read_bytes())
    return rows


def with_fixed_graphs(options: argparse.Namespace) -> Row:
    alone = argparse.Namespace(**vars(options) | {"groups": ["humanoid"]})
    return "the same, with --fixed-graphs", *rows_of(alone, "tilec", "--fixed-graphs")[-1][1:]


def from_cpp(options: argparse.Namespace) -> list[Row]:
    program, poses = options.folder / "build/timed", options.folder / "poses"
    if not program.exists():
        run_side(options, "build")
    printed = subprocess.check_output([program, str(STEPS), str(options.runs), poses])
    found = np.fromfile(poses, np.float32).reshape(WORLDS[options.device], -1)
    names = ["the same, recorded, from C++", "the same, as a graph from C++"]
    times = map(float, re.findall(rb"seconds: (.*)", printed))
    return [(name, seconds, found) for name, seconds in zip(names, times, strict=False)]


def in_c_engine(options: argparse.Namespace) -> Row:
    """It computes in float64."""
    import mujoco

    source, controls = humanoid_source(WORLDS["cpu"])
    data, poses = mujoco.MjData(source), np.zeros((len(controls), source.nq))

    def steps() -> None:
        for world, own in enumerate(controls):
            mujoco.mj_resetData(source, data)
            data.ctrl[:] = own
            mujoco.mj_step(source, data, STEPS)
            poses[world] = data.qpos

    return "the same in MuJoCo's C engine", least_time(steps, options.runs), poses


def report(theirs: Row, ours: Row) -> None:
    """Of each query or world, the largest difference from Warp's numbers."""
    gaps = abs(ours[2] - theirs[2]).reshape(len(ours[2]), -1).max(axis=1)
    differences = " ".join(f"{gap:8.1e}" for gap in np.percentile(gaps, [50, 99, 100]))
    times = f"{1e3 * theirs[1]:9.2f} {1e3 * ours[1]:9.2f} {theirs[1] / ours[1]:6.2f}"
    print(f"{ours[0]:30} {times}  {differences}", flush=True)


def compare(options: argparse.Namespace) -> None:
    os.environ["TILEC_NUM_THREADS"] = "1"
    sides = [rows_of(options, "warp"), rows_of(options, "tilec")]
    print(f"{'':30} {'Warp, ms':>9} {'ms':>9} {'speed':>6}  differences: median, 99%, largest")
    for theirs, ours in zip(*sides, strict=True):
        report(theirs, ours)
        if theirs[0] == HUMANOID:
            if options.device == "cpu":
                report(theirs, with_fixed_graphs(options))
            for row in from_cpp(options):
                report(theirs, row)
            if options.device == "cpu":
                report(theirs, in_c_engine(options))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=["spatial"], help="spatial, humanoid or start")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--folder", type=Path, help="keeps the results, and the program once built")
    parser.add_argument("--part", choices=["warp", "tilec", "build"], help=argparse.SUPPRESS)
    options = parser.parse_args()
    wp.set_device(options.device if options.part else "cpu")
    with tempfile.TemporaryDirectory() as scratch:
        options.folder = (options.folder or Path(scratch)).resolve()
        options.folder.mkdir(exist_ok=True)
        if options.part is None and "start" in options.groups:
            os.environ.update(TILEC_CACHE_DIR=f"{scratch}/tilec", WARP_CACHE_PATH=f"{scratch}/warp")
            for caches in ("empty", "warm"):
                print(f"With {caches} caches:")
                compare(options)
        elif options.part is None:
            compare(options)
        elif options.part == "build":
            build_program(options)
        else:
            groups = {"spatial": spatial, "humanoid": humanoid, "start": start}
            rows = [row for name in options.groups for row in groups[name](options)]
            (options.folder / f"{options.part}.pickle").write_bytes(pickle.dumps(rows))


if __name__ == "__main__":
    main()
