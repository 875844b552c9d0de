// Copies of tiles into shared memory: at once, or from sm_80 ahead of their use by cp.async.
#ifndef TILEC_CUDA_STAGES_HPP
#define TILEC_CUDA_STAGES_HPP

#include "shared_tile.hpp"
#include "window.hpp"

namespace tilec::gpu {

using ptx::commit_copies;
using ptx::wait_for_copies;

/// Waits for all of this thread's cp.async.
TILEC_DEVICE void finish_copies() {
  ptx::commit_copies();
  ptx::wait_for_copies<0>();
}

/// The place in a box of a tile's element, which is counted row by row.
template <class Tile, int RowAxis, int Rank>
TILEC_DEVICE Place<Rank> place_in(unsigned element) {
  Place<Rank> place{};
  place.along[RowAxis] = static_cast<int>(element / Tile::kWidth);
  place.along[Rank - 1] = static_cast<int>(element % Tile::kWidth);
  return place;
}

/// A box of one row has no axis of its own for its rows.
template <int RowAxis, int Rank>
TILEC_DEVICE int row_of(Place<Rank> place) {
  return RowAxis == Rank - 1 ? 0 : place.along[RowAxis];
}

template <int Length, int MostInFlight, int Threads, int RowAxis, class Tile, class T, int Rank>
TILEC_DEVICE void copy_vectors(Tile tile, const Window<T, Rank, Rows::Any>& box, T padding) {
  constexpr int kVectors = Tile::kHeight * Tile::kWidth / Length;
  constexpr int kEach = (kVectors + Threads - 1) / Threads;
  constexpr int kInFlight = kLeast<kEach, MostInFlight>;
  const int thread = thread_index() % Threads;
  if (kVectors < Threads && thread >= kVectors) return;
  TILEC_PRAGMA(unroll 1) for (int first = 0; first < kEach; first += kInFlight) {
    T held[kInFlight][Length];
    const auto place_of = [&](int i) {
      return place_in<Tile, RowAxis, Rank>(((first + i) * Threads + thread) * Length);
    };
    TILEC_FOR(i, kInFlight)
    Vector<T, Length>::unpack(held[i], box.template vector_at<Length>(place_of(i), padding));
    TILEC_FOR(i, kInFlight) {
      typename Tile::Element run[Length];
      TILEC_FOR(j, Length) run[j] = convert<typename Tile::Element>(held[i][j]);
      tile.template store<Length>(row_of<RowAxis>(place_of(i)), place_of(i).along[Rank - 1], run);
    }
  }
}

/// Copies any box into shared memory at once. Its rows go along `RowAxis`.
template <int Threads, int RowAxis, class Tile, class T, int Rank>
TILEC_DEVICE void copy_box(Tile tile, const Window<T, Rank, Rows::Any>& box, T padding) {
  constexpr int kLength = kLeast<Tile::kWidth, kLeast<16 / sizeof(T), 16 / Tile::kSize>>;
  if (box.template has_vectors<kLength>()) {
    copy_vectors<kLength, kLength == 1 ? 16 : 4, Threads, RowAxis>(tile, box, padding);
  } else {
    copy_vectors<1, 16, Threads, RowAxis>(tile, box, padding);
  }
}

/// A pipeline whose stages all threads fill, by cp.async, and all threads read.
template <class Tile, int Count, int Threads>
class Multistage {
 public:
  using Stage = Tile;
  static constexpr int kFillers = Threads;

  explicit TILEC_DEVICE Multistage(char* data) : data_(data) {}

  /// The next stage to fill. The barrier of each trip has freed it, and will publish it.
  TILEC_DEVICE Tile acquire() { return advance(filled_); }
  TILEC_DEVICE void commit(bool /*stored*/) {}

  /// The oldest stage. Its copy must have been waited for.
  TILEC_DEVICE Tile take() { return advance(taken_); }

 private:
  TILEC_DEVICE Tile advance(int& slot) {
    const Tile tile{data_ + slot * Tile::kStageBytes};
    slot = slot == Count - 1 ? 0 : slot + 1;
    return tile;
  }

  char* data_;
  int filled_ = 0;
  int taken_ = 0;
};

template <class T>
TILEC_DEVICE bool is_zero_bits(T value) {
  if constexpr (sizeof value == 8) {
    return bitcast<uint64_t>(value) == 0;
  } else {
    return Vector<T, 1>::pack(&value) == 0;
  }
}

template <int Threads, int RowAxis, bool Whole, bool EvictsFirst, class Tile, class T, int Rank>
TILEC_DEVICE void start_vectors(Tile tile, const Window<T, Rank, Rows::Aligned>& box, T padding) {
  constexpr int kChunk = 16 / sizeof(T);
  constexpr int kChunks = Tile::kBytes / 16;
  const int thread = thread_index() % Threads;
  if (kChunks < Threads && thread >= kChunks) return;
  const auto place_of = [](int chunk) { return place_in<Tile, RowAxis, Rank>(chunk * kChunk); };
  const Place<Rank> own = place_of(thread);
  const auto mine = box.from(own);
  const unsigned first = Tile::offset(row_of<RowAxis>(own), own.along[Rank - 1]);
  TILEC_FOR(pass, (kChunks + Threads - 1) / Threads) {
    const Place<Rank> place = place_of(pass * Threads);
    char* to = tile.at(first, row_of<RowAxis>(place), place.along[Rank - 1]);
    if (Whole || is_zero_bits(padding) || mine.holds(place)) {
      const bool inside = Whole || mine.holds(place);
      if constexpr (EvictsFirst && kHintsCache)
        ptx::copy_async(to, mine.address(place), inside, evict_first());
      else
        ptx::copy_async(to, mine.address(place), inside);
    } else {
      T padded[kChunk];
      TILEC_FOR(i, kChunk) padded[i] = padding;
      write<kChunk>(to, padded);
    }
  }
}

/// Starts to fill a stage with the box whose rows go along `RowAxis` and whose columns along the
/// last axis. One that turns out to have no vectors is copied at once.
template <int RowAxis, Rows Known = Rows::Aligned, bool EvictsFirst = false, class Stages, class T,
          int Rank>
TILEC_DEVICE void async_load(Stages& pipeline, const Array<T, Rank>& array,
                             const int64_t (&offsets)[Rank], T padding = {}) {
  using Tile = typename Stages::Stage;
  constexpr int kThreads = Stages::kFillers;
  int extents[Rank];
  TILEC_FOR(axis, Rank) extents[axis] = 1;
  extents[RowAxis] = Tile::kHeight;
  extents[Rank - 1] = Tile::kWidth;
  const Tile tile = pipeline.acquire();
  if constexpr (Known == Rows::Any) {
    const auto any = window<Rows::Any>(array, offsets, extents);
    if (!any.template has_vectors<16 / sizeof(T)>()) {
      copy_vectors<1, 4, kThreads, RowAxis>(tile, any, padding);  // a producer has few registers
      return pipeline.commit(true);
    }
  }
  const auto box = window<Rows::Aligned>(array, offsets, extents);
  box.whole ? start_vectors<kThreads, RowAxis, true, EvictsFirst>(tile, box, padding)
            : start_vectors<kThreads, RowAxis, false, EvictsFirst>(tile, box, padding);
  pipeline.commit(!box.whole && !is_zero_bits(padding));
}

}  // namespace tilec::gpu

#endif
