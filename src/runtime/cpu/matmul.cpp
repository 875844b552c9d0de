// A part of B is packed into panels as wide as a few registers. A few rows of A at a time then meet
// every panel, with their piece of C held in registers.
#include "matmul.hpp"

#include "isa.hpp"
#include "vec_arithmetic.hpp"

namespace tilec::cpu {
namespace {

#if defined(__AVX512DQ__) || defined(__aarch64__)
constexpr int kPanelVectors = 4;  // of 32 registers
#else
constexpr int kPanelVectors = 2;  // of 16
#endif
constexpr int kMostRows = 6;
/// The distance between the copied rows of A, which keeps them in different cache sets.
constexpr int64_t kRowStride = kPackedDepth + 16;

template <class T>
using Wide = Vec<T, kVectorBytes / sizeof(T)>;
template <class T>
constexpr int64_t kCount = kVectorBytes / sizeof(T);

/// Panels are full while the columns last, and then one register wide.
template <class T>
int64_t panel_width(int64_t columns_left) {
  return columns_left >= kPanelVectors * kCount<T> ? kPanelVectors * kCount<T> : kCount<T>;
}

/// Copies a 4 x 4 square whose columns are contiguous.
template <class T>
TILEC_FLATTEN void transpose_square(const T* from, int64_t from_stride, T* to, int64_t to_stride) {
  using Four = Vec<T, 4>;
  const auto zip = [](Four a, Four b, int half) {
    return Four::of([=](int lane) { return (lane % 2 == 0 ? a : b)[2 * half + lane / 2]; });
  };
  const Four c0 = Four::load(from);
  const Four c1 = Four::load(from + from_stride);
  const Four c2 = Four::load(from + 2 * from_stride);
  const Four c3 = Four::load(from + 3 * from_stride);
#pragma GCC unroll 4
  for (int row = 0; row < 4; ++row)
    zip(zip(c0, c2, row / 2), zip(c1, c3, row / 2), row % 2).store(to + row * to_stride);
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
    done_rows = from.row_stride == 1 ? rows / 4 * 4 : 0;
    done_columns = columns / 4 * 4;
    for (int64_t j = 0; j < done_columns; j += 4) {
      for (int64_t i = 0; i < done_rows; i += 4)
        transpose_square(from.data + i + j * from.column_stride, from.column_stride,
                         to + i * stride + j, stride);
    }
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
  for (int64_t j = 0, width = 0; j < columns; j += width) {
    width = panel_width<T>(columns - j);
    if (width > columns - j) memset(packed + j * depth, 0, width * depth * sizeof(T));
    copy_matrix(from_corner(b, 0, j), depth, min(width, columns - j), packed + j * depth, width);
  }
}

template <int Rows, int Vectors, class T>
__attribute__((noinline)) void multiply_panel(const T* a, const T* b, int64_t depth, T* c,
                                              int64_t c_stride, bool from_zero) {
  Wide<T> sums[Rows][Vectors];
#pragma GCC unroll 24
  for (int at = 0; at < Rows * Vectors; ++at) {
    const T* old = c + at / Vectors * c_stride + at % Vectors * kCount<T>;
    sums[at / Vectors][at % Vectors] = from_zero ? Wide<T>{} : Wide<T>::load(old);
  }
#pragma GCC unroll 2
  for (int64_t k = 0; k < depth; ++k, b += Vectors * kCount<T>) {
#pragma GCC unroll 6
    for (int i = 0; i < Rows; ++i) {
      const auto factor = Wide<T>::all(a[i * kRowStride + k]);
#pragma GCC unroll 4
      for (int j = 0; j < Vectors; ++j)
        sums[i][j] = multiply_add(factor, Wide<T>::load(b + j * kCount<T>), sums[i][j]);
    }
  }
#pragma GCC unroll 24
  for (int at = 0; at < Rows * Vectors; ++at)
    sums[at / Vectors][at % Vectors].store(c + at / Vectors * c_stride + at % Vectors * kCount<T>);
}

/// The part of a product whose B is packed.
template <class T>
struct Part {
  const T* packed;
  int64_t depth;
  int64_t columns;
  int64_t c_stride;
  bool from_zero;
};

/// Gives the number of rows.
template <int Rows, class T>
int64_t multiply_rows(const Part<T>& part, Matrix<T> a, T* c) {
  alignas(64) T rows[Rows * kRowStride];
  copy_matrix(a, Rows, part.depth, rows, kRowStride);
  for (int64_t j = 0, width = 0; j < part.columns; j += width) {
    const int64_t left = part.columns - j;
    const T* panel = part.packed + j * part.depth;
    width = panel_width<T>(left);
    if (width > kCount<T>) {
      multiply_panel<Rows, kPanelVectors>(rows, panel, part.depth, c + j, part.c_stride,
                                          part.from_zero);
    } else if (width <= left) {
      multiply_panel<Rows, 1>(rows, panel, part.depth, c + j, part.c_stride, part.from_zero);
    } else {
      T edge[Rows * kCount<T>] = {};
      if (!part.from_zero) copy_matrix<T>({c + j, part.c_stride, 1}, Rows, left, edge, width);
      multiply_panel<Rows, 1>(rows, panel, part.depth, edge, width, false);
      copy_matrix<T>({edge, width, 1}, Rows, left, c + j, part.c_stride);
    }
  }
  return Rows;
}

template <class T>
void multiply_part(const Part<T>& part, Matrix<T> a, int64_t rows, T* c) {
  for (int64_t i = 0; i < rows;) {
    const int64_t left = rows - i;
    auto* step = multiply_rows<1, T>;
    if constexpr (kIsReal<T>) {
      // Eight rows are faster as four and four than as six, one and one.
      if (left >= 4)
        step = left >= kMostRows && left != 8 ? multiply_rows<kMostRows, T> : multiply_rows<4, T>;
    }
    i += step(part, from_corner(a, i, 0), c + i * part.c_stride);
  }
}

template <class T>
void multiply_tiles(const Product<T>& product) {
  for (int64_t j = 0; j < product.n; j += kPackedWidth) {
    for (int64_t k = 0; k < product.k; k += kPackedDepth) {
      const Part<T> part = {product.packed, min(product.k - k, kPackedDepth),
                            min(product.n - j, kPackedWidth), product.n,
                            product.from_zero && k == 0};
      pack(from_corner(product.b, k, j), part.depth, part.columns, product.packed);
      multiply_part(part, from_corner(product.a, 0, k), product.m, product.c + j);
    }
  }
}

}  // namespace

struct Multipliers {
  void (*floats)(const Product<float>&);
  void (*doubles)(const Product<double>&);
  void (*words)(const Product<uint32_t>&);
  void (*long_words)(const Product<uint64_t>&);
};

extern TILEC_DECLARE_VARIANTS(const Multipliers, multipliers);
const Multipliers TILEC_VARIANT(multipliers) = {multiply_tiles, multiply_tiles, multiply_tiles,
                                                multiply_tiles};

#ifndef TILEC_CPU_VARIANT
template <class T>
void multiply(const Product<T>& product) {
  const Multipliers& best = TILEC_BEST(multipliers);
  if constexpr (std::is_same_v<T, float>)
    best.floats(product);
  else if constexpr (std::is_same_v<T, double>)
    best.doubles(product);
  else if constexpr (sizeof(T) == 4)
    best.words(bitcast<Product<uint32_t>>(product));
  else
    best.long_words(bitcast<Product<uint64_t>>(product));
}

template void multiply(const Product<float>&);
template void multiply(const Product<double>&);
template void multiply(const Product<int32_t>&);
template void multiply(const Product<uint32_t>&);
template void multiply(const Product<int64_t>&);
template void multiply(const Product<uint64_t>&);
#endif

}  // namespace tilec::cpu
