// Brings spatial structures up to date on one target, by the host functions of
// spatial_builders.hpp. tilec compiled those from the same Python that recordings use.
#ifndef TILEC_SPATIAL_UPDATES_HPP
#define TILEC_SPATIAL_UPDATES_HPP

#include "../spatial.hpp"
#include "tilec_runtime/spatial/spatial_builders.hpp"

namespace tilec::spatial {

inline uint64_t bare_id(const void* layout) { return reinterpret_cast<uint64_t>(layout); }

template <class Target>
void Updates<Target>::fit(Target target, const TreeLayout& tree, int32_t items, Fit how) {
  if (items == 0) return;
  if (how == Fit::Sort)
    spatial_builders::rebuild_tree(target, bare_id(&tree), items);
  else
    spatial_builders::refit_tree(target, bare_id(&tree), items);
}

template <class Target>
void Updates<Target>::measure(Target target, const MeshLayout& mesh, int32_t faces) {
  if (faces > 0) spatial_builders::measure_mesh(target, bare_id(&mesh), faces);
}

template <class Target>
void Updates<Target>::fill(Target target, const GridLayout& grid, int32_t cells, const void* points,
                           int32_t count, float width) {
  const auto* first = static_cast<const spatial_builders::vec3*>(points);
  spatial_builders::build_grid(target, bare_id(&grid), view(first, {count}), width, cells);
}

}  // namespace tilec::spatial

#endif
