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

template <class Structure>
Structure& find(uint64_t id) {
  const std::lock_guard lock(mutex());
  const auto found = entries().find(id);
  require(found != entries().end(), "the handle is stale, or was never made");
  const auto* structure = std::any_cast<std::shared_ptr<Structure>>(&found->second.structure);
  require(structure != nullptr, "the handle is of another kind");
  return **structure;
}

}  // namespace tilec::spatial

#endif
