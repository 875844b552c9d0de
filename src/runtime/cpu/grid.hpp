// Where a block and its lanes stand in the grid.
#ifndef TILEC_CPU_GRID_HPP
#define TILEC_CPU_GRID_HPP

#include "../scalar.hpp"
#include "../tilec.h"

namespace tilec::cpu {

/// How many blocks a grid has, if each takes `per_block` of its points.
TILEC_INLINE int64_t block_count(const tilec_grid& grid, int per_block = 1) {
  const int64_t size = grid.extent[0] * grid.extent[1] * grid.extent[2] * grid.extent[3];
  return size / per_block + (size % per_block != 0 ? 1 : 0);
}

TILEC_INLINE int32_t block_id(const tilec_grid& grid, int64_t block, int axis) {
  for (int faster = 0; faster < axis; ++faster) block /= grid.extent[faster];
  return static_cast<int32_t>(block < grid.extent[axis] ? block : block % grid.extent[axis]);
}

// ---- Grids that count threads, row-major

TILEC_INLINE int32_t active_lanes(const tilec_grid& grid, int64_t block, int block_dim) {
  return static_cast<int32_t>(min<int64_t>(block_count(grid) - block * block_dim, block_dim));
}

/// Fills `ids` for `count` threads from `first` on, and gives it. It must have room for 3 more.
const int32_t* thread_ids(const tilec_grid& grid, int axis, int64_t first, int count, int32_t* ids);

}  // namespace tilec::cpu

#endif
