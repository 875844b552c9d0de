// Has the GPU build each structure, and refit and rebuild it as points move about. Its queries must
// find what those of the CPU do, in structures that are made anew. So must its texture samples.
#include <cstdio>
#include <numeric>
#include <random>

#include "tilec_runtime/spatial.h"
#include "tilec_runtime/spatial.hpp"
#include "tilec_runtime/texture.hpp"
#include "warp_spatial.hpp"

namespace {

using warp_spatial::vec3;
constexpr int kCount = 3003;

class ManagedMemory : public std::pmr::memory_resource {
  void* do_allocate(size_t bytes, size_t /*alignment*/) override {
    void* memory = nullptr;
    return cudaMallocManaged(&memory, bytes) == cudaSuccess ? memory : throw std::bad_alloc();
  }
  void do_deallocate(void* memory, size_t /*bytes*/, size_t /*alignment*/) override {
    cudaFree(memory);
  }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
} managed;

/// Prints whether the GPU's numbers, which follow the CPU's, are the same.
void compare(const char* what, std::pmr::vector<float>& both, float tolerance) {
  bool is_same = cudaDeviceSynchronize() == cudaSuccess;
  for (int i = 0; i < 3 * kCount; ++i)
    is_same = is_same && std::abs(std::abs(both[i]) - std::abs(both[3 * kCount + i])) <= tolerance;
  std::printf("%s: %s\n", what, is_same && both[0] != 0 ? "same" : "different");
  std::fill(both.begin(), both.end(), 0.0F);
}

}  // namespace

int main() {
  std::mt19937 random(1);
  std::pmr::vector<vec3> lowers(kCount, &managed);
  std::pmr::vector<vec3> uppers(kCount, &managed);
  std::pmr::vector<int32_t> indices(kCount, &managed);
  std::pmr::vector<float> both(6 * kCount, &managed);
  std::iota(indices.begin(), indices.end(), 0);
  const auto move = [&] {  // to sixty-fourths, whose distances are exact
    const auto number = [&] { return static_cast<float>(random() % 512) / 64 - 4; };
    for (int i = 0; i < kCount; ++i) {
      lowers[i] = {number(), number(), number()};
      uppers[i] = {lowers[i].x + 0.25F, lowers[i].y + 0.25F, lowers[i].z + 0.25F};
    }
  };
  const auto at = tilec::view(lowers.data(), {kCount});
  const auto half = [&](int which) { return tilec::view(&both[3 * kCount * which], {kCount, 3}); };
  const tilec::Cuda gpu = tilec::cuda();

  move();
  tilec::Bvh tree(gpu, lowers.data(), uppers.data(), kCount, &managed);
  tilec::Mesh mesh(gpu, uppers.data(), kCount, indices.data(), kCount / 3, &managed);
  tilec::HashGrid grid(9, 16, 7, &managed);
  grid.build(gpu, lowers.data(), 5, 1.0F);
  cudaDeviceSynchronize();
  for (const bool rebuilds : {false, true, false}) {
    move();
    const tilec::Bvh new_tree(lowers.data(), uppers.data(), kCount);
    const tilec::Mesh new_mesh(uppers.data(), kCount, indices.data(), kCount / 3);
    tilec::HashGrid new_grid(9, 16, 7);
    new_grid.build(lowers.data(), kCount, 0.5F);
    warp_spatial::look(tilec::cpu, {kCount}, new_tree.id(), new_mesh.id(), new_grid.id(), at,
                       half(0));
    rebuilds ? tree.rebuild(gpu, lowers.data(), uppers.data())
             : tree.refit(gpu, lowers.data(), uppers.data());
    rebuilds ? mesh.rebuild(gpu) : mesh.refit(gpu);
    grid.build(gpu, lowers.data(), kCount, 0.5F);
    warp_spatial::look(gpu, {kCount}, tree.id(), mesh.id(), grid.id(), at, half(1));
    compare(rebuilds ? "rebuilt" : "refitted", both, 1e-4F);
  }

  const std::vector<uint8_t> bytes = {10, 250, 30, 90, 170};
  const auto sample = [&](auto target, int which) {
    const tilec::Texture line(target, bytes.data(), {5},
                              {1, true, true, tilec::texture::Edge::Wrap});
    const tilec::Texture solid(target, &uppers[0].x, {5, 4, 3}, {2, true, false});
    warp_spatial::textured(target, {kCount}, line.as<warp_spatial::Texture1D>(),
                           solid.as<warp_spatial::Texture3D>(), at, half(which));
    cudaDeviceSynchronize();
  };
  sample(tilec::cpu, 0);
  sample(gpu, 1);
  compare("sampled", both, 0.05F);  // a texture unit's weights have 8 bits

  const tilec_texture_description five = {bytes.data(),   tilec::kDType<uint8_t>, 1, {5}, 1, 0, 0,
                                          TILEC_EDGE_WRAP};
  const tilec_texture_description pairs = {
      &uppers[0].x, tilec::kDType<float>, 3, {5, 4, 3}, 2, 0, 1, TILEC_EDGE_CLAMP};
  warp_spatial::Texture1D line{};
  warp_spatial::Texture3D solid{};
  tilec_texture_create_cuda(nullptr, &five, &line);
  tilec_texture_create_cuda(nullptr, &pairs, &solid);
  sample(tilec::cpu, 0);
  warp_spatial::textured(gpu, {kCount}, line, solid, at, half(1));
  compare("sampled from C", both, 0.05F);
  tilec_spatial_destroy(line.tex);
  tilec_spatial_destroy(solid.tex);

  uint64_t on_heap = 0;
  tilec_hash_grid_create(2, 2, 2, nullptr, &on_heap);
  tilec_hash_grid_build_cuda(nullptr, on_heap, &lowers[0].x, kCount, 1);
  std::puts(tilec_last_error());
}
