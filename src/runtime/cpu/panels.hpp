// Copies the matrices of a product into the order in which it reads them.
#ifndef TILEC_CPU_PANELS_HPP
#define TILEC_CPU_PANELS_HPP

#include "matmul.hpp"
#include "vec.hpp"

namespace tilec::cpu {
namespace {  // NOLINT(cert-dcl59-cpp, misc-anonymous-namespace-in-header): as in vec.hpp

#if defined(__AVX512DQ__) || defined(__aarch64__)
constexpr int kPanelVectors = 4;  // of 32 registers
#else
constexpr int kPanelVectors = 2;  // of 16
#endif

template <class T>
using Wide = Vec<T, kVectorBytes / sizeof(T)>;
template <class T>
constexpr int64_t kCount = kVectorBytes / sizeof(T);
template <class T>
constexpr int64_t kFullWidth = int64_t{kPanelVectors} * kCount<T>;

/// Panels are full while the columns last, and then one register wide.
template <class T>
int64_t panel_width(int64_t columns_left) {
  return columns_left >= kFullWidth<T> ? kFullWidth<T> : kCount<T>;
}

/// Takes lanes from `a` and `b` in turn, starting at the `First` of each.
template <int First, class T, int N, int... Lanes>
TILEC_FLATTEN Vec<T, N> zip(Vec<T, N> a, Vec<T, N> b,
                            std::integer_sequence<int, Lanes...> /*lanes*/) {
  return shuffle<(Lanes % 2 * N + First + Lanes / 2)...>(a, b);
}

/// Stores the square whose columns are `column(0)`, `column(1)`... Each round interleaves the two
/// halves of its lines.
template <int Side, class Column, class T>
TILEC_FLATTEN void store_transposed(Column column, T* to, int64_t to_stride) {
  using Line = Vec<T, Side>;
  constexpr auto kLanesOfLine = std::make_integer_sequence<int, Side>();
  constexpr int kRounds = __builtin_ctz(Side);
  Line lines[kRounds + 1][Side];
#pragma GCC unroll 16
  for (int i = 0; i < Side; ++i) lines[0][i] = column(i);
#pragma GCC unroll 32
  for (int at = 0; at < kRounds * Side / 2; ++at) {
    const Line* old = lines[at / (Side / 2)] + at % (Side / 2);
    Line* next = lines[at / (Side / 2) + 1] + at % (Side / 2) * 2;
    next[0] = zip<0>(old[0], old[Side / 2], kLanesOfLine);
    next[1] = zip<Side / 2>(old[0], old[Side / 2], kLanesOfLine);
  }
#pragma GCC unroll 16
  for (int i = 0; i < Side; ++i) lines[kRounds][i].store(to + i * to_stride);
}

/// Copies the whole squares of a matrix whose columns are contiguous.
template <int Side, class T>
void transpose_squares(Matrix<T> from, int64_t rows, int64_t columns, T* to, int64_t stride) {
  for (int64_t j = 0; j + Side <= columns; j += Side) {
    for (int64_t i = 0; i + Side <= rows; i += Side) {
      const T* corner = from.data + i + j * from.column_stride;
      const auto column = [&](int at) {
        return Vec<T, Side>::load(corner + at * from.column_stride);
      };
      store_transposed<Side>(column, to + i * stride + j, stride);
    }
  }
}

/// Copies a matrix into rows that are `stride` apart.
template <class T>
void copy_matrix(Matrix<T> from, int64_t rows, int64_t columns, T* to, int64_t stride) {
  int64_t done_rows = 0;
  int64_t done_columns = 0;
  if (from.column_stride == 1) {
    done_rows = rows;
    done_columns = columns / kCount<T> * kCount<T>;
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < done_columns; j += kCount<T>)
        Wide<T>::load(from.data + i * from.row_stride + j).store(to + i * stride + j);
    }
  } else if constexpr (kIsReal<T> && kCount<T> >= 4) {
    // Only AVX-512 interleaves two whole registers with one instruction.
    constexpr int kLarge = kVectorBytes == 64 ? kCount<T> : 4;
    const bool is_large = rows % kLarge == 0 && columns % kLarge == 0;
    done_rows = from.row_stride == 1 ? rows / 4 * 4 : 0;
    done_columns = columns / 4 * 4;
    const auto transpose = is_large ? transpose_squares<kLarge, T> : transpose_squares<4, T>;
    transpose(from, done_rows, done_columns, to, stride);
  }
  for (int64_t i = done_columns == columns ? done_rows : 0; i < rows; ++i) {
    for (int64_t j = i < done_rows ? done_columns : 0; j < columns; ++j)
      to[i * stride + j] = from.data[i * from.row_stride + j * from.column_stride];
  }
}

template <class T>
Matrix<T> from_corner(Matrix<T> matrix, int64_t row, int64_t column) {
  matrix.data += row * matrix.row_stride + column * matrix.column_stride;
  return matrix;
}

template <class T>
void pack(Matrix<T> b, int64_t depth, int64_t columns, T* packed) {
  // Contiguous rows are read from end to end, which the processor's own prefetching follows.
  const int64_t by_rows = b.column_stride == 1 ? columns / kFullWidth<T> * kFullWidth<T> : 0;
  for (int64_t k = 0; k < depth; ++k) {
    const T* row = b.data + k * b.row_stride;
    for (int64_t j = 0; j < by_rows; j += kFullWidth<T>) {
#pragma GCC unroll 4
      for (int64_t at = 0; at < kFullWidth<T>; at += kCount<T>)
        Wide<T>::load(row + j + at).store(packed + j * depth + k * kFullWidth<T> + at);
    }
  }
  for (int64_t j = by_rows, width = 0; j < columns; j += width) {
    width = panel_width<T>(columns - j);
    if (width > columns - j) memset(packed + j * depth, 0, width * depth * sizeof(T));
    copy_matrix(from_corner(b, 0, j), depth, min(width, columns - j), packed + j * depth, width);
  }
}

}  // namespace
}  // namespace tilec::cpu

#endif
