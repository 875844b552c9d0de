// Products of few rows whose right factor lies in memory.
#ifndef TILEC_CPU_STREAMED_PRODUCT_HPP
#define TILEC_CPU_STREAMED_PRODUCT_HPP

#include "few_rows.hpp"

namespace tilec::cpu {
namespace {  // NOLINT(cert-dcl59-cpp, misc-anonymous-namespace-in-header): as in vec.hpp

template <class B, class Sum>
using WidestOf = std::conditional_t<(sizeof(B) > 4 || sizeof(Sum) > 4), double, float>;

template <class A, class Sum, class Use>
TILEC_FLATTEN void with_instruction_for(Use use) {
  if constexpr (std::is_same_v<A, Sum>)
    use(MultiplyAdd<Sum>());
  else
    with_dot_instruction<A>(use);
}

/// For a b whose columns are not contiguous.
template <int M, int N, int K, class B, class A, class Sum>
TILEC_ASIDE void multiply_strided(const A* a, Matrix<B> b, Sum* c, bool from_zero,
                                  [[maybe_unused]] Sum* packed) {
  if (b.column_stride != 1) return multiply_elements<Sum, A>(M, N, K, {a, K, 1}, b, c, from_zero);
  if constexpr (std::is_same_v<A, Sum>) {
    multiply_rows<M, N, K, WidestOf<B, Sum>>(c, from_zero, [=](auto add, int64_t k, auto j) {
      add(a, cast<Sum>(j.load_ahead(b.data + k * b.row_stride, b.ahead)));
    });
  } else {
    with_dot_instruction<A>([=, lines = transposed(b)](auto instruction) {
      using Instruction = decltype(instruction);
      using Right = typename Instruction::Right;
      constexpr int kWords = K / kGroup<Right>;
      auto* words = reinterpret_cast<uint32_t*>(packed);
      for (Groups<float, kWords> at; at < M * kWords; ++at)
        at.store(words, words_along<typename Instruction::Left, kWidth<float, kWords>, A>(
                            {a, 0, 1}, 0, at.first));
      multiply_rows<M, N, kWords, float, Instruction>(
          c, from_zero, [=](auto add, int64_t k, auto j) {
#pragma GCC unroll 4
            for (int i = 0; i < kGroup<Right>; ++i)
              j.ask_ahead(from_corner(b, k * kGroup<Right> + i, 0).data, b.ahead);
            add(words, words_across<Right, kWidth<float, N>>(lines, j.first, k));
          });
      for (int i = 0; kFlips<Right, B> && i < M; ++i) {
        const Sum correction = flip_correction<Instruction, B>(words + i * kWords, kWords);
        for (Groups<float, N> j; j < N; ++j)
          j.store(c + i * N, plus(j.load(c + i * N), j.all(correction)));
      }
    });
  }
}

/// c += a b, for a row-major a and c. The elements of b are converted on the way. If a is narrower
/// than c, both factors are bytes or bfloat16, K is a multiple of 16, and `packed` has room for
/// M x K.
template <int M, int N, int K, class B, class A, class Sum>
TILEC_ASIDE void multiply_streaming(const A* a, Matrix<B> b, Sum* c, bool from_zero,
                                    Sum* packed = nullptr) {
  if (b.row_stride != 1) return multiply_strided<M, N, K>(a, b, c, from_zero, packed);
  with_instruction_for<A, Sum>([=](auto instruction) {
    multiply_columns<M, N, K, WidestOf<B, Sum>, decltype(instruction)>(
        c, from_zero, [=](auto add, int64_t j, auto k) {
          const B* const column = b.data + j * b.column_stride;
          add(a, b.ahead != 0 ? k.load_ahead(column, b.ahead) : k.load(column));
        });
  });
}

/// c += a b + a' b' + ..., with the factors of multiply_streaming, but an a of any strides.
///
/// Memory is twice as fast when it is read from end to end as when it is read a tile at a time. So
/// while each b continues the columns of the one before, `add` only keeps its a, and c is right
/// only after `finish`.
template <int M, int N, int K, class A, class B, class Sum>
class StreamedProduct {
 public:
  /// `packed` has room for `streamed_elements`, aligned to 64 bytes.
  StreamedProduct(Sum* c, Sum* packed) : c_(c), packed_(packed) {}

  /// If b `lasts`, it may be read until `finish`.
  __attribute__((noinline)) void add(Matrix<A> a, Matrix<B> b, bool lasts) {
    if (b.row_stride != 1 || b.column_stride != b_.column_stride || b.data != end_) finish();
    if (b.row_stride != 1) {
      A* const rows = reinterpret_cast<A*>(packed_ + M * K);
      copy_rows(a, rows, K);
      return multiply_strided<M, N, K>(rows, b, c_, false, packed_);
    }
    if (depth_ == 0) b_ = b;
    with_instruction_for<A, Sum>([&](auto instruction) {
      using Left = typename decltype(instruction)::Left;
      copy_rows(a, reinterpret_cast<Left*>(packed_) + depth_, kStride<Left>);
      depth_ += K;
      end_ = b.data + K;
      lasts = lasts && depth_ < kDeepest<Left>;
    });
    next_ = depth_ - K + b.ahead;
    if (!lasts) finish();
  }

  __attribute__((noinline)) void finish() {
    if (depth_ == 0) return;
    with_instruction_for<A, Sum>([&](auto instruction) {
      if constexpr (kVectorBytes == 64) {
        if (keeps_prefetches) return multiply<true>(instruction);
      }
      multiply<false>(instruction);
    });
    depth_ = 0;
  }

 private:
  template <class Left>
  static constexpr int kDeepest = ((kStreamedBytes - 1) / (M * K * sizeof(Left)) + 1) * K;
  /// Rows must not share the cache's sets.
  template <class Left>
  static constexpr int kStride = kDeepest<Left> + kLineBytes / sizeof(Left);

  template <class To>
  static void copy_rows(Matrix<A> a, To* to, int stride) {
    for (int i = 0; i < M; ++i, a.data += a.row_stride, to += stride) {
      if (a.column_stride == 1) {
        for (Groups<To, K> k; k < K; ++k) k.store(to, cast<To>(k.load(a.data)));
      } else {
        for (Groups<To, K> k; k < K; ++k) k.store(to, cast<To>(k.load(a.data, a.column_stride)));
      }
    }
  }

  /// Most processors drop prefetches when they are busy. So unless it `AsksOnce`, this asks for
  /// each line three times: a whole product ahead, a page ahead, and then for the nearest cache.
  template <bool AsksOnce, class Instruction>
  TILEC_INLINES_ALL void multiply(Instruction /*instruction*/) const {
    // Several columns share each vector of a. They are far apart, so that each is followed by its
    // neighbour in memory.
    constexpr int kColumns = sums_per_row(M, N, AsksOnce ? 2 : 4);
    constexpr int kApart = N / kColumns;
    using Left = typename Instruction::Left;
    using Right = typename Instruction::Right;
    constexpr int kWide = kWidth<WidestOf<B, Sum>, K / kGroup<Right>>;
    constexpr int kStep = kWide * kGroup<Right>;
    const auto* const a = reinterpret_cast<const Left*>(packed_);
    const int depth = depth_;
    const int64_t stride = b_.column_stride;
    Sum* const c = c_;

    ColumnSums<M, 1, Sum, kWide, Instruction> of_zeros;
    for (Group<kStep> k; kFlips<Right, B> && k < depth; ++k)
      of_zeros.add(k, a, kStride<Left>, [](int) { return operand<Right>(Vec<B, kStep>{}); });
    constexpr int kBytesAhead = AsksOnce && M > 4 ? 8192 : 4096;
    constexpr int kNear = 1024 / sizeof(B);
    const int64_t next = next_;
    const int columns_ahead = min<int>(kApart, 1 + (kBytesAhead - 1) / (depth * sizeof(B)));
    for (int j = 0; j < kApart; ++j) {
      const B* const column = b_.data + j * stride;
      int64_t ahead = columns_ahead * stride;
      if (j + columns_ahead >= kApart) ahead += next - kApart * stride;
      const int64_t gap = (j + 1 < kApart ? stride : next - j * stride) - depth;
      auto sums = of_zeros.template corrections<kColumns>();
      for (Group<kStep> k; k < depth; ++k) {
        const int64_t near = kNear + (k.first + kNear < depth ? 0 : gap);
        sums.add(k, a, kStride<Left>, [&](int at) {
          const B* const line = column + at * kApart * stride;
          if constexpr (AsksOnce) {
            k.template ask_ahead<(M > 4 ? 2 : 3)>(line, ahead);
          } else {
            k.ask_ahead(line, next);
            k.template ask_ahead<3>(line, near);
            k.ask_ahead(line, ahead);
          }
          return operand<Right>(k.load(line));
        });
      }
      sums.add_up([&](int i, auto totals) {
        Sum* const first = c + i * N + j;
        totals = plus(totals, totals.load(first, kApart));
#pragma GCC unroll 4
        for (int at = 0; at < kColumns; ++at) first[at * kApart] = totals[at];
      });
    }
  }

  Sum* c_;
  Sum* packed_;
  Matrix<B> b_ = {};        ///< the first that is still to be multiplied
  const B* end_ = nullptr;  ///< where the next must start to continue it
  int64_t next_ = 0;        ///< how far from `b_` the next probably starts
  int depth_ = 0;
};

}  // namespace
}  // namespace tilec::cpu

#endif
