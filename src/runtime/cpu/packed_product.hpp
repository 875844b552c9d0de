// Multiplies packed factors of bfloat16 or of bytes, by dot-product instructions.
#ifndef TILEC_CPU_PACKED_PRODUCT_HPP
#define TILEC_CPU_PACKED_PRODUCT_HPP

#include "amx.hpp"
#include "mmla.hpp"
#include "narrow_panels.hpp"
#include "prefetcher.hpp"

namespace tilec::cpu {
namespace {  // NOLINT(cert-dcl59-cpp, misc-anonymous-namespace-in-header): as in vec.hpp

/// c += a b, for m rows and n columns, which are multiples of 16.
///
/// Each instruction may arrange the factors further, once they are packed. While it multiplies, it
/// asks each prefetcher for as many shares as `shares` gives.
template <class A, class B>
struct PackedProduct {
  using Sum = SumOf<A>;
  struct OnTiles : Takes<A, B> {};

  int64_t m, n;
  int64_t words;    ///< the depth
  uint32_t* left;   ///< as PackedRows
  uint32_t* right;  ///< as PackedPanels
  Sum* c;
  int64_t c_stride;
  bool from_zero;  ///< c is only written
  Prefetcher next_a = {};
  Prefetcher next_b = {};

  template <class Instruction>
  static constexpr bool kIsOnTiles = std::is_same_v<Instruction, OnTiles>;
  /// Whether `multiply_rows` can take the rows of a as they are.
  template <class Instruction>
  static constexpr bool kTakesPlainRows = std::is_same_v<Instruction, DotInstruction<A>>;

  template <class Use>
  static void with_instruction(Use use) {
#ifdef TILEC_AMX
    if (can_use(Isa::amx)) return use(OnTiles());
#endif
#ifdef TILEC_MMLA
    if (can_use(Pairs::kIsa)) return use(Pairs());
#endif
    with_dot_instruction<A>(use);
  }

  // ---- On vectors: a few rows of c by two vectors stay in registers.

  static constexpr int kRows = kPanelVectors == 4 ? 8 : 4;

  template <class Instruction>
  int64_t shares(Instruction /*instruction*/) const {
    return m / kRows * max<int64_t>(n / (2 * kCount<Sum>), 1);
  }

  template <class Instruction>
  void arrange_right(Instruction /*instruction*/) const {}

  template <class Instruction>
  void multiply(Instruction /*instruction*/) {
    multiply_rows<Instruction>(left, PackedRows::kStride);
  }

  /// Rows that need no packing may lie anywhere, so many words `apart`.
  template <class Instruction>
  __attribute__((noinline)) void multiply_rows(const uint32_t* first, int64_t apart) {
    for (int64_t i = 0; i < m; i += kRows) {
      const uint32_t* const rows = first + i * apart;
      Sum corrections[kRows];
      for (int row = 0; row < kRows; ++row)
        corrections[row] = flip_correction<Instruction, B>(rows + row * apart, words);
      int64_t j = 0;
      for (; j + 2 * kCount<Sum> <= n; j += 2 * kCount<Sum>)
        multiply_vectors<Instruction, 2>(rows, apart, i, j, corrections);
      if constexpr (kCount<Sum> == 16) {
        if (j < n) multiply_vectors<Instruction, 1>(rows, apart, i, j, corrections);
      }
    }
  }

  template <class Instruction, int Vectors>
  TILEC_FLATTEN void multiply_vectors(const uint32_t* rows, int64_t apart, int64_t i, int64_t j,
                                      const Sum* corrections) {
    constexpr int kWide = kCount<Sum>;
    const int64_t stride = c_stride;
    Sum* const corner = c + i * stride + j;
    const uint32_t* panel = right + PackedPanels::at(j, 0);
    Runs ahead_of_a = next_a.next_share();
    Runs ahead_of_b = next_b.next_share();
    Wide<Sum> sums[kRows * Vectors];
#pragma GCC unroll 16
    for (int at = 0; at < kRows * Vectors; ++at) {
      const Sum* old = corner + at / Vectors * stride + at % Vectors * kWide;
      __builtin_prefetch(old + Vectors * kWide, 1);
      sums[at] = from_zero ? Wide<Sum>{} : Wide<Sum>::load(old);
      if constexpr (kFlips<typename Instruction::Right, B>)
        sums[at] = tilec::add(sums[at], Wide<Sum>::all(corrections[at / Vectors]));
    }
    const uint32_t* lines[kRows];
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row) lines[row] = rows + row * apart;
    for (const uint32_t* end = panel + PackedPanels::at(0, words); panel < end;) {
      ahead_of_a.ask_for_one_line();
      ahead_of_b.ask_for_one_line();
#pragma GCC unroll 4
      for (int step = 0; step < 4; ++step) {
        Words<kWide> columns[Vectors];
#pragma GCC unroll 2
        for (int at = 0; at < Vectors; ++at)
          columns[at] = Words<kWide>::load(panel + PackedPanels::at(at * kWide, step));
#pragma GCC unroll 16
        for (int at = 0; at < kRows * Vectors; ++at) {
          const auto row = Words<kWide>::all(unaliased(lines[at / Vectors] + step));
          sums[at] = Instruction::add(sums[at], row, columns[at % Vectors]);
        }
      }
#pragma GCC unroll 8
      for (int row = 0; row < kRows; ++row) {
        lines[row] += 4;
        asm("" : "+r"(lines[row]));  // or g++ would keep an offset for each word, and spill them
      }
      panel += PackedPanels::at(0, 4);
    }
    ahead_of_a.ask_for_the_rest();
    ahead_of_b.ask_for_the_rest();
#pragma GCC unroll 16
    for (int at = 0; at < kRows * Vectors; ++at)
      sums[at].store(corner + at / Vectors * stride + at % Vectors * kWide);
  }

#ifdef TILEC_AMX
  // ---- On AMX: tiles 0 to 3 hold a square of c, 4 and 5 its rows of a, 6 and 7 its columns of b.

  using Tiles = Amx<A, B>;
  static constexpr int kSide = Tiles::kSide;
  static constexpr int kLinesPerStep = 3;  // to prefetch, of each factor

  int64_t shares(OnTiles /*instruction*/) const {
    return (m + kSide) / (2 * kSide) * ((n + kSide) / (2 * kSide));
  }

  /// The depth is padded with zeros to whole tiles.
  int64_t spare_words() const { return -words & (kSide - 1); }

  void arrange_right(OnTiles /*instruction*/) const {
    for (int64_t j = 0; spare_words() > 0 && j < n; j += kSide)
      memset(right + PackedPanels::at(j, words), 0, 4 * spare_words() * kSide);
  }

  void multiply(OnTiles /*instruction*/) {
    for (int64_t i = 0; spare_words() > 0 && i < m; ++i)
      memset(left + PackedRows::at(i, words), 0, 4 * spare_words());
    const Tiles configured;
    for (int64_t i = 0; i < m; i += 2 * kSide) {
      for (int64_t j = 0; j < n; j += 2 * kSide)
        multiply_square(i, j, i + kSide < m, j + kSide < n);
    }
  }

  template <int Tile>
  TILEC_FLATTEN void begin_sums(const Sum* sums) const {
    from_zero ? Tiles::template zero<Tile>() : Tiles::template stream<Tile>(sums, c_stride);
  }

  TILEC_FLATTEN void multiply_square(int64_t i, int64_t j, bool is_tall, bool is_wide) {
    const int64_t stride = c_stride;
    const int64_t depth = words;
    Sum* const upper = c + i * stride + j;
    Sum* const lower = upper + kSide * stride;
    const uint32_t* rows = left + PackedRows::at(i, 0);
    const uint32_t* panel = right + PackedPanels::at(j, 0);
    Runs ahead_of_a = next_a.next_share();
    Runs ahead_of_b = next_b.next_share();
    begin_sums<0>(upper);
    if (is_wide) begin_sums<1>(upper + kSide);
    if (is_tall) begin_sums<2>(lower);
    if (is_tall && is_wide) begin_sums<3>(lower + kSide);
    for (int64_t word = 0; word < depth; word += kSide) {
      Tiles::template load<4>(rows + word, PackedRows::kStride);
      Tiles::template stream<6>(panel + PackedPanels::at(0, word), kSide);
      Tiles::template multiply<0, 4, 6>();
      if (is_wide) Tiles::template stream<7>(panel + PackedPanels::at(kSide, word), kSide);
      if (is_wide) Tiles::template multiply<1, 4, 7>();
      if (is_tall) Tiles::template load<5>(rows + PackedRows::at(kSide, word), PackedRows::kStride);
      if (is_tall) Tiles::template multiply<2, 5, 6>();
      if (is_tall && is_wide) Tiles::template multiply<3, 5, 7>();
      for (int line = 0; line < kLinesPerStep; ++line) {
        ahead_of_a.ask_for_one_line();
        ahead_of_b.ask_for_one_line();
      }
    }
    Tiles::template store<0>(upper, stride);
    if (is_wide) Tiles::template store<1>(upper + kSide, stride);
    if (is_tall) Tiles::template store<2>(lower, stride);
    if (is_tall && is_wide) Tiles::template store<3>(lower + kSide, stride);
    ahead_of_a.ask_for_the_rest();
    ahead_of_b.ask_for_the_rest();
  }
#endif

#ifdef TILEC_MMLA
  // ---- On Arm's matrix instructions

  using Pairs = Mmla<A, B>;

  void arrange_right(Pairs /*instruction*/) const { Pairs::pair_columns(right, n, words); }

  void multiply(Pairs /*instruction*/) {
    Pairs::pair_rows(left, m, words);
    for (int64_t i = 0; i < m; i += Pairs::kSide) {
      for (int64_t j = 0; j < n; j += Pairs::kSide) {
        Runs ahead_of_a = next_a.next_share();
        Runs ahead_of_b = next_b.next_share();
        Pairs::multiply_square(left + PackedRows::at(i, 0), right + PackedPanels::at(j, 0), words,
                               c + i * c_stride + j, c_stride, from_zero, [&] {
                                 ahead_of_a.ask_for_one_line();
                                 ahead_of_b.ask_for_one_line();
                               });
        ahead_of_a.ask_for_the_rest();
        ahead_of_b.ask_for_the_rest();
      }
    }
  }
#endif
};

}  // namespace
}  // namespace tilec::cpu

#endif
