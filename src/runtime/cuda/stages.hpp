// Copies of operands into shared memory: at once, or from sm_80 some trips of a loop ahead.
#ifndef TILEC_CUDA_STAGES_HPP
#define TILEC_CUDA_STAGES_HPP

#include "shared_tile.hpp"
#include "window.hpp"

namespace tilec::gpu {

using ptx::commit_copies;
using ptx::wait_for_copies;

/// The place in a box of a tile's element, which is counted row by row.
template <class Tile, int RowAxis, int Rank>
TILEC_DEVICE Place<Rank> place_in(unsigned element) {
  Place<Rank> place{};
  place.along[RowAxis] = static_cast<int>(element / Tile::kWidth);
  place.along[Rank - 1] = static_cast<int>(element % Tile::kWidth);
  return place;
}

template <int Length, int Threads, int RowAxis, class Tile, class T, int Rank>
TILEC_DEVICE void copy_vectors(Tile tile, const Window<T, Rank, Rows::Any>& box, T padding) {
  constexpr int kVectors = Tile::kHeight * Tile::kWidth / Length;
  constexpr int kEach = (kVectors + Threads - 1) / Threads;
  constexpr int kInFlight = kLeast < kEach, Length == 1 ? 16 : 4 > ;
  if (kVectors < Threads && thread_index() >= kVectors) return;
  TILEC_PRAGMA(unroll 1) for (int first = 0; first < kEach; first += kInFlight) {
    T held[kInFlight][Length];
    const auto place_of = [&](int i) {
      return place_in<Tile, RowAxis, Rank>(((first + i) * Threads + thread_index()) * Length);
    };
    TILEC_FOR(i, kInFlight)
    Vector<T, Length>::unpack(held[i], box.template vector_at<Length>(place_of(i), padding));
    TILEC_FOR(i, kInFlight) {
      typename Tile::Element run[Length];
      TILEC_FOR(j, Length) run[j] = convert<typename Tile::Element>(held[i][j]);
      tile.template store<Length>(place_of(i).along[RowAxis], place_of(i).along[Rank - 1], run);
    }
  }
}

/// Copies any box into shared memory at once. Its rows go along `RowAxis`.
template <int Threads, int RowAxis, class Tile, class T, int Rank>
TILEC_DEVICE void copy_box(Tile tile, const Window<T, Rank, Rows::Any>& box, T padding) {
  constexpr int kLength = kLeast<Tile::kWidth, kLeast<16 / sizeof(T), 16 / Tile::kSize>>;
  if (box.template has_vectors<kLength>()) {
    copy_vectors<kLength, Threads, RowAxis>(tile, box, padding);
  } else {
    copy_vectors<1, Threads, RowAxis>(tile, box, padding);
  }
}

/// A pipeline whose stages all threads fill, by cp.async, and all threads read.
template <class Tile, int Count, int Threads>
class Multistage {
 public:
  explicit TILEC_DEVICE Multistage(char* data) : data_(data) {}

  /// Starts to copy the box whose rows go along `RowAxis` and whose columns along the last axis.
  /// One that turns out to have no vectors is copied at once.
  template <int RowAxis, Rows Known = Rows::Aligned, class T, int Rank>
  TILEC_DEVICE void async_load(const Array<T, Rank>& array, const int64_t (&offsets)[Rank]) {
    int extents[Rank];
    TILEC_FOR(axis, Rank) extents[axis] = 1;
    extents[RowAxis] = Tile::kHeight;
    extents[Rank - 1] = Tile::kWidth;
    const Tile tile = advance(filled_);
    if constexpr (Known == Rows::Any) {
      const auto any = window<Rows::Any>(array, offsets, extents);
      if (!any.template has_vectors<16 / sizeof(T)>())
        return copy_vectors<1, Threads, RowAxis>(tile, any, T{});
    }
    const auto box = window<Rows::Aligned>(array, offsets, extents);
    box.whole ? copy<RowAxis, true>(tile, box) : copy<RowAxis, false>(tile, box);
  }

  /// The oldest stage. Its copy must have been waited for.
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
    const auto place_of = [](int chunk) { return place_in<Tile, RowAxis, Rank>(chunk * kChunk); };
    const Place<Rank> own = place_of(thread_index());
    const auto mine = box.from(own);
    const unsigned to = Tile::offset(own.along[RowAxis], own.along[Rank - 1]);
    TILEC_FOR(pass, (kChunks + Threads - 1) / Threads) {
      const Place<Rank> place = place_of(pass * Threads);
      ptx::copy_async(tile.at(to, place.along[RowAxis], place.along[Rank - 1]), mine.address(place),
                      Whole || mine.holds(place));
    }
  }

  char* data_;
  int filled_ = 0;
  int taken_ = 0;
};

}  // namespace tilec::gpu

#endif
