// What kernels read of trees, meshes and hash grids. The layouts are Warp's.
#ifndef TILEC_SPATIAL_LAYOUTS_HPP
#define TILEC_SPATIAL_LAYOUTS_HPP

#include <array>

#include "../records.h"

namespace tilec::spatial {

using Point = std::array<float, 3>;

struct alignas(16) Corner {
  Point point;
  uint32_t link;
};

struct TreeLayout {
  const Corner* node_lowers;
  const Corner* node_uppers;
  const int32_t* node_parents;
  const int32_t* node_counts;
  const int32_t* order;
  int32_t max_depth, max_nodes, num_nodes, num_leaves;
  const int32_t* root;
  const Point* item_lowers;
  const Point* item_uppers;
  const int32_t* item_groups;
  int32_t num_items, leaf_size, constructor;
  void* context;
};

struct MeshLayout {
  tilec_array_field points, velocities, indices;
  const Point* face_lowers;
  const Point* face_uppers;
  const void* moments;
  int32_t num_points, num_faces;
  TreeLayout tree;
  void* context;
  float average_edge_length;
};

struct GridLayout {
  const int32_t* point_cells;
  const int32_t* point_ids;
  const uint64_t* point_keys;
  const int32_t* cell_starts;
  const int32_t* cell_ends;
  std::array<int32_t, 3> cells;
  int32_t num_points, max_points, max_keys, has_groups;
  void* context;
  float cell_width, inverse_width;
};

}  // namespace tilec::spatial

#endif
