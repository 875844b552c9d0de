// Operands of matrix products, as they lie in shared memory.
#ifndef TILEC_CUDA_SHARED_TILE_HPP
#define TILEC_CUDA_SHARED_TILE_HPP

#include "basics.hpp"

namespace tilec::gpu {

/// A matrix as panels of columns, each at most 128 bytes wide. Within a row, the number of each
/// 16-byte chunk is XORed with the row's, so that neither rows nor columns meet in a bank. TMA
/// and wgmma do the same to addresses, so a tile starts on a multiple of 1024 bytes.
template <class T, int Height, int Width>
struct SharedTile {
  using Element = T;
  static constexpr int kHeight = Height;
  static constexpr int kWidth = Width;
  static constexpr int kSize = sizeof(T);
  static constexpr int kRowBytes = kLeast<Width * kSize, 128>;
  static constexpr int kPanelWidth = kRowBytes / kSize;
  static constexpr int kBytes = Height * Width * kSize;
  /// As a stage, a low tile still starts where the swizzle of eight rows does.
  static constexpr int kStageBytes = kBytes < 8 * kRowBytes ? 8 * kRowBytes : kBytes;

  char* data;

  static TILEC_DEVICE constexpr unsigned unswizzled(unsigned row, unsigned column) {
    return (column / kPanelWidth * Height + row) * kRowBytes + column % kPanelWidth * kSize;
  }

  static TILEC_DEVICE constexpr unsigned offset(unsigned row, unsigned column) {
    const unsigned plain = unswizzled(row, column);
    return plain ^ (plain >> 3 & (kRowBytes - 1) & 0x70);
  }

  /// The element at the sum of two places whose coordinates share no bit: the thread's own, as an
  /// `offset`, and a constant one. Most of the second then goes into the instruction.
  TILEC_DEVICE char* at(unsigned own, int row, int column) const {
    const unsigned further = offset(row, column);
    return data + (own ^ (further & 0x7F)) + (further & ~0x7FU);
  }

  template <int Count>
  TILEC_DEVICE void store(int row, int column, const T* registers) const {
    write<Count>(data + offset(row, column), registers);
  }
};

/// Eight registers of 16 bits, as four 8 x 8 matrices. Each lane gives the address of one row.
template <bool Transposed, class T>
TILEC_DEVICE void read_matrices(T* registers, const void* row) {
  uint32_t words[4];
  ptx::load_matrices<Transposed>(words, row);
  memcpy(registers, words, sizeof words);
}

/// The same the other way, from sm_90.
template <bool Transposed, class T>
TILEC_DEVICE void write_matrices(const T* registers, void* row) {
  uint32_t words[4];
  memcpy(words, registers, sizeof words);
  ptx::store_matrices<Transposed>(words, row);
}

/// An operand by its outer coordinate (a row of A, a column of B) and its depth. It is K-major if
/// the depth runs along the tile's rows. The matrices of a batch lie under one another.
template <class Tile, bool KMajor>
struct Operand {
  using Element = typename Tile::Element;
  static constexpr bool kKMajor = KMajor;
  Tile tile;

  static TILEC_DEVICE unsigned offset(int outer, int depth) {
    return KMajor ? Tile::offset(outer, depth) : Tile::offset(depth, outer);
  }

  TILEC_DEVICE const char* at(unsigned own, int outer, int depth) const {
    return KMajor ? tile.at(own, outer, depth) : tile.at(own, depth, outer);
  }

  /// The `at` of one matrix of a batch.
  template <int Outer, int Depth>
  TILEC_DEVICE const char* in_batch(int index, unsigned own, int outer, int depth) const {
    return KMajor ? at(own, index * Outer + outer, depth) : at(own, outer, index * Depth + depth);
  }
};

template <class Tile>
TILEC_DEVICE Operand<Tile, true> k_major(Tile tile) {
  return {tile};
}
template <class Tile>
TILEC_DEVICE Operand<Tile, false> mn_major(Tile tile) {
  return {tile};
}

}  // namespace tilec::gpu

#endif
