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

/// The most threads of a Column.
constexpr int kColumnThreads = 16;

/// How many Columns a grid has.
TILEC_INLINE int64_t column_count(tilec_grid grid) {
  grid.extent[0] = ceil_div<int64_t>(grid.extent[0], kColumnThreads);
  return block_count(grid);
}

namespace {  // NOLINT(cert-dcl59-cpp, misc-anonymous-namespace-in-header): as in vec.hpp

/// Takes a block's threads in runs, in each of which the id on axis `Rank - 1` counts up, and those
/// on the axes before it stay.
template <int Rank>
class Row {
 public:
  Row(const tilec_grid& grid, int64_t block, int block_dim)
      : left_(active_lanes(grid, block, block_dim)) {
    for (int axis = Rank; axis < 4; ++axis) repeats_ *= grid.extent[axis];
    int64_t place = block * block_dim;
    if (repeats_ > 1) {
      repeated_ = place % repeats_;
      place /= repeats_;
    }
    for (int axis = Rank - 1; axis > 0; --axis) {
      extents_[axis] = grid.extent[axis];
      first[axis] = static_cast<int32_t>(place % extents_[axis]);
      place /= extents_[axis];
    }
    extents_[0] = grid.extent[0];
    first[0] = static_cast<int32_t>(place);
    measure();
  }

  void operator++() {
    left_ -= count;
    if (++repeated_ == repeats_) {
      repeated_ = 0;
      first[Rank - 1] = add(first[Rank - 1], count);
      for (int axis = Rank - 1; axis > 0 && first[axis] == extents_[axis]; --axis) {
        first[axis] = 0;
        first[axis - 1] = add(first[axis - 1], 1);
      }
    }
    measure();
  }

  int32_t first[Rank];  ///< the ids of the run's first thread
  int32_t count;

 private:
  void measure() {
    count = static_cast<int32_t>(
        min<int64_t>(left_, repeats_ > 1 ? 1 : extents_[Rank - 1] - first[Rank - 1]));
  }

  int64_t extents_[Rank];
  int64_t repeats_ = 1;  ///< how many threads have the same ids, since the grid has further axes
  int64_t repeated_ = 0;
  int32_t left_;
};

/// Takes threads in runs, in each of which the id on axis 0 counts up and the others stay. A block
/// has `per_block` such runs. Threads that share their first id keep their order.
class Column {
 public:
  Column(const tilec_grid& grid, int64_t block, int per_block)
      : grid_(grid), left_(min<int64_t>(column_count(grid) - block * per_block, per_block)) {
    int64_t place = block * per_block;
    for (int axis = 3; axis > 0; --axis) {
      if (grid.extent[axis] == 1) continue;
      first[axis] = static_cast<int32_t>(place % grid.extent[axis]);
      place /= grid.extent[axis];
    }
    first[0] = static_cast<int32_t>(place * kColumnThreads);
    measure();
  }

  void operator++() {
    --left_;
    if (carries(3) && carries(2) && carries(1)) first[0] = add(first[0], kColumnThreads);
    measure();
  }

  int32_t first[4] = {};  ///< the ids of the run's first thread
  int32_t count;

 private:
  bool carries(int axis) {
    if (++first[axis] < grid_.extent[axis]) return false;
    first[axis] = 0;
    return true;
  }

  void measure() {
    count = static_cast<int32_t>(
        left_ > 0 ? min<int64_t>(grid_.extent[0] - first[0], kColumnThreads) : 0);
  }

  const tilec_grid& grid_;
  int64_t left_;
};

}  // namespace

/// Fills `ids` for `count` threads from `first` on, and gives it. It must have room for 3 more.
const int32_t* thread_ids(const tilec_grid& grid, int axis, int64_t first, int count, int32_t* ids);

}  // namespace tilec::cpu

#endif
