"""`tilec::view` of a tensor that DLPack describes."""

import tilec.build
from harness import TILEC
from projects import run

KERNEL = """
import warp as wp

@wp.kernel
def number(out: wp.array2d(dtype=wp.vec2)):
    i, j = wp.tid()
    out[i, j] = wp.vec2(float(i), float(j))
"""
HOST = """
#include <cstdio>
#include "grid.hpp"

enum DLDeviceType { kDLCPU = 1 };
struct DLTensor {
  void* data;
  struct { DLDeviceType device_type; int32_t device_id; } device;
  int32_t ndim;
  struct { uint8_t code, bits; uint16_t lanes; } dtype;
  int64_t *shape, *strides;
  uint64_t byte_offset;
};

int main() {
  int64_t shape[] = {2, 3, 2};
  int64_t by_columns[] = {2, 4, 1};
  for (int64_t* strides : {static_cast<int64_t*>(nullptr), +by_columns}) {
    float values[13] = {9};
    const DLTensor tensor = {values, {kDLCPU, 0}, 3, {2, 32, 1}, shape, strides, sizeof(float)};
    grid::number(tilec::cpu, {2, 3}, tilec::view<float, 3>(tensor));
    for (const float value : values) std::printf("%g", value);
    std::puts("");
  }
}
"""


def test_null_strides_mean_compact(tmp_path):
    (tmp_path / "grid.py").write_text(KERNEL)
    (tmp_path / "main.cpp").write_text(HOST)
    run(TILEC, "grid.py", "-o", ".", "--target", "cpu", cwd=tmp_path)
    runtime = tilec.build.build_runtime(tmp_path)
    run("c++", "-std=c++17", "main.cpp", "grid_cpu.cpp", runtime, "-o", "app", cwd=tmp_path)
    assert run(tmp_path / "app").split() == ["9000102101112", "9001001110212"]
