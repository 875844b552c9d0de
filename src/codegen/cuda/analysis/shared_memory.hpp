#pragma once

#include "codegen/cuda/analysis/layout.hpp"

// The forms that tiles take in shared memory, on which the allocator and the printer must agree.

namespace tilec::codegen::cuda {

/// The most that threads pass through shared memory at one time.
constexpr int64_t kScratchBytes = int64_t{16} * 1024;
/// The two mbarriers of a pipeline stage.
constexpr int kStageBarrierBytes = 16;
/// What each warp of a persistent block shares of a partial sum, when all else has ended.
constexpr int kPartialSumBytes = 16;

/// A matrix in the runtime's swizzled form.
struct SharedTile {
  ir::DType dtype;
  int64_t height;
  int64_t width;

  /// That of a tile, or of a pipeline's stages.
  static SharedTile of(const ir::Value* tile);
  int64_t bytes() const { return height * width * ir::byte_size(dtype); }
  /// The bits of an element's number that give its row, and those that give its column.
  std::pair<Bits, Bits> axes() const {
    return {axis_bits({height, width}, 0), axis_bits({height, width}, 1)};
  }
  /// As a stage, a low tile still starts where the swizzle of eight rows does.
  int64_t stage_bytes() const;
  bool operator==(const SharedTile&) const = default;
};

/// Whether an operation fills a shared tile of its own, at once.
bool is_staging(const ir::Op& op);
/// The operation whose memory a shared tile is, or is a view of.
ir::Op& owner_of(const ir::Value* shared);
/// The axis of a box that, with the last, makes it a matrix.
int row_axis(const ir::Shape& box);

/// How ldmatrix or stmatrix moves eight registers of each thread at once.
struct MatrixAccess {
  bool transposed;
  Layout rows;  ///< its threads have the start of the row whose address each gives
};
/// Nothing, unless the tile has 16-bit elements and the lanes of an accumulator, either way round.
std::optional<MatrixAccess> matrix_access(const ir::Kernel& kernel, const ir::Value* tile);

/// How a ConvertLayout, or an access that a leader does for other threads, passes a tile on.
Exchange exchange_of(const ir::Kernel& kernel, const ir::Op& op);

/// Where the elements that a Reduce or a Scan combines are, and what its warps need to share them.
struct Reduction {
  unsigned registers = 0;  ///< the bits of each number in which combined elements differ
  unsigned threads = 0;
  int64_t batch = 1;  ///< the results of each warp that are in shared memory at one time
  int64_t bytes = 0;
};
Reduction reduction_of(const ir::Kernel& kernel, const ir::Op& collective);

/// Whether only the first of the threads that share an element does the access.
bool elects_leader(const ir::Kernel& kernel, const ir::Op& access);

}  // namespace tilec::codegen::cuda
