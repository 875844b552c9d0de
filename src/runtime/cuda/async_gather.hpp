// Gathers into the stages of a pipeline, by cp.async.
#ifndef TILEC_CUDA_ASYNC_GATHER_HPP
#define TILEC_CUDA_ASYNC_GATHER_HPP

#include "stages.hpp"

namespace tilec::gpu {

/// Copies a run element by element, under the bits of `mask`. Inlined, this rare path would take
/// the registers of the usual one.
template <class T, int Rank, class Index, class... Others>
__device__ __noinline__ void copy_run(char* to, Array<T, Rank> array, T padding, unsigned mask,
                                      Index last, Others... others) {
  constexpr int kLength = 16 / sizeof(T);
  T run[kLength];
  TILEC_FOR(i, kLength) {
    const Index own = tilec::add(last, static_cast<Index>(i));
    run[i] =
        (mask >> i & 1) != 0 && inside(array, others..., own) ? at(array, others..., own) : padding;
  }
  write<kLength>(to, run);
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
    uint64_t last_row = 0;
    TILEC_FOR(axis, Rank - 1) {
      multiples |= array.stride[axis] < 0 ? 1 : array.stride[axis];
      last_row += static_cast<uint64_t>(array.shape[axis] - 1) * array.stride[axis];
    }
    const bool has_vectors =
        array.stride[Rank - 1] == 1 && multiples % kLength == 0 && last_row / kLength <= UINT32_MAX;
    width_ = has_vectors ? array.shape[Rank - 1] / kLength * kLength : 0;
    zeros_suffice_ = width_ == array.shape[Rank - 1] && is_zero_bits(padding);
  }

  /// Starts to copy a run that is a whole vector, and otherwise to fill it with zeros. The
  /// consumers wait for every instruction here, so it has few, and no branch.
  template <class Index, class... Others>
  TILEC_DEVICE void start(int row, int column, const bool* mask, Index last, Others... others) {
    const bool whole = is_whole(mask, last, others...);
    [[maybe_unused]] int axis = 0;
    uint32_t row_start = 0;  // in vectors, so that 32 bits reach 64 GiB
    ((row_start += static_cast<uint32_t>(others) * vector_stride(axis++)), ...);
    ptx::copy_async(tile_.at(own_, row, column),
                    reinterpret_cast<const uint4*>(array_.data + last) + row_start, whole);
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

  /// Copies a run at once, unless it was whole.
  template <class Index, class... Others>
  TILEC_DEVICE void finish(int row, int column, const bool* mask, Index last, Others... others) {
    if (is_whole(mask, last, others...)) return;
    unsigned bits = 0;
    TILEC_FOR(i, kLength) bits |= unsigned{mask[i]} << i;
    copy_run(tile_.at(own_, row, column), array_, padding_, bits, last, others...);
  }

  TILEC_DEVICE void commit() { pipeline_.commit(has_rest_); }

 private:
  static constexpr int kLength = 16 / sizeof(T);

  TILEC_DEVICE uint32_t vector_stride(int axis) const {
    return static_cast<uint32_t>(static_cast<uint64_t>(array_.stride[axis]) / kLength);
  }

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
