"""Times a simulator's work on one CPU thread, under Warp's compiler and under tilec's.

    python bench/simulators.py [spatial] [humanoid]

Both sides run this file, so both query the structures that Warp builds, and both pay for Warp's
Python. A figure is the least processor time of several runs. `humanoid` needs mujoco_warp.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import warp as wp

# A row's name, its work, and a number by which the two sides' results are compared.
Row = tuple[str, Callable[[], object], Callable[[], float]]
QUERIES = 100_000
PARTICLES = 1_000_000
WORLDS = 256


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


def spatial() -> Iterator[Row]:
    random, mesh = np.random.default_rng(1), torus(500, 100)
    starts = wp.array(random.uniform(-1, 1, (QUERIES, 3)) * [2, 2, 0.6], wp.vec3)
    out = wp.zeros(PARTICLES)

    def total() -> float:
        return float(out.numpy().sum(dtype=np.float64))

    yield "rays", lambda: wp.launch(cast_rays, QUERIES, [mesh.id, starts, out]), total
    yield "closest points", lambda: wp.launch(find_closest, QUERIES, [mesh.id, starts, out]), total
    points = wp.array(random.uniform(0, 100, (PARTICLES, 3)), wp.vec3)
    grid = wp.HashGrid(128, 128, 128)

    def neighbours() -> None:
        grid.build(points, 1.0)
        wp.launch(count_near, PARTICLES, [grid.id, points, 1.0, out])

    yield "neighbours, with the rebuild", neighbours, total


def humanoid() -> Iterator[Row]:
    import mujoco
    import mujoco_warp

    file = Path(mujoco_warp.__file__).parent / "test_data/humanoid/humanoid.xml"
    source = mujoco.MjModel.from_xml_path(str(file))
    model, data = mujoco_warp.put_model(source), mujoco_warp.make_data(source, nworld=WORLDS)

    def steps() -> None:
        for _ in range(5):
            mujoco_warp.step(model, data)

    yield f"5 steps of {WORLDS} humanoids", steps, lambda: float(abs(data.qpos.numpy()).sum())


def measure(groups: list[str]) -> None:
    wp.set_device("cpu")
    results = {}
    for group in groups:
        for name, work, outcome in {"spatial": spatial, "humanoid": humanoid}[group]():
            times = []
            for _ in range(4):  # the first compiles
                start = time.process_time()
                work()
                times.append(time.process_time() - start)
            results[name] = min(times[1:]), outcome()
    print(json.dumps(results))


def main(groups: list[str]) -> None:
    sides = []
    for prefix in ([], ["-m", "tilec", "--target=cpu"]):
        command = [sys.executable, *prefix, __file__, "--measure", *groups]
        settings = os.environ | {"TILEC_NUM_THREADS": "1"}
        done = subprocess.run(command, env=settings, stdout=subprocess.PIPE, check=True)
        sides.append(json.loads(done.stdout.splitlines()[-1]))
    print(f"{'':30} {'Warp, ms':>9} {'tilec, ms':>9} {'speed':>6}")
    for name, (theirs, expected) in sides[0].items():
        ours, found = sides[1][name]
        verdict = "" if np.isclose(found, expected, rtol=1e-4) else f"  WRONG: {found}, {expected}"
        print(f"{name:30} {1e3 * theirs:9.1f} {1e3 * ours:9.1f} {theirs / ours:6.2f}{verdict}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        measure(sys.argv[2:])
    else:
        main(sys.argv[1:] or ["spatial"])
