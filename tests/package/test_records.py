"""Warp's vectors and structs in the generated C and C++ headers."""

import subprocess

import harness
import tilec.build

KERNELS = """
import warp as wp

@wp.struct
class Body:
    awake: bool
    pose: wp.transform
    tint: wp.vec3h
    mass: wp.float64

@wp.struct
class Scene:
    inertia: wp.mat22
    pushes: wp.array[wp.vec3]

@wp.kernel
def push(scene: Scene, lift: wp.vec3, bodies: wp.array[Body], out: wp.array[wp.vec3]):
    i = wp.tid()
    bodies[i].pose.p += scene.pushes[i] * scene.inertia[1, 0] + lift
    out[i] = bodies[i].pose.p * float(bodies[i].mass)

def make_touch(dtype):
    @wp.struct
    class Cell:
        value: dtype

    @wp.kernel
    def touch(cell: Cell):
        pass

    return touch

touch8, touch64 = make_touch(wp.int8), make_touch(wp.int64)
# tilec: touch_narrow = touch8
# tilec: touch_wide = touch64
"""
HOST = """
#include <cstddef>
#include <cstdio>
#include "sim.hpp"

static_assert(sizeof(sim::Body) == 48 && offsetof(sim::Body, mass) == 40);
static_assert(sizeof(sim::Scene) == 72 && sizeof(sim::vec3h) == 6);
static_assert(sizeof(sim::Cell) == 1 && sizeof(sim::Cell_2) == 8);

int main() {
  const sim::vec3 pushes[] = {{1, 2, 3}, {0, 0, 0}, {4, 5, 6}};
  sim::Body bodies[2] = {};
  bodies[1].mass = 2;
  float out[2][3];
  sim::Scene scene = {{{{0, 0}, {10, 0}}}, tilec::array_field(tilec::view(pushes, {2}, {2}))};
  const auto launch = [&] {
    sim::push(tilec::cpu, {2}, scene, {0, 0, 1}, tilec::view(bodies, {2}),
              tilec::view(out[0], {2, 3}));
  };
  launch();
  printf("%g %g %g\\n", bodies[0].pose.p.z, out[1][0], out[1][2]);
  sim::touch_wide(tilec::cpu, {1}, sim::Cell_2{7});
  scene.pushes.ndim = 2;
  try {
    launch();
  } catch (const tilec::Error& error) {
    puts(error.what());
  }
}
"""


def test_structs_cross_the_interface(tmp_path):
    (tmp_path / "sim.py").write_text(KERNELS)
    (tmp_path / "main.cpp").write_text(HOST)
    (tmp_path / "header.c").write_text('#include "sim.h"\n')
    done = harness.run_tilec("sim.py", "-o", "out", "--target", "cpu", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    strict = ["-Wall", "-Wextra", "-Werror", "-Iout"]
    runtime = tilec.build.build_runtime(tmp_path / "out")
    for command in (
        ["cc", "-std=c99", "-pedantic", *strict, "-fsyntax-only", "header.c"],
        ["c++", "-std=c++17", *strict, "main.cpp", "out/sim_cpu.cpp", runtime, "-o", "app"],
    ):
        subprocess.run(command, cwd=tmp_path, check=True)
    done = subprocess.run([tmp_path / "app"], capture_output=True, text=True, check=True)
    values, error = done.stdout.splitlines()
    assert values == "31 80 122"
    assert "`scene_pushes`" in error
