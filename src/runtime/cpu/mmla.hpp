// Arm's matrix instructions, of I8MM and BF16. Each multiplies a pair of rows by a pair of columns,
// two words deep, which is twice the work of a dot-product instruction.
#ifndef TILEC_CPU_MMLA_HPP
#define TILEC_CPU_MMLA_HPP

#include "narrow_panels.hpp"

#if defined(__aarch64__) && defined(__linux__) && defined(TILEC_DOT_INSTRUCTIONS)
#define TILEC_MMLA

namespace tilec::cpu {
namespace {  // NOLINT(cert-dcl59-cpp, misc-anonymous-namespace-in-header): as in vec.hpp

template <class A, class B>
struct Mmla : Takes<A, B> {
  using Sums = Vec<SumOf<A>, 4>;
  static constexpr Isa kIsa = std::is_integral_v<A> ? Isa::neon_i8mm : Isa::neon_bf16;
  static constexpr int kSide = 8;  ///< of the square of c that stays in registers

  /// Four words of two rows become two words of both, and then the next two.
  static void pair_rows(uint32_t* left, int64_t rows, int64_t words) {
    for (int64_t i = 0; i < rows; i += 2) {
      for (int64_t word = 0; word < words; word += 4) {
        uint32_t* const upper = left + PackedRows::at(i, word);
        uint32_t* const lower = left + PackedRows::at(i + 1, word);
        const auto x = Words<4>::load(upper);
        const auto y = Words<4>::load(lower);
        shuffle<0, 1, 4, 5>(x, y).store(upper);
        shuffle<2, 3, 6, 7>(x, y).store(lower);
      }
    }
  }

  /// Two words of four columns become both words of two, and then of the next two.
  static void pair_columns(uint32_t* right, int64_t columns, int64_t words) {
    for (int64_t j = 0; j < columns; j += 4) {
      for (int64_t word = 0; word < words; word += 2) {
        uint32_t* const first = right + PackedPanels::at(j, word);
        uint32_t* const second = right + PackedPanels::at(j, word + 1);
        const auto x = Words<4>::load(first);
        const auto y = Words<4>::load(second);
        shuffle<0, 4, 1, 5>(x, y).store(first);
        shuffle<2, 6, 3, 7>(x, y).store(second);
      }
    }
  }

  /// Adds to a square of c, whose rows are `n` apart, from factors that are paired. It calls
  /// `meanwhile` for every four words.
  template <class Meanwhile>
  TILEC_FLATTEN static void multiply_square(const uint32_t* left, const uint32_t* right,
                                            int64_t words, SumOf<A>* c, int64_t n, bool from_zero,
                                            Meanwhile meanwhile) {
    Sums sums[4][4] = {};
    for (int64_t word = 0; word < words; word += 4) {
      meanwhile();
#pragma GCC unroll 2
      for (int half = 0; half < 2; ++half) {
        Words<4> columns[4];
#pragma GCC unroll 4
        for (int j = 0; j < 4; ++j)
          columns[j] = Words<4>::load(right + PackedPanels::at(j / 2 * 4, word + 2 * half + j % 2));
#pragma GCC unroll 4
        for (int i = 0; i < 4; ++i) {
          const auto rows = Words<4>::load(left + PackedRows::at(2 * i + half, word));
#pragma GCC unroll 4
          for (int j = 0; j < 4; ++j) sums[i][j] = add(sums[i][j], rows, columns[j]);
        }
      }
    }
#pragma GCC unroll 16
    for (int at = 0; at < 2 * kSide; ++at) {
      const int row = at / 2;
      const Sums* const pair = sums[row / 2] + at % 2 * 2;
      const Sums four = row % 2 == 0 ? row_of<0>(pair[0], pair[1]) : row_of<1>(pair[0], pair[1]);
      SumOf<A>* const place = c + row * n + at % 2 * 4;
      (from_zero ? four : plus(Sums::load(place), four)).store(place);
    }
  }

 private:
  /// USMMLA takes its unsigned factor first, and then gives the transpose.
  static constexpr bool kSwaps = std::is_same_v<A, int8_t> && std::is_same_v<B, uint8_t>;

  TILEC_FLATTEN static Sums add(Sums sums, Words<4> rows, Words<4> columns) {
    constexpr uint32_t kBfmmla = 0x6E40EC00;
    constexpr uint32_t kOfOneSign = std::is_signed_v<A> ? 0x4E80A400 : 0x6E80A400;  // SMMLA, UMMLA
    constexpr uint32_t kOfBytes = std::is_same_v<A, B> ? kOfOneSign : 0x4E80AC00;
    return encoded<(std::is_integral_v<A> ? kOfBytes : kBfmmla)>(sums, kSwaps ? columns : rows,
                                                                 kSwaps ? rows : columns);
  }

  template <int Row>
  TILEC_FLATTEN static Sums row_of(Sums first, Sums second) {
    if constexpr (kSwaps)
      return shuffle<Row, Row + 2, Row + 4, Row + 6>(first, second);
    else
      return shuffle<2 * Row, 2 * Row + 1, 2 * Row + 4, 2 * Row + 5>(first, second);
  }
};

}  // namespace
}  // namespace tilec::cpu

#endif
#endif
