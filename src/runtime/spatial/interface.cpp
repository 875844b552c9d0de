// The spatial structures on the CPU, and their C interface.
#include "../spatial.h"
#include "../volume.hpp"
#include "registry.hpp"
#include "textures.hpp"
#include "updates.hpp"

template struct tilec::spatial::Updates<tilec::Cpu>;

using namespace tilec;
using namespace tilec::spatial;

tilec_status tilec_mesh_create(const float* points, int32_t point_count, const int32_t* indices,
                               int32_t face_count, const tilec_allocator* memory, uint64_t* id) {
  return create_mesh(cpu, points, point_count, indices, face_count, memory, id);
}

tilec_status tilec_mesh_refit(uint64_t id) {
  return guarded([&] { find<Mesh>(id).refit(); });
}

tilec_status tilec_mesh_rebuild(uint64_t id) {
  return guarded([&] { find<Mesh>(id).rebuild(); });
}

tilec_status tilec_bvh_create(const float* lowers, const float* uppers, int32_t count,
                              const tilec_allocator* memory, uint64_t* id) {
  return create_bvh(cpu, lowers, uppers, count, memory, id);
}

tilec_status tilec_bvh_refit(uint64_t id, const float* lowers, const float* uppers) {
  return fit_bvh(cpu, id, lowers, uppers, Fit::KeepOrder);
}

tilec_status tilec_bvh_rebuild(uint64_t id, const float* lowers, const float* uppers) {
  return fit_bvh(cpu, id, lowers, uppers, Fit::Sort);
}

tilec_status tilec_hash_grid_create(int32_t x, int32_t y, int32_t z, const tilec_allocator* memory,
                                    uint64_t* id) {
  return create<HashGrid>(true, memory, id, x, y, z);
}

tilec_status tilec_hash_grid_build(uint64_t id, const float* points, int32_t count, float width) {
  return build_grid(cpu, id, points, count, width);
}

tilec_status tilec_volume_load(const char* path, int32_t grid, const tilec_allocator* memory,
                               uint64_t* id) {
  return create<Volume>(path != nullptr, memory, id, std::string(path != nullptr ? path : ""),
                        grid);
}

tilec_status tilec_volume_create(const void* file, size_t bytes, int32_t grid,
                                 const tilec_allocator* memory, uint64_t* id) {
  return create<Volume>(file != nullptr, memory, id, Volume::Bytes{file, bytes}, grid);
}

tilec_status tilec_volume_index_count(uint64_t id, int64_t* count) {
  return guarded([&] {
    require(count != nullptr, "`count` is null");
    *count = find<Volume>(id).index_count();
  });
}

tilec_status tilec_texture_create(const tilec_texture_description* description, void* texture) {
  return create_texture(cpu, description, texture);
}

tilec_status tilec_spatial_destroy(uint64_t id) {
  return guarded([&] {
    std::unique_lock lock(mutex());
    const auto taken = entries().extract(id);
    lock.unlock();
    require(!taken.empty(), "the handle is stale, or was never made");
  });
}
