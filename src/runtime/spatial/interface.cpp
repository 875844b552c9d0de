// The C interface of the spatial structures.
#include "../spatial.h"
#include "../volume.hpp"
#include "registry.hpp"
#include "textures.hpp"

namespace tilec {
namespace {

using namespace spatial;

class CallersMemory : public std::pmr::memory_resource {
 public:
  explicit CallersMemory(const tilec_allocator& allocator) : allocator_(allocator) {}

 private:
  void* do_allocate(size_t bytes, size_t /*alignment*/) override {
    void* memory = allocator_.allocate(allocator_.context, bytes, TILEC_CUDA_MANAGED, nullptr);
    return memory != nullptr ? memory : throw std::bad_alloc();
  }
  void do_deallocate(void* memory, size_t /*bytes*/, size_t /*alignment*/) override {
    allocator_.release(allocator_.context, memory, TILEC_CUDA_MANAGED, nullptr);
  }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  tilec_allocator allocator_;
};

/// `is_given` says that none of the caller's arrays is null.
template <class Structure, class... Arguments>
tilec_status create(bool is_given, const tilec_allocator* memory, uint64_t* id,
                    const Arguments&... arguments) {
  return guarded([&] {
    require(id != nullptr, "`id` is null");
    *id = 0;
    require(is_given, "an argument is null");
    require(memory == nullptr || (memory->allocate != nullptr && memory->release != nullptr),
            "the allocator lacks a function");
    Entry entry{memory != nullptr ? std::make_unique<CallersMemory>(*memory) : nullptr, {}};
    const auto made = std::make_shared<Structure>(
        arguments..., memory != nullptr ? entry.memory.get() : std::pmr::new_delete_resource());
    entry.structure = made;
    const std::lock_guard lock(mutex());
    entries().emplace(made->id(), std::move(entry));
    *id = made->id();
  });
}

const Point* as_points(const float* numbers) { return reinterpret_cast<const Point*>(numbers); }

}  // namespace
}  // namespace tilec

using namespace tilec;
using namespace tilec::spatial;

tilec_status tilec_mesh_create(const float* points, int32_t point_count, const int32_t* indices,
                               int32_t face_count, const tilec_allocator* memory, uint64_t* id) {
  return create<Mesh>(face_count == 0 || (points != nullptr && indices != nullptr), memory, id,
                      as_points(points), point_count, indices, face_count);
}

tilec_status tilec_mesh_refit(uint64_t id) {
  return guarded([&] { find<Mesh>(id).refit(); });
}

tilec_status tilec_bvh_create(const float* lowers, const float* uppers, int32_t count,
                              const tilec_allocator* memory, uint64_t* id) {
  return create<Bvh>(count == 0 || (lowers != nullptr && uppers != nullptr), memory, id,
                     as_points(lowers), as_points(uppers), count);
}

tilec_status tilec_bvh_refit(uint64_t id, const float* lowers, const float* uppers) {
  return guarded([&] {
    require(lowers != nullptr && uppers != nullptr, "an argument is null");
    find<Bvh>(id).refit(as_points(lowers), as_points(uppers));
  });
}

tilec_status tilec_hash_grid_create(int32_t x, int32_t y, int32_t z, const tilec_allocator* memory,
                                    uint64_t* id) {
  return create<HashGrid>(true, memory, id, x, y, z);
}

tilec_status tilec_hash_grid_build(uint64_t id, const float* points, int32_t count, float width) {
  return guarded([&] {
    require(count == 0 || points != nullptr, "`points` is null");
    find<HashGrid>(id).build(as_points(points), count, width);
  });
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
