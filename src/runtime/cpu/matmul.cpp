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
  constexpr int64_t kFull = kPanelVectors * kCount<T>;
  // Contiguous rows are read from end to end, which the processor's own prefetching follows.
  const int64_t by_rows = b.column_stride == 1 ? columns / kFull * kFull : 0;
  for (int64_t k = 0; k < depth; ++k) {
    const T* row = b.data + k * b.row_stride;
    for (int64_t j = 0; j < by_rows; j += kFull) {
#pragma GCC unroll 4
      for (int64_t at = 0; at < kFull; at += kCount<T>)
        Wide<T>::load(row + j + at).store(packed + j * depth + k * kFull + at);
    }
  }
  for (int64_t j = by_rows, width = 0; j < columns; j += width) {
    width = panel_width<T>(columns - j);
    if (width > columns - j) memset(packed + j * depth, 0, width * depth * sizeof(T));
    copy_matrix(from_corner(b, 0, j), depth, min(width, columns - j), packed + j * depth, width);
  }
}

/// Asks for the cache lines of a matrix, a share at a time.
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
    // Over many shares, what came first would be evicted again.
    if (runs_ > kMostRows) idle_ = shares - 2 * runs_;
  }

  /// The same for a matrix that lies further on, perhaps outside any array.
  Prefetcher shifted(uintptr_t bytes) const {
    Prefetcher other = *this;
    other.start_ += bytes;
    return other;
  }

  TILEC_FLATTEN void step() {
    if (idle_-- > 0) return;
    for (int i = 0; i < share_ && runs_ > 0; ++i, --runs_, start_ += stride_) {
      for (int64_t line = 0; line < lines_; ++line) prefetch(start_ + line * kLineBytes);
    }
  }

 private:
  uintptr_t start_ = 0;
  uintptr_t stride_ = 0;
  int64_t runs_ = 0;
  int64_t lines_ = 0;
  int64_t share_ = 0;
  int64_t idle_ = 0;
};

template <int Rows, int Vectors, class T>
TILEC_FLATTEN void multiply_panel(Matrix<T> a, const T* b, int64_t depth, T* c, int64_t c_stride,
                                  bool from_zero) {
  Wide<T> sums[Rows][Vectors];
#pragma GCC unroll 24
  for (int at = 0; at < Rows * Vectors; ++at) {
    const T* old = c + at / Vectors * c_stride + at % Vectors * kCount<T>;
    sums[at / Vectors][at % Vectors] = from_zero ? Wide<T>{} : Wide<T>::load(old);
    if (at % Vectors * kVectorBytes % kLineBytes == 0) __builtin_prefetch(old + Vectors * kCount<T>);
  }
#pragma GCC unroll 4
  for (int64_t k = 0; k < depth; ++k, b += Vectors * kCount<T>) {
#pragma GCC unroll 6
    for (int i = 0; i < Rows; ++i) {
      const auto factor = Wide<T>::all(a.data[i * a.row_stride + k]);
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
  Prefetcher next_a = {};
  Prefetcher next_b = {};
};

template <int Rows, class T>
void multiply_rows(Part<T>& part, Matrix<T> a, T* c) {
  // Rows that are a multiple of 2 KiB apart fill the same cache sets. Much use repays a copy.
  constexpr int64_t kApart = kPackedDepth + 16;
  alignas(64) T rows[Rows * kApart];
  if (a.row_stride * sizeof(T) % 2048 == 0 && part.depth >= 64 && part.columns >= 128) {
    copy_matrix(a, Rows, part.depth, rows, kApart);
    a = {rows, kApart, 1};
  }
  int64_t j = 0;
  for (; panel_width<T>(part.columns - j) > kCount<T>; j += kPanelVectors * kCount<T>) {
    part.next_a.step();
    part.next_b.step();
    multiply_panel<Rows, kPanelVectors>(a, part.packed + j * part.depth, part.depth, c + j,
                                        part.c_stride, part.from_zero);
  }
  for (; j < part.columns; j += kCount<T>) {
    const int64_t width = min(part.columns - j, kCount<T>);
    T edge[Rows * kCount<T>] = {};
    if (!part.from_zero) copy_matrix<T>({c + j, part.c_stride, 1}, Rows, width, edge, kCount<T>);
    multiply_panel<Rows, 1>(a, part.packed + j * part.depth, part.depth, edge, kCount<T>, false);
    copy_matrix<T>({edge, kCount<T>, 1}, Rows, width, c + j, part.c_stride);
  }
}

template <class T>
void multiply_part(Part<T> part, Matrix<T> a, Matrix<T> b, int64_t rows, T* c, T* spare) {
  const int64_t panels = max<int64_t>(part.columns / (kPanelVectors * kCount<T>), 1);
  const int64_t steps = panels * max<int64_t>(rows / kMostRows, 1);
  if (b.ahead != 0)
    part.next_b = Prefetcher(b, part.depth, part.columns, steps).shifted(b.ahead * sizeof(T));
  if (a.column_stride != 1) {
    if (a.ahead != 0)
      part.next_a = Prefetcher(a, rows, part.depth, steps).shifted(a.ahead * sizeof(T));
    copy_matrix(a, rows, part.depth, spare, part.depth);
    a = {spare, part.depth, 1};
  }
  const Prefetcher rows_of_a =
      a.ahead != 0 ? Prefetcher(a, kMostRows, part.depth, panels) : Prefetcher();
  for (int64_t i = 0, count = 1; i < rows; i += count) {
    const int64_t left = rows - i;
    auto* multiply = multiply_rows<1, T>;
    if constexpr (kIsReal<T>) {
      // Eight rows are faster as four and four than as six, one and one.
      count = left < 4 ? 1 : (left < kMostRows || left == 8 ? 4 : kMostRows);
      if (count > 1) multiply = count == 4 ? multiply_rows<4, T> : multiply_rows<kMostRows, T>;
    }
    if (a.ahead != 0)
      part.next_a =
          rows_of_a.shifted((count < left ? (i + count) * a.row_stride : a.ahead) * sizeof(T));
    multiply(part, from_corner(a, i, 0), c + i * part.c_stride);
  }
}

template <class T>
void multiply_tiles(const Product<T>& product) {
  for (int64_t j = 0; j < product.n; j += kPackedWidth) {
    for (int64_t k = 0; k < product.k; k += kPackedDepth) {
      const Part<T> part = {product.packed, min(product.k - k, kPackedDepth),
                            min(product.n - j, kPackedWidth), product.n,
                            product.from_zero && k == 0};
      const Matrix<T> b = from_corner(product.b, k, j);
      pack(b, part.depth, part.columns, product.packed);
      multiply_part(part, from_corner(product.a, 0, k), b, product.m, product.c + j,
                    product.packed + packed_elements(0, product.n, product.k));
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
