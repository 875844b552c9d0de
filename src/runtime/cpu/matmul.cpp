// A part of B is packed into panels as wide as a few registers. A few rows of A at a time then meet
// every panel, with their piece of C held in registers.
#include "matmul.hpp"

#include "isa.hpp"
#include "panels.hpp"
#include "prefetcher.hpp"
#include "vec_arithmetic.hpp"

namespace tilec::cpu {
namespace {

constexpr int kMostRows = 6;

/// Adds column `k` of A times row `k` of a panel. If it `Packs`, that row is first taken from B.
template <bool Packs, int Rows, int Vectors, class T>
TILEC_FLATTEN void add_outer_product(Vec<T, kCount<T>> (&sums)[Rows][Vectors], Matrix<T> a,
                                     Matrix<T> b, T* panel, int64_t k) {
  T* packed = panel + k * Vectors * kCount<T>;
  Wide<T> row[Vectors];
#pragma GCC unroll 4
  for (int j = 0; j < Vectors; ++j) {
    row[j] = Wide<T>::load((Packs ? b.data + k * b.row_stride : packed) + j * kCount<T>);
    if constexpr (Packs) row[j].store(packed + j * kCount<T>);
  }
#pragma GCC unroll 6
  for (int i = 0; i < Rows; ++i) {
    const auto factor = Wide<T>::all(a.data[i * a.row_stride + k]);
#pragma GCC unroll 4
    for (int j = 0; j < Vectors; ++j) sums[i][j] = multiply_add(factor, row[j], sums[i][j]);
  }
}

/// The part of a product whose B is packed at one time.
template <class T>
struct Part {
  Matrix<T> b;
  T* packed;
  int64_t depth;
  int64_t columns;
  int64_t c_stride;
  bool from_zero;
  Prefetcher next_a = {};
  Prefetcher next_b = {};
};

/// Multiplies by the panel that starts at `column`.
template <bool Packs, int Rows, int Vectors, class T>
TILEC_FLATTEN void multiply_panel(Part<T>& part, Matrix<T> a, int64_t column, T* c,
                                  int64_t c_stride, bool from_zero) {
  const Matrix<T> b = from_corner(part.b, 0, column);
  const int64_t depth = part.depth;
  T* panel = part.packed + column * depth;
  Runs next_a = part.next_a.next_share();
  Runs next_b = part.next_b.next_share();
  if constexpr (!kSpreadsShares) {
    next_a.ask_for_the_rest();
    next_b.ask_for_the_rest();
  }
  Wide<T> sums[Rows][Vectors];
#pragma GCC unroll 24
  for (int at = 0; at < Rows * Vectors; ++at) {
    const T* old = c + at / Vectors * c_stride + at % Vectors * kCount<T>;
    sums[at / Vectors][at % Vectors] = from_zero ? Wide<T>{} : Wide<T>::load(old);
    if (at % Vectors * kVectorBytes % kLineBytes == 0)
      __builtin_prefetch(old + Vectors * kCount<T>);
  }
  int64_t k = 0;
  if constexpr (kSpreadsShares) {
    constexpr int kStepsPerLine = 4;
    for (; k + kStepsPerLine <= depth; k += kStepsPerLine) {
      next_a.ask_for_one_line();
      next_b.ask_for_one_line();
#pragma GCC unroll 4
      for (int step = 0; step < kStepsPerLine; ++step)
        add_outer_product<Packs>(sums, a, b, panel, k + step);
    }
    next_a.ask_for_the_rest();
    next_b.ask_for_the_rest();
  }
#pragma GCC unroll 4
  for (; k < depth; ++k) add_outer_product<Packs>(sums, a, b, panel, k);
#pragma GCC unroll 24
  for (int at = 0; at < Rows * Vectors; ++at)
    sums[at / Vectors][at % Vectors].store(c + at / Vectors * c_stride + at % Vectors * kCount<T>);
}

template <int Rows, class T, bool Packs = false>
void multiply_rows(Part<T>& part, Matrix<T> a, T* c) {
  // Rows that are a multiple of 2 KiB apart fill the same cache sets. Much use repays a copy.
  constexpr int64_t kApart = kPackedDepth + 16;
  alignas(64) T rows[Rows * kApart];
  const bool has_many_panels = part.columns >= max<int64_t>(128, 3 * kFullWidth<T>);
  if (a.row_stride * sizeof(T) % 2048 == 0 && part.depth >= 64 && has_many_panels) {
    copy_matrix(a, Rows, part.depth, rows, kApart);
    a = {rows, kApart, 1};
  }
  int64_t j = 0;
  for (; panel_width<T>(part.columns - j) > kCount<T>; j += kFullWidth<T>)
    multiply_panel<Packs, Rows, kPanelVectors>(part, a, j, c + j, part.c_stride, part.from_zero);
  for (; j < part.columns; j += kCount<T>) {
    const int64_t width = min(part.columns - j, kCount<T>);
    T edge[Rows * kCount<T>] = {};
    if (!part.from_zero) copy_matrix<T>({c + j, part.c_stride, 1}, Rows, width, edge, kCount<T>);
    multiply_panel<false, Rows, 1>(part, a, j, edge, kCount<T>, false);
    copy_matrix<T>({edge, kCount<T>, 1}, Rows, width, c + j, part.c_stride);
  }
}

template <class T>
void multiply_part(Part<T> part, Matrix<T> a, int64_t rows, T* c, T* spare) {
  // A row of AVX-512's panels is several cache lines, so the first rows of A can pack them in
  // passing.
  constexpr bool kCanPack = kIsReal<T> && kVectorBytes == 64;
  const Matrix<T> b = part.b;
  const bool first_rows_pack = kCanPack && b.column_stride == 1 && rows >= 2 * kMostRows;
  const int64_t later = first_rows_pack ? part.columns / kFullWidth<T> * kFullWidth<T> : 0;
  pack(from_corner(b, 0, later), part.depth, part.columns - later,
       part.packed + later * part.depth);
  const int64_t panels = max<int64_t>(part.columns / kFullWidth<T>, 1);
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
      if (i == 0 && first_rows_pack) multiply = multiply_rows<kMostRows, T, kCanPack>;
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
      const Part<T> part = {
          from_corner(product.b, k, j),     product.packed, min(product.k - k, kPackedDepth),
          min(product.n - j, kPackedWidth), product.n,      product.from_zero && k == 0};
      multiply_part(part, from_corner(product.a, 0, k), product.m, product.c + j,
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
