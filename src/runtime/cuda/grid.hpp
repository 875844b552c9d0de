// Where a block or a lane is in the grid. CUDA's own grid is one row of all the blocks.
#ifndef TILEC_CUDA_GRID_HPP
#define TILEC_CUDA_GRID_HPP

#include "basics.hpp"

namespace tilec::gpu {

/// Divides numbers under 2^31 by a multiplication.
struct Extent {
  uint32_t size = 1;
  uint32_t factor = 0;
  uint32_t shift = 0;

  static Extent of(uint32_t size) {
    if (size == 1) return {};
    const auto shift = static_cast<uint32_t>(32 - __builtin_clz(size - 1));
    const uint64_t excess = (uint64_t{1} << shift) - size;
    return {size, static_cast<uint32_t>((excess << 32) / size + 1), shift};
  }

  /// Divides `number`, and gives the remainder.
  TILEC_DEVICE int split(uint32_t& number) const {
    const uint32_t whole = number;
    number = (__umulhi(whole, factor) + whole) >> shift;
    return static_cast<int>((whole - number * size) & INT32_MAX);  // shows nvcc its sign
  }
};

/// `number` divided by three extents, modulo a fourth. Not inlined, as few launches get here.
template <class Number>
__device__ __noinline__ int place_in_huge_grid(Number number, uint32_t a, uint32_t b, uint32_t c,
                                               uint32_t own) {
  return static_cast<int>(number / a / b / c % own);
}

/// The most blocks of one warp that run as one of CUDA's.
constexpr int kPackedWarps = 4;

/// What a kernel knows of its launch.
struct Context {
  Extent extent[4];
  int64_t count;         ///< the product of the extents
  uint32_t blocks;       ///< of the whole grid
  uint32_t first_block;  ///< of this part of a launch that has several
  bool clustered;        ///< neighbours along axis 0 run as clusters of two
  char* workspace;       ///< for the buffers that shared memory has no room for
  int* failure;          ///< where a failed check leaves its number, counting from 1

  TILEC_DEVICE uint32_t block() const { return first_block + blockIdx.x; }

  /// From here on `block` is this warp's own. Gives whether the grid has one for it.
  TILEC_DEVICE bool give_each_warp_a_block() {
    first_block += blockIdx.x * (blockDim.x / 32 - 1) + warp_index();
    return block() < blocks;
  }

  TILEC_DEVICE void fail(int check) const { atomicCAS(failure, 0, check + 1); }

  TILEC_DEVICE int active_lanes(int lanes) const {
    return static_cast<int>(tilec::min<int64_t>(lanes, count - int64_t{block()} * lanes));
  }

  /// The place of a lane along an axis of a row-major grid of lanes.
  TILEC_DEVICE int thread_id(int lanes, int axis) const {
    if (count > INT32_MAX) {
      return place_in_huge_grid(int64_t{block()} * lanes + thread_index(),
                                axis < 1 ? extent[1].size : 1, axis < 2 ? extent[2].size : 1,
                                axis < 3 ? extent[3].size : 1, extent[axis].size);
    }
    uint32_t rest = block() * lanes + threadIdx.x;
    TILEC_FOR(i, 3) {
      if (3 - i > axis) extent[3 - i].split(rest);
    }
    return axis == 0 ? static_cast<int>(rest) : extent[axis].split(rest);
  }
};

/// The place of a block in a grid of blocks. Which block runs when is the compiler's choice.
struct BlockIds {
  int id[4];

  explicit TILEC_DEVICE BlockIds(const Context& context) {
    uint32_t rest = context.block();
    TILEC_FOR(axis, 4) id[axis] = context.extent[axis].split(rest);
  }

  /// Walks `Height` blocks along axis A before each step along B, so that the blocks that run
  /// together share their operands in the cache.
  template <int A, int B, unsigned Height>
  TILEC_DEVICE void group(const Context& context) {
    const unsigned index = id[B] * context.extent[A].size + id[A];
    unsigned group = index / Height;
    const unsigned within = context.extent[B].split(group) * Height + index % Height;
    const unsigned height = tilec::min(Height, context.extent[A].size - group * Height);
    const unsigned step = height == Height ? within / Height : within / height;
    id[A] = static_cast<int>(group * Height + within - step * height);
    id[B] = static_cast<int>(step);
  }

  /// Starts with the last block along an axis, where that has the most work.
  template <int Axis>
  TILEC_DEVICE void reverse(const Context& context) {
    id[Axis] = static_cast<int>(context.extent[Axis].size) - 1 - id[Axis];
  }
};

}  // namespace tilec::gpu

#endif
