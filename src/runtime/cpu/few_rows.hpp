// Products of 1 to 8 rows. Each element of the right factor is used so few times that packing it
// would cost more than multiplying, so it is read once, where it lies.
#ifndef TILEC_CPU_FEW_ROWS_HPP
#define TILEC_CPU_FEW_ROWS_HPP

#include "dot_instructions.hpp"

#define TILEC_INLINES_ALL __attribute__((flatten))

namespace tilec::cpu {
namespace {  // NOLINT(cert-dcl59-cpp, misc-anonymous-namespace-in-header): as in vec.hpp

/// How many sums each of `rows` keeps in registers: a power of two that divides `extent`.
constexpr int sums_per_row(int rows, int64_t extent, int most) {
  int count = most;
  while (count > 1 && (rows * count > 4 * kPanelVectors || extent % count != 0)) count /= 2;
  return count;
}

template <class T, int N, int... Lanes>
TILEC_FLATTEN Vec<T, N> add_neighbours(Vec<T, N> a, Vec<T, N> b,
                                       std::integer_sequence<int, Lanes...> /*lanes*/) {
  const auto even = shuffle<(2 * Lanes)...>(a, b);
  const auto odd = shuffle<(2 * Lanes + 1)...>(a, b);
  if constexpr (kIsReal<T>)
    return even + odd;
  else
    return add(even, odd);
}

/// Leaves the total of the lanes of vector i in lane i, counting on from one vector to the next.
template <int Live, int Width, class T, int N>
TILEC_FLATTEN void add_up_lanes(Vec<T, N>* vectors) {
  if constexpr (Width > 1) {
#pragma GCC unroll 16
    for (int i = 0; i < Live; i += 2)
      vectors[i / 2] = add_neighbours(vectors[i], vectors[i + 1 < Live ? i + 1 : i],
                                      std::make_integer_sequence<int, N>());
    add_up_lanes<(Live + 1) / 2, Width / 2>(vectors);
  }
}

/// c += a b, for a row-major c of M x N, and a depth of K. `factor(add, column, group)` calls
/// `add(a, vector)` with a vector that runs down a column of b, where a is row-major. For a sum of
/// several products, it calls `add` for each.
template <int M, int N, int K, class Widest, class Instruction = void, class Sum, class Factor>
TILEC_INLINES_ALL void multiply_columns(Sum* c, bool from_zero, Factor factor) {
  using Chosen = std::conditional_t<std::is_void_v<Instruction>, MultiplyAdd<Sum>, Instruction>;
  constexpr int kWide = kWidth<Widest, K>;
  constexpr int kColumns = sums_per_row(M, N, 4);
  constexpr int kSteps = sums_per_row(1, K / kWide, 4);
  for (int64_t j = 0; j < N; j += kColumns) {
    Vec<Sum, kWide> sums[M * kColumns] = {};
    for (int first = 0; first < K; first += kSteps * kWide) {
#pragma GCC unroll 16
      for (int at = 0; at < kSteps * kColumns; ++at) {
        const Group<kWide> group{first + at / kColumns * kWide};
        const auto add = [&](const auto* a, auto b) {
#pragma GCC unroll 8
          for (int i = 0; i < M; ++i) {
            auto& sum = sums[i * kColumns + at % kColumns];
            sum = Chosen::add(sum, group.load(a + i * K), b);
          }
        };
        factor(add, j + at % kColumns, group);
      }
    }
    add_up_lanes<M * kColumns, kWide>(sums);
    Sum totals[(M * kColumns + kWide - 1) / kWide * kWide];
#pragma GCC unroll 16
    for (int at = 0; at < M * kColumns; at += kWide) sums[at / kWide].store(totals + at);
#pragma GCC unroll 8
    for (int i = 0; i < M; ++i) {
      using Part = Vec<Sum, kColumns>;
      const Part old = from_zero ? Part{} : Part::load(c + i * N + j);
      if constexpr (kIsReal<Sum>)
        (old + Part::load(totals + i * kColumns)).store(c + i * N + j);
      else
        add(old, Part::load(totals + i * kColumns)).store(c + i * N + j);
    }
  }
}

/// The same, where `factor(add, row, group)` gives vectors that run along a row of b.
template <int M, int N, int K, class Widest, class Instruction = void, class Sum, class Factor>
TILEC_INLINES_ALL void multiply_rows(Sum* c, bool from_zero, Factor factor) {
  using Chosen = std::conditional_t<std::is_void_v<Instruction>, MultiplyAdd<Sum>, Instruction>;
  constexpr int kWide = kWidth<Widest, N>;
  constexpr int kVectors = sums_per_row(M, N / kWide, 8);
  for (int j = 0; j < N; j += kVectors * kWide) {
    Vec<Sum, kWide> sums[M * kVectors] = {};
    const auto place = [&](int at) { return c + at / kVectors * N + j + at % kVectors * kWide; };
    if (!from_zero) {
#pragma GCC unroll 16
      for (int at = 0; at < M * kVectors; ++at) sums[at] = sums[at].load(place(at));
    }
    for (int64_t k = 0; k < K; ++k) {
#pragma GCC unroll 8
      for (int at = 0; at < kVectors; ++at) {
        const auto add = [&](const auto* a, auto b) {
#pragma GCC unroll 8
          for (int i = 0; i < M; ++i) {
            auto& sum = sums[i * kVectors + at];
            sum = Chosen::add(sum, b.all(unaliased(a + i * K + k)), b);
          }
        };
        factor(add, k, Group<kWide>{j + at * kWide});
      }
    }
#pragma GCC unroll 16
    for (int at = 0; at < M * kVectors; ++at) sums[at].store(place(at));
  }
}

/// For a b that is contiguous along neither axis.
template <class Sum, class A, class B>
void multiply_elements(int m, int n, int depth, Matrix<A> a, Matrix<B> b, Sum* c, bool from_zero) {
  for (int at = 0; at < m * n; ++at) {
    Vec<Sum, 1> sum = sum.all(from_zero ? Sum{} : c[at]);
    for (int k = 0; k < depth; ++k)
      sum = MultiplyAdd<Sum>::add(sum, sum.all(cast<Sum>(*from_corner(a, at / n, k).data)),
                                  sum.all(cast<Sum>(*from_corner(b, k, at % n).data)));
    c[at] = sum[0];
  }
}

/// c += a b, for a row-major a, and a b in memory whose elements are converted on the way.
template <int M, int N, int K, class B, class Sum>
TILEC_ASIDE void multiply_streaming(const Sum* a, Matrix<B> b, Sum* c, bool from_zero) {
  using Widest = std::conditional_t<(sizeof(B) > 4 || sizeof(Sum) > 4), double, float>;
  const int64_t apart = b.row_stride == 1 ? b.column_stride : b.row_stride;
  const auto factor = [=](auto add, int64_t line, auto group) {
    add(a, cast<Sum>(group.load_ahead(b.data + line * apart, b.ahead)));
  };
  if (b.row_stride == 1)
    multiply_columns<M, N, K, Widest>(c, from_zero, factor);
  else if (b.column_stride == 1)
    multiply_rows<M, N, K, Widest>(c, from_zero, factor);
  else
    multiply_elements<Sum, Sum>(M, N, K, {a, K, 1}, b, c, from_zero);
}

/// The same for two factors of bytes, whose depth is a multiple of 16. `packed` has room for M x K.
template <int M, int N, int K, class B, class A>
TILEC_ASIDE void multiply_streaming(const A* a, Matrix<B> b, int32_t* c, bool from_zero,
                                    int32_t* packed) {
  if (b.row_stride != 1 && b.column_stride != 1)
    return multiply_elements<int32_t, A>(M, N, K, {a, K, 1}, b, c, from_zero);
  with_dot_instruction<A>([=, lines = transposed(b)](auto instruction) {
    using Instruction = decltype(instruction);
    using Right = typename Instruction::Right;
    constexpr int kWords = K / kGroup<Right>;
    auto* words = reinterpret_cast<uint32_t*>(packed);
    for (Groups<float, kWords> at; at < M * kWords; ++at)
      at.store(words, words_along<typename Instruction::Left, kWidth<float, kWords>, A>(
                          {a, 0, 1}, 0, at.first));
    if (b.row_stride == 1) {
      multiply_columns<M, N, kWords, float, Instruction>(
          c, from_zero, [=](auto add, int64_t j, auto k) {
            Group<1>{k.first * kGroup<Right>}.ask_ahead(from_corner(lines, j, 0).data, b.ahead);
            add(words, words_along<Right, kWidth<float, kWords>>(lines, j, k.first));
          });
    } else {
      multiply_rows<M, N, kWords, float, Instruction>(
          c, from_zero, [=](auto add, int64_t k, auto j) {
#pragma GCC unroll 4
            for (int i = 0; i < kGroup<Right>; ++i)
              j.ask_ahead(from_corner(b, k * kGroup<Right> + i, 0).data, b.ahead);
            add(words, words_across<Right, kWidth<float, N>>(lines, j.first, k));
          });
    }
    for (int i = 0; kFlips<Right, B> && i < M; ++i) {
      const int32_t correction = flip_correction<Instruction, B>(words + i * kWords, kWords);
      for (Groups<float, N> j; j < N; ++j)
        j.store(c + i * N, add(j.load(c + i * N), j.all(correction)));
    }
  });
}

}  // namespace
}  // namespace tilec::cpu

#endif
