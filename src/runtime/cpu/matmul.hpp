// Products of tiles.
#ifndef TILEC_CPU_MATMUL_HPP
#define TILEC_CPU_MATMUL_HPP

#include <stdint.h>

namespace tilec::cpu {

/// Strides count elements.
template <class T>
struct Matrix {
  const T* data;
  int64_t row_stride;
  int64_t column_stride;
  int64_t ahead = 0;  ///< how far on the next product's matrix probably lies, if it is not cached
};

/// c += a b, for a of m x k, b of k x n and a row-major c.
template <class T>
struct Product {
  int64_t m, n, k;
  Matrix<T> a, b;
  T* c;
  bool from_zero;  ///< c is only written
  T* packed;       ///< room for `packed_elements`, aligned to 64 bytes
};

/// B is packed a part at a time, and so is an A whose rows are not contiguous.
constexpr int64_t kPackedDepth = 256;
constexpr int64_t kPackedWidth = 256;

static constexpr int64_t packed_elements(int64_t m, int64_t n, int64_t k) {
  return (k < kPackedDepth ? k : kPackedDepth) *
         (m + (n < kPackedWidth ? (n + 15) / 16 * 16 : kPackedWidth));
}

/// A NarrowProduct packs at most this depth at a time, in words of 32 bits.
constexpr int64_t kQueuedWords = 512;
/// If it is deep, it keeps two slabs of its right factor packed, of at most this width.
constexpr int64_t kSlabColumns = 256;

static constexpr int64_t queued_words(int64_t m, int64_t n) {
  return (m + n + (n < kSlabColumns ? n : kSlabColumns)) * (kQueuedWords + 16);
}

/// A StreamedProduct keeps about this much of its left factors, which stays in the nearest cache.
constexpr int64_t kStreamedBytes = 16384;

static constexpr int64_t streamed_elements(int64_t m, int64_t k) {
  return kStreamedBytes / 4 + 2 * m * (k + 16);
}

/// A computed factor of a product of few rows is cut into at most so many parts.
constexpr int kMostParts = 8;

/// For float, double, and integers of 32 and 64 bits, whose sums wrap.
template <class T>
void multiply(const Product<T>& product);

}  // namespace tilec::cpu

#endif
