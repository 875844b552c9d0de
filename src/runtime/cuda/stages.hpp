// Operands that a loop copies into shared memory some trips ahead, from sm_80.
#ifndef TILEC_CUDA_STAGES_HPP
#define TILEC_CUDA_STAGES_HPP

#include "shared_tile.hpp"
#include "window.hpp"

namespace tilec::gpu {

using ptx::commit_copies;
using ptx::wait_for_copies;

/// A queue of tiles, which all threads fill and all threads read.
template <class Tile, int Count, int Threads>
class Stages {
 public:
  explicit TILEC_DEVICE Stages(char* data) : data_(data) {}

  /// Starts to copy the box whose rows go along `RowAxis` and whose columns along the last axis.
  template <int RowAxis, class T, int Rank>
  TILEC_DEVICE void fetch(const Array<T, Rank>& array, const int64_t (&offsets)[Rank]) {
    int extents[Rank];
    TILEC_FOR(axis, Rank) extents[axis] = 1;
    extents[RowAxis] = Tile::kHeight;
    extents[Rank - 1] = Tile::kWidth;
    bool whole = true;
    TILEC_FOR(axis, Rank) {
      whole &= offsets[axis] >= 0 && offsets[axis] + extents[axis] <= array.shape[axis];
    }
    const Tile tile = advance(filled_);
    if (whole) {
      copy<RowAxis, true>(tile, inner_window<Rows::Aligned>(array, offsets, extents));
    } else {
      copy<RowAxis, false>(tile, window<Rows::Aligned>(array, offsets, extents));
    }
  }

  /// The oldest tile. Its copy must have been waited for.
  TILEC_DEVICE Tile take() { return advance(taken_); }

 private:
  TILEC_DEVICE Tile advance(int& slot) {
    const Tile tile{data_ + slot * Tile::kBytes};
    slot = slot == Count - 1 ? 0 : slot + 1;
    return tile;
  }

  template <int RowAxis, bool Whole, class T, int Rank>
  static TILEC_DEVICE void copy(Tile tile, const Window<T, Rank, Rows::Aligned>& box) {
    constexpr int kChunk = 16 / sizeof(T);
    constexpr int kChunks = Tile::kBytes / 16;
    if (kChunks < Threads && thread_index() >= kChunks) return;
    const auto place = [](int chunk, int(&at)[Rank]) {
      at[RowAxis] += chunk * kChunk / Tile::kWidth;
      at[Rank - 1] += chunk * kChunk % Tile::kWidth;
    };
    int own[Rank] = {};
    place(thread_index(), own);
    const T* from = box.address(own);
    const unsigned to = Tile::offset(own[RowAxis], own[Rank - 1]);
    TILEC_FOR(pass, (kChunks + Threads - 1) / Threads) {
      int at[Rank] = {};
      place(pass * Threads, at);
      char* chunk = tile.at(to, at[RowAxis], at[Rank - 1]);
      const T* source = from + at[RowAxis] * box.stride[RowAxis] + at[Rank - 1];
      place(thread_index(), at);
      ptx::copy_async(chunk, source, Whole || box.holds(at));
    }
  }

  char* data_;
  int filled_ = 0;
  int taken_ = 0;
};

}  // namespace tilec::gpu

#endif
