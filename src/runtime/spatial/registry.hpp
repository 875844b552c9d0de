// The structures that the C interface has made, by their ids.
#ifndef TILEC_SPATIAL_REGISTRY_HPP
#define TILEC_SPATIAL_REGISTRY_HPP

#include <any>
#include <map>
#include <memory>

#include "../check.hpp"
#include "../spatial.hpp"

namespace tilec::spatial {

struct Entry {
  std::unique_ptr<std::pmr::memory_resource> memory;
  std::any structure;  ///< a shared_ptr
};

inline std::mutex& mutex() {
  static std::mutex one;
  return one;
}

/// Never destroyed, since an allocator may have ended by then.
inline std::map<uint64_t, Entry>& entries() {
  static auto* const all = new std::map<uint64_t, Entry>;
  return *all;
}

inline void require(bool holds, const char* fault) {
  if (!holds) throw std::invalid_argument(fault);
}

template <class Action>
tilec_status guarded(const Action& action) {
  try {
    action();
    return TILEC_OK;
  } catch (const Error& error) {
    return error.status();
  } catch (const std::bad_alloc&) {
    return fail(TILEC_OUT_OF_MEMORY, "no room for a spatial structure");
  } catch (const std::logic_error& error) {
    return fail(TILEC_BAD_ARGUMENT, "%s", error.what());
  }
}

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

inline const Point* points_of(const float* numbers) {
  return reinterpret_cast<const Point*>(numbers);
}

template <class Target>
tilec_status create_mesh(Target target, const float* points, int32_t point_count,
                         const int32_t* indices, int32_t face_count, const tilec_allocator* memory,
                         uint64_t* id) {
  return create<Mesh>(face_count == 0 || (points != nullptr && indices != nullptr), memory, id,
                      target, points_of(points), point_count, indices, face_count);
}

template <class Target>
tilec_status create_bvh(Target target, const float* lowers, const float* uppers, int32_t count,
                        const tilec_allocator* memory, uint64_t* id) {
  return create<Bvh>(count == 0 || (lowers != nullptr && uppers != nullptr), memory, id, target,
                     points_of(lowers), points_of(uppers), count);
}

template <class Structure>
Structure& find(uint64_t id) {
  const std::lock_guard lock(mutex());
  const auto found = entries().find(id);
  require(found != entries().end(), "the handle is stale, or was never made");
  const auto* structure = std::any_cast<std::shared_ptr<Structure>>(&found->second.structure);
  require(structure != nullptr, "the handle is of another kind");
  return **structure;
}

template <class Target>
tilec_status fit_bvh(Target target, uint64_t id, const float* lowers, const float* uppers,
                     Fit how) {
  return guarded([&] {
    require(lowers != nullptr && uppers != nullptr, "an argument is null");
    Bvh& tree = find<Bvh>(id);
    how == Fit::Sort ? tree.rebuild(target, lowers, uppers) : tree.refit(target, lowers, uppers);
  });
}

template <class Target>
tilec_status build_grid(Target target, uint64_t id, const float* points, int32_t count,
                        float width) {
  return guarded([&] {
    require(count == 0 || points != nullptr, "`points` is null");
    find<HashGrid>(id).build(target, points, count, width);
  });
}

}  // namespace tilec::spatial

#endif
