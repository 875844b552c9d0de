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

template <int Threads, int RowAxis, bool Whole, class Tile, class T, int Rank>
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
      ptx::copy_async(to, mine.address(place), Whole || mine.holds(place));
    } else {
      T padded[kChunk];
      TILEC_FOR(i, kChunk) padded[i] = padding;
      write<kChunk>(to, padded);
    }
  }
}

/// Starts to fill a stage with the box whose rows go along `RowAxis` and whose columns along the
/// last axis. One that turns out to have no vectors is copied at once.
template <int RowAxis, Rows Known = Rows::Aligned, class Stages, class T, int Rank>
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
  box.whole ? start_vectors<kThreads, RowAxis, true>(tile, box, padding)
            : start_vectors<kThreads, RowAxis, false>(tile, box, padding);
  pipeline.commit(!box.whole && !is_zero_bits(padding));
}

/// Fills a stage with runs of 16 bytes, each from its own place in an array. For a run, `mask` has
/// its elements, `last` is its index along the last axis, and the other indices hold for all of it.
template <class Stages, class T, int Rank>
class AsyncGather {
 public:
  /// The places of the thread's runs in the stage count from this row and column.
  TILEC_DEVICE AsyncGather(Stages& pipeline, int row, int column, const Array<T, Rank>& array,
                           T padding)
      : pipeline_(pipeline),
        tile_(pipeline.acquire()),
        own_(tile_.offset(row, column)),
        array_(array),
        padding_(padding) {
    auto multiples = reinterpret_cast<uintptr_t>(array.data) / sizeof(T);
    TILEC_FOR(axis, Rank - 1) multiples |= array.stride[axis];
    const bool has_vectors = array.stride[Rank - 1] == 1 && multiples % kLength == 0;
    width_ = has_vectors ? array.shape[Rank - 1] / kLength * kLength : 0;
    zeros_suffice_ = width_ == array.shape[Rank - 1] && is_zero_bits(padding);
  }

  /// Starts to copy a run that is a whole vector, and otherwise to fill it with zeros. The
  /// consumers wait for every instruction here, so it has few, and no branch.
  template <class Index, class... Others>
  TILEC_DEVICE void start(int row, int column, const bool* mask, Index last, Others... others) {
    const bool whole = is_whole(mask, last, others...);
    [[maybe_unused]] int axis = 0;
    const T* from = array_.data + last;
    ((from += static_cast<int64_t>(others) * array_.stride[axis++]), ...);
    ptx::copy_async(tile_.at(own_, row, column), from, whole);
    all_whole_ &= whole;
    is_ragged_ |= last % kLength != 0;
    TILEC_FOR(i, kLength) is_ragged_ |= mask[i] != mask[0];
  }

  /// Whether those zeros may be wrong. If so, waits for them, so that `finish` can replace them.
  TILEC_DEVICE bool has_rest() {
    // If the whole warp agrees, ptxas keeps the pipeline's state in uniform registers.
    has_rest_ = __any_sync(~0U, is_ragged_ || (!zeros_suffice_ && !all_whole_));
    if (has_rest_) finish_copies();
    return has_rest_;
  }

  /// Copies a run at once, unless it was whole. Here `last` has the index of each element.
  template <class Index, class... Others>
  TILEC_DEVICE void finish(int row, int column, const bool* mask, const Index* last,
                           Others... others) {
    if (is_whole(mask, last[0], others...)) return;
    T run[kLength];
    TILEC_FOR(i, kLength)
    run[i] =
        mask[i] && inside(array_, others..., last[i]) ? at(array_, others..., last[i]) : padding_;
    write<kLength>(tile_.at(own_, row, column), run);
  }

  TILEC_DEVICE void commit() { pipeline_.commit(has_rest_); }

 private:
  static constexpr int kLength = 16 / sizeof(T);

  template <class Index>
  static TILEC_DEVICE bool is_below(Index index, int64_t end) {
    if constexpr (std::is_same_v<Index, int32_t>) {
      return static_cast<uint32_t>(index) <
             static_cast<uint32_t>(tilec::min(end, int64_t{1} << 31));
    } else {
      return static_cast<uint64_t>(index) < static_cast<uint64_t>(end);
    }
  }

  /// The indices of an aligned run cannot wrap around.
  template <class Index, class... Others>
  TILEC_DEVICE bool is_whole(const bool* mask, Index last, Others... others) const {
    [[maybe_unused]] int axis = 0;
    bool whole = is_below(last, width_) & (last % kLength == 0);
    ((whole &= is_below(others, array_.shape[axis++])), ...);
    TILEC_FOR(i, kLength) whole &= mask[i];
    return whole;
  }

  Stages& pipeline_;
  typename Stages::Stage tile_;
  unsigned own_;
  Array<T, Rank> array_;
  T padding_;
  int64_t width_;       ///< of the part of a row that is whole vectors
  bool zeros_suffice_;  ///< for an aligned run that is no part of that
  bool all_whole_ = true;
  bool is_ragged_ = false;  ///< some run is not aligned, or its mask is not all one way
  bool has_rest_ = false;
};

}  // namespace tilec::gpu

#endif
