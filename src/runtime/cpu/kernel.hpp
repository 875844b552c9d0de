// All that generated C++ includes.
#ifndef TILEC_CPU_KERNEL_HPP
#define TILEC_CPU_KERNEL_HPP

#include <stdio.h>

#include "../atomic.hpp"
#include "../check.hpp"
#include "launch.hpp"

namespace tilec::cpu {

TILEC_INLINE int64_t block_count(const tilec_grid& grid, int per_block) {
  const int64_t size = grid.extent[0] * grid.extent[1] * grid.extent[2] * grid.extent[3];
  return size / per_block + (size % per_block != 0 ? 1 : 0);
}

TILEC_INLINE int32_t active_lanes(const tilec_grid& grid, int64_t block, int block_dim) {
  return static_cast<int32_t>(min<int64_t>(block_count(grid, 1) - block * block_dim, block_dim));
}

TILEC_INLINE int32_t thread_id(const tilec_grid& grid, int64_t thread, int axis) {
  for (int faster = grid.rank - 1; faster > axis; --faster) thread /= grid.extent[faster];
  return static_cast<int32_t>(thread % grid.extent[axis]);
}

TILEC_INLINE int32_t block_id(const tilec_grid& grid, int64_t block, int axis) {
  for (int faster = 0; faster < axis; ++faster) block /= grid.extent[faster];
  return static_cast<int32_t>(block % grid.extent[axis]);
}

/// Replaces an element by `change(old)` in one step, and gives the old one.
template <class T, class Change>
TILEC_INLINE T atomically(T& element, Change change) {
  T old;
  __atomic_load(&element, &old, __ATOMIC_RELAXED);
  T next = change(old);
  while (
      !__atomic_compare_exchange(&element, &old, &next, true, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED))
    next = change(old);
  return old;
}

}  // namespace tilec::cpu

#endif
