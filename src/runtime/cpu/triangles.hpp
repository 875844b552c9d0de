// Cholesky factors and triangular solves in a block's buffers. Both finish a few rows at a time,
// whose sums do not wait for one another. A matrix is padded to a multiple of 64 bytes each way.
#ifndef TILEC_CPU_TRIANGLES_HPP
#define TILEC_CPU_TRIANGLES_HPP

#include "../array.hpp"
#include "vec_arithmetic.hpp"

namespace tilec::cpu::routines {

constexpr int kBand = 4;

template <class T, int N>
TILEC_VECTOR Vec<T, N> less_multiple(Vec<T, N> sum, T weight, Vec<T, N> row) {
  return multiply_add(Vec<T, N>::all(weight), -row, sum);
}

template <class T>
TILEC_VECTOR T less_multiple(T sum, T weight, T element) {
  return kFuses<T, 4> ? tilec::fma(-weight, element, sum) : sum - weight * element;
}

/// Replaces the upper triangle of `a` by the upper factor, and the rest by zeros.
template <int Order, class T>
static void cholesky(Array<T, 2> a) {
  constexpr int kCount = kVectorBytes / sizeof(T);
  using Row = Vec<T, kCount>;
  const auto row = [&](int i) { return a.data + i * a.stride[0]; };
  // The padding is never read back, but whatever lay there could be slow to compute with.
  const auto within = [](int column, int first, Row x) {
    const Group<kCount> group{column};
    return select(group.below(Order) && !group.below(first), x, Row::all(0));
  };
  for (int first = 0; first < Order; first += kBand) {
    const int rows = min(kBand, Order - first);
    const int start = first / kCount * kCount;
    for (int j = start; j < Order; j += kCount) {
      Row sums[kBand];
#pragma GCC unroll 4
      for (int i = 0; i < kBand; ++i) sums[i] = within(j, first + i, Row::load(row(first + i) + j));
      for (int k = 0; k < first; ++k) {
        const Row above = Row::load(row(k) + j);
#pragma GCC unroll 4
        for (int i = 0; i < kBand; ++i) sums[i] = less_multiple(sums[i], row(k)[first + i], above);
      }
#pragma GCC unroll 4
      for (int i = 0; i < kBand; ++i) sums[i].store(row(first + i) + j);
    }
    // The square on the diagonal, in scalars. A pivot waits for one division, and for no root.
    T square[kBand][kBand];
    T roots[kBand];
    T scales[kBand];
    for (int i = 0; i < kBand; ++i) memcpy(square[i], row(first + i) + first, sizeof square[i]);
#pragma GCC unroll 4
    for (int k = 0; k < kBand; ++k) {
      roots[k] = tilec::sqrt(square[k][k]);
      scales[k] = 1 / roots[k];
#pragma GCC unroll 4
      for (int i = k + 1; i < kBand; ++i) {
        const T ratio = square[k][i] / square[k][k];
#pragma GCC unroll 4
        for (int j = i; j < kBand; ++j) square[i][j] -= ratio * square[k][j];
      }
    }
    for (int j = 0; j < Order; j += kCount) {
      Row done[kBand] = {};
#pragma GCC unroll 4
      for (int i = 0; i < kBand; ++i) {
        if (i >= rows) break;
        if (j >= start) {
          Row sum = Row::load(row(first + i) + j);
#pragma GCC unroll 4
          for (int k = 0; k < i; ++k) sum = less_multiple(sum, square[k][i] * scales[k], done[k]);
          const auto is_diagonal = Group<kCount>{j}.index() == Group<kCount>::all(first + i);
          sum = select(is_diagonal, Row::all(roots[i]), sum * Row::all(scales[i]));
          done[i] = within(j, first + i, sum);
        }
        done[i].store(row(first + i) + j);
      }
    }
  }
}

/// Solves `Rows` rows from the `first`, in `Width` columns. Rows count in the order in which they
/// are solved, so the steps are negative for an upper triangle.
template <int Rows, int Width, int Down, int Across, class T>
TILEC_VECTOR void solve_band(const T* triangle, T* x, int64_t pitch, int first) {
  // g++ would keep a vector of one element in an integer register.
  using Row = std::conditional_t<Width == 1, T, Vec<T, Width>>;
  const auto weight = [&](int i, int k) { return triangle[(first + i) * Down + k * Across]; };
  const auto row = [&](int i) {
    if constexpr (Width == 1)
      return x[i * pitch];
    else
      return Row::load(x + i * pitch);
  };
  Row sums[Rows];
#pragma GCC unroll 4
  for (int i = 0; i < Rows; ++i) sums[i] = row(first + i);
#pragma GCC unroll 4
  for (int k = 0; k < first; ++k) {
    const Row solved = row(k);
#pragma GCC unroll 4
    for (int i = 0; i < Rows; ++i) sums[i] = less_multiple(sums[i], weight(i, k), solved);
  }
#pragma GCC unroll 4
  for (int i = 0; i < Rows; ++i) {
#pragma GCC unroll 4
    for (int k = 0; k < i; ++k) sums[i] = less_multiple(sums[i], weight(i, first + k), sums[k]);
    const T scale = 1 / weight(i, first + i);
    if constexpr (Width == 1)
      x[(first + i) * pitch] = sums[i] *= scale;
    else
      (sums[i] = sums[i] * Row::all(scale)).store(x + (first + i) * pitch);
  }
}

/// Takes the widest vectors that fit, and then narrower ones for the columns that are left.
template <int Order, int Columns, int Down, int Across, class T,
          int Width = kVectorBytes / sizeof(T)>
static void substitute(const T* triangle, T* x, int64_t pitch) {
  constexpr int kWhole = Order / kBand * kBand;
  if constexpr (Columns >= Width) {
    for (int j = 0; j + Width <= Columns; j += Width) {
      for (int first = 0; first < kWhole; first += kBand)
        solve_band<kBand, Width, Down, Across>(triangle, x + j, pitch, first);
      if constexpr (kWhole < Order)
        solve_band<Order - kWhole, Width, Down, Across>(triangle, x + j, pitch, kWhole);
    }
  }
  if constexpr (Columns % Width != 0) {
    substitute<Order, Columns % Width, Down, Across, T, Width / 2>(
        triangle, x + Columns / Width * Width, pitch);
  }
}

/// Element (i, k) of the triangle lies at i * Down + k * Across.
template <int Order, int Columns, int Down, int Across, class T>
static void solve_lower(Array<T, 2> triangle, Array<T, 2> x) {
  substitute<Order, Columns, Down, Across>(triangle.data, x.data, x.stride[0]);
}

template <int Order, int Columns, int Down, int Across, class T>
static void solve_upper(Array<T, 2> triangle, Array<T, 2> x) {
  substitute<Order, Columns, -Down, -Across>(triangle.data + (Order - 1) * (Down + Across),
                                             x.data + (Order - 1) * x.stride[0], -x.stride[0]);
}

}  // namespace tilec::cpu::routines

#endif
