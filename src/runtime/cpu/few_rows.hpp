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

/// Within each span of lanes, adds neighbouring runs: first those of `a`, and then those of `b`.
template <int Run, int Span, class T, int N, int... Lanes>
TILEC_FLATTEN Vec<T, N> add_neighbours(Vec<T, N> a, Vec<T, N> b,
                                       std::integer_sequence<int, Lanes...> /*lanes*/) {
  constexpr auto kEven = [](int lane) {
    const int within = lane % Span / Run * 2 * Run + lane % Run;
    return within / Span * N + lane / Span * Span + within % Span;
  };
  return plus(shuffle<kEven(Lanes)...>(a, b), shuffle<(kEven(Lanes) + Run)...>(a, b));
}

/// Leaves the total of the lanes of vector i in lane i, counting on from one vector to the next.
/// The first rounds stay within 16 bytes, where shuffles are cheapest.
template <int Live, int Added = 1, class T, int N>
TILEC_FLATTEN void add_up_lanes(Vec<T, N>* vectors) {
  if constexpr (Added < N) {
    constexpr int kNear = N * sizeof(T) < 16 ? N : 16 / sizeof(T);
#pragma GCC unroll 16
    for (int i = 0; i < Live; i += 2)
      vectors[i / 2] = add_neighbours<(Added < kNear ? 1 : kNear), (Added < kNear ? kNear : N)>(
          vectors[i], vectors[i + 1 < Live ? i + 1 : i], std::make_integer_sequence<int, N>());
    add_up_lanes<(Live + 1) / 2, 2 * Added>(vectors);
  }
}

/// Adds neighbouring lanes, in order, until the `Live` vectors have become `Left`.
template <int Live, int Left, class T, int N>
TILEC_FLATTEN void add_up_runs(Vec<T, N>* vectors) {
  if constexpr (Live > Left) {
#pragma GCC unroll 8
    for (int i = 0; i < Live; i += 2)
      vectors[i / 2] =
          add_neighbours<1, N>(vectors[i], vectors[i + 1], std::make_integer_sequence<int, N>());
    add_up_runs<Live / 2, Left>(vectors);
  }
}

/// `function` of four bits of each lane, from bit `Shift` on. A register of 16 floats can hold its
/// every value, and one instruction then stands for all that it computes.
template <int Shift, class T, int N, class Function>
TILEC_FLATTEN Vec<float, N> of_nibble(Vec<T, N> x, Function function) {
#ifdef __AVX512DQ__
  if constexpr (N == 16) {
    const auto table = function(Vec<T, N>::iota()).raw;
    const auto index = converted<int32_t>(x).raw >> Shift;  // of which the low bits count
#ifdef __clang__
    return {__builtin_ia32_permvarsf512(table, index)};
#else
    return {__builtin_shuffle(table, index)};
#endif
  }
#endif
  return function(Vec<T, N>{x.raw >> Shift & 15});
}

/// Sums of vectors that run down `Columns` columns of b, for each of M rows of a.
template <int M, int Columns, class Sum, int Wide, class Instruction>
struct ColumnSums {
  using Operand = decltype(operand<typename Instruction::Right>(
      Vec<typename Instruction::Right, Wide * kGroup<typename Instruction::Right>>{}));

  /// Adds the product of each row, at `group`, with `b(column)` of every column.
  template <class A, int N, class Column>
  TILEC_FLATTEN void add(Group<N> group, const A* a, int64_t stride, Column b) {
    Operand rights[Columns];
#pragma GCC unroll 4
    for (int j = 0; j < Columns; ++j) rights[j] = b(j);
#pragma GCC unroll 8
    for (int i = 0; i < M; ++i) {
      const auto left = operand<typename Instruction::Left>(group.load(a + i * stride));
#pragma GCC unroll 4
      for (int j = 0; j < Columns; ++j)
        sums[i * Columns + j] = Instruction::add(sums[i * Columns + j], left, rights[j]);
    }
  }

  /// The same for a `factor` of multiply_columns. With several rows, the vectors of earlier columns
  /// wait for the last, so that each row is loaded once.
  template <int N, class Factor>
  TILEC_FLATTEN void add_computed(Group<N> group, int64_t stride, int64_t first, Factor factor) {
    Operand waiting[Columns][kMostParts];
#pragma GCC unroll 4
    for (int j = 0; j < Columns; ++j) {
      int part = 0;
      const auto take = [&](const auto* a, auto b) {
        const Operand right = waiting[j][part] = operand<typename Instruction::Right>(b);
        if (M == 1)
          sums[j] =
              Instruction::add(sums[j], operand<typename Instruction::Left>(group.load(a)), right);
        else if (j == Columns - 1)
          add(group, a, stride, [&](int column) { return waiting[column][part]; });
        ++part;
      };
      factor(take, first + j, group);
    }
  }

  /// Sums that undo the flipping of b, if these are of one column of zeros.
  template <int Many>
  TILEC_FLATTEN auto corrections() const {
    ColumnSums<M, Many, Sum, Wide, Instruction> start;
    if constexpr (std::is_integral_v<Sum>) {
#pragma GCC unroll 16
      for (int at = 0; at < M * Many; ++at) start.sums[at] = neg(sums[at / Many]);
    }
    return start;
  }

  /// Calls `use(row, vector)` with the totals of the row's columns.
  template <class Use>
  TILEC_FLATTEN void add_up(Use use) {
    add_up_lanes<M * Columns>(sums);
    Sum totals[(M * Columns + Wide - 1) / Wide * Wide];
#pragma GCC unroll 16
    for (int at = 0; at < M * Columns; at += Wide) sums[at / Wide].store(totals + at);
#pragma GCC unroll 8
    for (int i = 0; i < M; ++i) use(i, Vec<Sum, Columns>::load(totals + i * Columns));
  }

  Vec<Sum, Wide> sums[M * Columns] = {};
};

/// c += a b, for a row-major c of M x N, and a depth of K. `factor(add, column, group)` calls
/// `add(a, vector)` with a vector that runs down a column of b, where a is row-major. For a sum of
/// several products, it calls `add` for each.
template <int M, int N, int K, class Widest, class Instruction = void, class Sum, class Factor>
TILEC_INLINES_ALL void multiply_columns(Sum* c, bool from_zero, Factor factor) {
  using Chosen = std::conditional_t<std::is_void_v<Instruction>, MultiplyAdd<Sum>, Instruction>;
  using Right = typename Chosen::Right;
  constexpr int kWide = kWidth<Widest, K / kGroup<Right>>;
  constexpr int kStep = kWide * kGroup<Right>;
  constexpr int kSteps = sums_per_row(1, K / kStep, 4);
  constexpr int kColumns = sums_per_row(M, N, 4);
  ColumnSums<M, 1, Sum, kWide, Chosen> of_zeros;
  if constexpr (sizeof(Right) == 1) {
    for (Group<kStep> group; group < K; ++group) {
      const auto add = [&](const auto* a, auto b) {
        if constexpr (kFlips<Right, decltype(b[0])>)
          of_zeros.add(group, a, K, [](int) { return operand<Right>(decltype(b){}); });
      };
      factor(add, 0, group);
    }
  }
  for (int64_t j = 0; j < N; j += kColumns) {
    auto sums = of_zeros.template corrections<kColumns>();
    for (int first = 0; first < K; first += kSteps * kStep) {
#pragma GCC unroll 4
      for (int step = 0; step < kSteps; ++step)
        sums.add_computed(Group<kStep>{first + step * kStep}, K, j, factor);
    }
    sums.add_up([&](int i, auto totals) {
      (from_zero ? totals : plus(totals.load(c + i * N + j), totals)).store(c + i * N + j);
    });
  }
}

#ifdef __AVX2__
/// K bytes, again and again.
template <int K>
TILEC_FLATTEN Wide<uint32_t> repeated(const void* bytes) {
  const auto& run = *static_cast<const char(*)[K]>(bytes);
  Raw<uint32_t, kCount<uint32_t>> all;
  if constexpr (K == 32)
    asm("vbroadcasti64x4 %1, %0" : "=v"(all) : "m"(run));
  else if constexpr (kVectorBytes == 64)
    asm("vbroadcasti32x4 %1, %0" : "=v"(all) : "m"(run));
  else
    asm("vbroadcasti128 %1, %0" : "=x"(all) : "m"(run));
  return {all};
}

/// For columns of bytes that are shorter than a register and follow one another, so that `factor`
/// can give several as one vector.
template <int M, int N, int K, class Instruction, class Factor>
TILEC_INLINES_ALL void multiply_short_columns(int32_t* c, bool from_zero, Factor factor) {
  using Right = typename Instruction::Right;
  constexpr int kWide = kCount<int32_t>;
  constexpr int kVectors = K / 4;  // whose totals fill one
  Wide<int32_t> of_zeros[M] = {};
  const auto add_to = [](Wide<int32_t>* sums, int apart, const auto* a, auto b) {
#pragma GCC unroll 4
    for (int i = 0; i < M; ++i)
      sums[i * apart] =
          Instruction::add(sums[i * apart], repeated<K>(a + i * K), operand<Right>(b));
  };
  const auto add_zeros = [&](const auto* a, auto b) {
    if constexpr (kFlips<Right, decltype(b[0])>) add_to(of_zeros, 1, a, decltype(b){});
  };
  factor(add_zeros, 0, Group<kVectorBytes>{});
  for (int64_t j = 0; j < N; j += kWide) {
    Wide<int32_t> sums[M * kVectors];
#pragma GCC unroll 16
    for (int at = 0; at < M * kVectors; ++at) sums[at] = neg(of_zeros[at / kVectors]);
#pragma GCC unroll 8
    for (int at = 0; at < kVectors; ++at) {
      const auto add = [&](const auto* a, auto b) { add_to(sums + at, kVectors, a, b); };
      factor(add, j, Group<kVectorBytes>{at * kVectorBytes});
    }
    add_up_runs<M * kVectors, M>(sums);
#pragma GCC unroll 4
    for (int i = 0; i < M; ++i)
      (from_zero ? sums[i] : add(sums[i].load(c + i * N + j), sums[i])).store(c + i * N + j);
  }
}
#endif

/// As multiply_columns, for a b of bytes and an a of `A`, by dot-product instructions. K is a
/// multiple of 16. If b `is_dense`, a group may run on from one column into the next.
template <int M, int N, int K, class A, class Factor>
TILEC_INLINES_ALL void multiply_byte_columns(int32_t* c, bool from_zero,
                                             [[maybe_unused]] bool is_dense, Factor factor) {
  with_dot_instruction<A>([&](auto instruction) {
    using Instruction = decltype(instruction);
#ifdef __AVX2__
    if constexpr (sizeof(typename Instruction::Right) == 1 && K <= kVectorBytes / 2 &&
                  M * K <= 64 && N % kCount<int32_t> == 0) {
      if (is_dense) return multiply_short_columns<M, N, K, Instruction>(c, from_zero, factor);
    }
#endif
    multiply_columns<M, N, K, float, Instruction>(c, from_zero, factor);
  });
}

/// As multiply_columns, where `factor(add, row, group)` gives vectors that run along a row of b.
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

}  // namespace
}  // namespace tilec::cpu

#endif
