// Brings a product's next matrices into the cache while it computes.
#ifndef TILEC_CPU_PREFETCHER_HPP
#define TILEC_CPU_PREFETCHER_HPP

#include "matmul.hpp"
#include "vec.hpp"

namespace tilec::cpu {
namespace {  // NOLINT(cert-dcl59-cpp, misc-anonymous-namespace-in-header): as in vec.hpp

/// Contiguous runs of memory whose cache lines are to be asked for.
class Runs {
 public:
  Runs(uintptr_t start, uintptr_t stride, uintptr_t bytes, int64_t count)
      : start_(start), stride_(stride), bytes_(bytes), count_(count) {}

  TILEC_FLATTEN void ask_for_one_line() {
    if (line_ != end_ || begin_run()) ask();
  }

  TILEC_FLATTEN void ask_for_the_rest() {
    do {
      while (line_ != end_) ask();
    } while (begin_run());
  }

 private:
  TILEC_FLATTEN bool begin_run() {
    if (count_ == 0) return false;
    --count_;
    line_ = start_;
    end_ = start_ + bytes_;
    start_ += stride_;
    return true;
  }

  TILEC_FLATTEN void ask() {
    prefetch(line_);
    line_ += kLineBytes;
  }

  uintptr_t start_;
  uintptr_t stride_;
  uintptr_t bytes_;  ///< whole lines
  int64_t count_;
  uintptr_t line_ = 0;
  uintptr_t end_ = 0;
};

/// Beside AVX-512's wide panels a share is so large that, asked for at once, it would stall the
/// product's own loads. So it is spread over the product's steps.
constexpr bool kSpreadsShares = kVectorBytes == 64;

/// Hands out the contiguous runs of a matrix, a share at a time.
class Prefetcher {
 public:
  Prefetcher() = default;

  template <class T>
  Prefetcher(Matrix<T> matrix, int64_t rows, int64_t columns, int64_t shares)
      : start_(reinterpret_cast<uintptr_t>(matrix.data)) {
    const bool by_rows = matrix.column_stride == 1;
    if (!by_rows && matrix.row_stride != 1) return;
    stride_ = (by_rows ? matrix.row_stride : matrix.column_stride) * sizeof(T);
    runs_ = by_rows ? rows : columns;
    lines_ = ((by_rows ? columns : rows) * sizeof(T) + kLineBytes - 1) / kLineBytes + 1;
    share_ = (runs_ + shares - 1) / shares;
    // Over many small shares, what came first would be evicted again.
    constexpr int64_t kFewRuns = 6;
    if (!kSpreadsShares && runs_ > kFewRuns) idle_ = shares - 2 * runs_;
  }

  /// The same for a matrix that lies further on, perhaps outside any array.
  Prefetcher shifted(uintptr_t bytes) const {
    Prefetcher other = *this;
    other.start_ += bytes;
    return other;
  }

  /// A prefetch holds up what follows it until its page is found. Several pages can be looked up at
  /// once, so this asks for the first line of every run.
  void find_pages() const {
    for (int64_t run = 0; run < runs_; ++run) prefetch(start_ + run * stride_);
  }

  TILEC_FLATTEN Runs next_share() {
    const int64_t count = idle_-- > 0 ? 0 : min(share_, runs_);
    const Runs share(start_, stride_, lines_ * kLineBytes, count);
    runs_ -= count;
    start_ += count * stride_;
    return share;
  }

 private:
  uintptr_t start_ = 0;
  uintptr_t stride_ = 0;
  int64_t runs_ = 0;
  int64_t lines_ = 0;
  int64_t share_ = 0;
  int64_t idle_ = 0;
};

}  // namespace
}  // namespace tilec::cpu

#endif
