// Products of bfloat16 and of bytes, by dot-product instructions.
#ifndef TILEC_CPU_NARROW_PRODUCT_HPP
#define TILEC_CPU_NARROW_PRODUCT_HPP

#include "amx.hpp"
#include "mmla.hpp"
#include "narrow_panels.hpp"
#include "prefetcher.hpp"

namespace tilec::cpu {
namespace {  // NOLINT(cert-dcl59-cpp, misc-anonymous-namespace-in-header): as in vec.hpp

/// c += a b + a' b' + ..., for a row-major c of m x n. These and each depth are multiples of 16.
///
/// The instructions are so fast that passing over c would take as long as a shallow product. So
/// `add` only packs its factors behind the earlier ones, until they are deep enough to multiply,
/// and c is right only after `finish`.
template <class A, class B>
class NarrowProduct {
 public:
  using Sum = SumOf<A>;

  /// `packed` has room for `queued_words`, aligned to 64 bytes. With `from_zero`, c is only
  /// written.
  NarrowProduct(int64_t m, int64_t n, Sum* c, bool from_zero, Sum* packed)
      : m_(m),
        n_(n),
        c_(c),
        from_zero_(from_zero),
        left_(reinterpret_cast<uint32_t*>(packed)),
        right_(left_ + PackedRows::at(m, 0)) {}

  __attribute__((noinline)) void add(int64_t k, Matrix<A> a, Matrix<B> b) {
    with_instruction([&](auto instruction) { queue(instruction, k, a, transposed(b)); });
  }

  __attribute__((noinline)) void finish() {
    if (words_ > 0) with_instruction([&](auto instruction) { flush(instruction); });
    if (from_zero_) memset(c_, 0, m_ * n_ * sizeof(Sum));
  }

 private:
  struct OnTiles : Takes<A, B> {};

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

  template <class Instruction>
  void queue(Instruction instruction, int64_t k, Matrix<A> a, Matrix<B> b) {
    using Left = typename Instruction::Left;
    using Right = typename Instruction::Right;
    // Vectors are no faster for more depth, and some processors that have them have small caches.
    constexpr int64_t kFull = kQueuedWords / (std::is_same_v<Instruction, OnTiles> ? 1 : 2);
    for (int64_t done = 0, words = 0; done < k; done += words * kGroup<Left>) {
      words = min((k - done) / kGroup<Left>, kFull - words_);
      pack_words<Left, PackedRows>(from_corner(a, 0, done), m_, words, left_ + words_);
      pack_words<Right, PackedPanels>(from_corner(b, 0, done), n_, words,
                                      right_ + PackedPanels::at(0, words_));
      words_ += words;
      if (words_ < kFull) continue;
      const int64_t end = done + words * kGroup<Left>;
      next_a_ = what_follows(a, m_, k, end, kFull * kGroup<Left>, shares(instruction));
      next_b_ = what_follows(b, n_, k, end, kFull * kGroup<Left>, shares(instruction));
      flush(instruction);
      next_a_ = next_b_ = Prefetcher();
    }
  }

  /// What will be packed next, when a factor of depth `k` has been packed as far as `end`.
  template <class T>
  static Prefetcher what_follows(Matrix<T> factor, int64_t lines, int64_t k, int64_t end,
                                 int64_t depth, int64_t shares) {
    if (factor.ahead == 0) return {};
    if (factor.ahead == k * factor.column_stride)
      return Prefetcher(factor, lines, depth, shares)
          .shifted(end * factor.column_stride * sizeof(T));
    return end < k ? Prefetcher()
                   : Prefetcher(factor, lines, k, shares).shifted(factor.ahead * sizeof(T));
  }

  // ---- On vectors: a few rows of c by two vectors stay in registers.

  static constexpr int kRows = kPanelVectors == 4 ? 8 : 4;

  template <class Instruction>
  int64_t shares(Instruction /*instruction*/) const {
    return m_ / kRows * max<int64_t>(n_ / (2 * kCount<Sum>), 1);
  }

  template <class Instruction>
  void flush(Instruction /*instruction*/) {
    for (int64_t i = 0; i < m_; i += kRows) {
      Sum corrections[kRows];
      for (int row = 0; row < kRows; ++row)
        corrections[row] =
            flip_correction<Instruction, B>(left_ + PackedRows::at(i + row, 0), words_);
      int64_t j = 0;
      for (; j + 2 * kCount<Sum> <= n_; j += 2 * kCount<Sum>)
        multiply_vectors<Instruction, 2>(i, j, corrections);
      if constexpr (kCount<Sum> == 16) {
        if (j < n_) multiply_vectors<Instruction, 1>(i, j, corrections);
      }
    }
    words_ = 0;
    from_zero_ = false;
  }

  template <class Instruction, int Vectors>
  TILEC_FLATTEN void multiply_vectors(int64_t i, int64_t j, const Sum* corrections) {
    constexpr int kWide = kCount<Sum>;
    const int64_t n = n_;
    Sum* const c = c_ + i * n + j;
    const uint32_t* left = left_ + PackedRows::at(i, 0);
    const uint32_t* right = right_ + PackedPanels::at(j, 0);
    Runs next_a = next_a_.next_share();
    Runs next_b = next_b_.next_share();
    Wide<Sum> sums[kRows * Vectors];
#pragma GCC unroll 16
    for (int at = 0; at < kRows * Vectors; ++at) {
      const Sum* old = c + at / Vectors * n + at % Vectors * kWide;
      __builtin_prefetch(old + Vectors * kWide, 1);
      sums[at] = from_zero_ ? Wide<Sum>{} : Wide<Sum>::load(old);
      if constexpr (kFlips<typename Instruction::Right, B>)
        sums[at] = tilec::add(sums[at], Wide<Sum>::all(corrections[at / Vectors]));
    }
    for (const uint32_t* end = left + words_; left < end;) {
      next_a.ask_for_one_line();
      next_b.ask_for_one_line();
#pragma GCC unroll 2
      for (int step = 0; step < 4; ++step, ++left, right += PackedPanels::kStride) {
        Words<kWide> columns[Vectors];
#pragma GCC unroll 2
        for (int at = 0; at < Vectors; ++at)
          columns[at] = Words<kWide>::load(right + PackedPanels::at(at * kWide, 0));
#pragma GCC unroll 16
        for (int at = 0; at < kRows * Vectors; ++at) {
          const auto row = Words<kWide>::all(unaliased(left + PackedRows::at(at / Vectors, 0)));
          sums[at] = Instruction::add(sums[at], row, columns[at % Vectors]);
        }
      }
    }
    next_a.ask_for_the_rest();
    next_b.ask_for_the_rest();
#pragma GCC unroll 16
    for (int at = 0; at < kRows * Vectors; ++at)
      sums[at].store(c + at / Vectors * n + at % Vectors * kWide);
  }

#ifdef TILEC_AMX
  // ---- On AMX: tiles 0 to 3 hold a square of c, 4 and 5 its rows of a, 6 and 7 its columns of b.

  using Tiles = Amx<A, B>;
  static constexpr int kSide = Tiles::kSide;
  static constexpr int kLinesPerStep = 3;  // to prefetch, of each factor

  int64_t shares(OnTiles /*instruction*/) const {
    return (m_ + kSide) / (2 * kSide) * ((n_ + kSide) / (2 * kSide));
  }

  void flush(OnTiles /*instruction*/) {
    if (const int64_t spare = -words_ & (kSide - 1); spare > 0) {
      for (int64_t i = 0; i < m_; ++i) memset(left_ + PackedRows::at(i, words_), 0, 4 * spare);
      for (int64_t j = 0; j < n_; j += kSide)
        memset(right_ + PackedPanels::at(j, words_), 0, 4 * spare * kSide);
    }
    const Tiles configured;
    for (int64_t i = 0; i < m_; i += 2 * kSide) {
      for (int64_t j = 0; j < n_; j += 2 * kSide)
        multiply_square(i, j, i + kSide < m_, j + kSide < n_);
    }
    words_ = 0;
    from_zero_ = false;
  }

  template <int Tile>
  TILEC_FLATTEN void begin_sums(const Sum* c) const {
    from_zero_ ? Tiles::template zero<Tile>() : Tiles::template stream<Tile>(c, n_);
  }

  TILEC_FLATTEN void multiply_square(int64_t i, int64_t j, bool is_tall, bool is_wide) {
    const int64_t n = n_;
    const int64_t words = words_;
    Sum* const upper = c_ + i * n + j;
    Sum* const lower = upper + kSide * n;
    const uint32_t* left = left_ + PackedRows::at(i, 0);
    const uint32_t* right = right_ + PackedPanels::at(j, 0);
    Runs next_a = next_a_.next_share();
    Runs next_b = next_b_.next_share();
    begin_sums<0>(upper);
    if (is_wide) begin_sums<1>(upper + kSide);
    if (is_tall) begin_sums<2>(lower);
    if (is_tall && is_wide) begin_sums<3>(lower + kSide);
    for (int64_t word = 0; word < words; word += kSide) {
      Tiles::template load<4>(left + word, PackedRows::kStride);
      Tiles::template stream<6>(right + PackedPanels::at(0, word), kSide);
      Tiles::template multiply<0, 4, 6>();
      if (is_wide) Tiles::template stream<7>(right + PackedPanels::at(kSide, word), kSide);
      if (is_wide) Tiles::template multiply<1, 4, 7>();
      if (is_tall) Tiles::template load<5>(left + PackedRows::at(kSide, word), PackedRows::kStride);
      if (is_tall) Tiles::template multiply<2, 5, 6>();
      if (is_tall && is_wide) Tiles::template multiply<3, 5, 7>();
      for (int line = 0; line < kLinesPerStep; ++line) {
        next_a.ask_for_one_line();
        next_b.ask_for_one_line();
      }
    }
    Tiles::template store<0>(upper, n);
    if (is_wide) Tiles::template store<1>(upper + kSide, n);
    if (is_tall) Tiles::template store<2>(lower, n);
    if (is_tall && is_wide) Tiles::template store<3>(lower + kSide, n);
    next_a.ask_for_the_rest();
    next_b.ask_for_the_rest();
  }
#endif

#ifdef TILEC_MMLA
  // ---- On Arm's matrix instructions

  using Pairs = Mmla<A, B>;

  void flush(Pairs /*instruction*/) {
    Pairs::pair_rows(left_, m_, words_);
    Pairs::pair_columns(right_, n_, words_);
    for (int64_t i = 0; i < m_; i += Pairs::kSide) {
      for (int64_t j = 0; j < n_; j += Pairs::kSide) {
        Runs next_a = next_a_.next_share();
        Runs next_b = next_b_.next_share();
        Pairs::multiply_square(left_ + PackedRows::at(i, 0), right_ + PackedPanels::at(j, 0),
                               words_, c_ + i * n_ + j, n_, from_zero_, [&] {
                                 next_a.ask_for_one_line();
                                 next_b.ask_for_one_line();
                               });
        next_a.ask_for_the_rest();
        next_b.ask_for_the_rest();
      }
    }
    words_ = 0;
    from_zero_ = false;
  }
#endif

  int64_t m_;
  int64_t n_;
  Sum* c_;
  bool from_zero_;
  uint32_t* left_;
  uint32_t* right_;
  int64_t words_ = 0;  ///< the depth that is packed
  Prefetcher next_a_;
  Prefetcher next_b_;
};

}  // namespace
}  // namespace tilec::cpu

#endif
