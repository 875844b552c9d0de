// Products of bfloat16 and of bytes: what is packed when.
#ifndef TILEC_CPU_NARROW_PRODUCT_HPP
#define TILEC_CPU_NARROW_PRODUCT_HPP

#include "packed_product.hpp"

namespace tilec::cpu {
namespace {  // NOLINT(cert-dcl59-cpp, misc-anonymous-namespace-in-header): as in vec.hpp

/// c += a b + a' b' + ..., for a row-major c of m x n. These and each depth are multiples of 16.
///
/// The instructions are so fast that passing over c would take as long as a shallow product. So
/// `add` gathers depth, and c is right only after `finish`. Factors that continue the last ones
/// where they lie become one deep product. Others are packed behind one another, in a queue.
template <class A, class B>
class NarrowProduct {
 public:
  using Sum = SumOf<A>;

  /// `packed` has room for `queued_words`, aligned to 64 bytes. With `from_zero`, c is only
  /// written.
  NarrowProduct(int64_t m, int64_t n, Sum* c, bool from_zero, Sum* packed)
      : queue_{m, n, 0, reinterpret_cast<uint32_t*>(packed), nullptr, c, n, from_zero} {
    queue_.right = queue_.left + PackedRows::at(m, 0);
  }

  /// If both factors `last`, they may be read until `finish`.
  __attribute__((noinline)) void add(int64_t k, Matrix<A> a, Matrix<B> b, bool last) {
    if (!continues(a_, a) || !continues(b_, transposed(b))) settle();
    if (depth_ == 0) {
      a_ = a;
      b_ = transposed(b);
    }
    depth_ += k;
    if (!last) settle();
  }

  __attribute__((noinline)) void finish() {
    settle();
    if (queue_.words > 0) Packed::with_instruction([&](auto instruction) { flush(instruction); });
    if (queue_.from_zero) memset(queue_.c, 0, queue_.m * queue_.n * sizeof(Sum));
  }

 private:
  using Packed = PackedProduct<A, B>;
  static constexpr int64_t kDeep = 256;  ///< words
  static constexpr int64_t kStripRows = 32;

  // As in dot_instructions.hpp, both factors have a row for each line, and their columns are the
  // depth.

  template <class T>
  bool continues(Matrix<T> first, Matrix<T> next) const {
    return next.row_stride == first.row_stride && next.column_stride == first.column_stride &&
           reinterpret_cast<uintptr_t>(next.data) ==
               reinterpret_cast<uintptr_t>(first.data) + depth_ * first.column_stride * sizeof(T);
  }

  __attribute__((noinline)) void settle() {
    if (depth_ == 0) return;
    Packed::with_instruction([&](auto instruction) {
      if (depth_ <= kDeep * kGroup<typename decltype(instruction)::Left>)
        return enqueue(instruction);
      if (queue_.words > 0) flush(instruction);
      multiply_deep(instruction);
    });
    depth_ = 0;
  }

  // ---- The queue

  template <class Instruction>
  void enqueue(Instruction instruction) {
    using Left = typename Instruction::Left;
    using Right = typename Instruction::Right;
    // Vectors are no faster for more depth, and some processors that have them have small caches.
    constexpr int64_t kFull = Packed::template kIsOnTiles<Instruction> ? kDeep : kDeep / 2;
    for (int64_t done = 0, words = 0; done < depth_; done += words * kGroup<Left>) {
      words = min((depth_ - done) / kGroup<Left>, kFull - queue_.words);
      pack_words<Left, PackedRows>(from_corner(a_, 0, done), queue_.m, words,
                                   queue_.left + queue_.words);
      pack_words<Right, PackedPanels>(from_corner(b_, 0, done), queue_.n, words,
                                      queue_.right + PackedPanels::at(0, queue_.words));
      queue_.words += words;
      if (queue_.words < kFull) continue;
      const int64_t end = done + words * kGroup<Left>;
      const int64_t shares = queue_.shares(instruction);
      queue_.next_a = what_follows(a_, queue_.m, end, kFull * kGroup<Left>, shares);
      queue_.next_b = what_follows(b_, queue_.n, end, kFull * kGroup<Left>, shares);
      flush(instruction);
      queue_.next_a = queue_.next_b = Prefetcher();
    }
  }

  /// What will be packed next, when a factor has been packed as far as `end`.
  template <class T>
  Prefetcher what_follows(Matrix<T> factor, int64_t lines, int64_t end, int64_t depth,
                          int64_t shares) const {
    if (factor.ahead == 0) return {};
    if (end < depth_ || factor.ahead == depth_ * factor.column_stride)
      return Prefetcher(factor, lines, depth, shares)
          .shifted(end * factor.column_stride * sizeof(T));
    return Prefetcher(factor, lines, depth_, shares).shifted(factor.ahead * sizeof(T));
  }

  template <class Instruction>
  void flush(Instruction instruction) {
    queue_.arrange_right(instruction);
    queue_.multiply(instruction);
    queue_.words = 0;
    queue_.from_zero = false;
  }

  // ---- A deep product

  /// A rectangle of a factor.
  struct Piece {
    int64_t line, lines;
    int64_t word, words;
  };

  /// One slab of b at a time is multiplied by each strip of a's rows. Meanwhile the next strip and
  /// a share of the next slab come from memory, so that packing them then waits for nothing.
  template <class Instruction>
  void multiply_deep(Instruction instruction) {
    using Left = typename Instruction::Left;
    using Right = typename Instruction::Right;
    const int64_t m = queue_.m;
    const int64_t n = queue_.n;
    const int64_t words = depth_ / kGroup<Left>;
    // AMX is so fast that a strip must stay in the nearest cache.
    constexpr int64_t kWords = Packed::template kIsOnTiles<Instruction> ? kDeep : kQueuedWords;
    constexpr int64_t kColumns = kSlabColumns * kDeep / kWords;
    const auto slab_at = [&](int64_t line, int64_t word) {
      return Piece{line, min(n - line, kColumns), word, min(words - word, kWords)};
    };
    const auto slab_after = [&](Piece slab) {
      return slab.word + slab.words < words ? slab_at(slab.line, slab.word + slab.words)
                                            : slab_at(slab.line + slab.lines, 0);
    };
    uint32_t* spare = queue_.right + PackedPanels::at(min(n, kColumns), 0);
    Packed part = queue_;
    Piece slab = slab_at(0, 0);
    start_fetching<Right>(b_, slab, 1);
    pack_words<Right, PackedPanels>(b_, slab.lines, slab.words, part.right);
    for (Piece next = {}; slab.lines > 0; slab = next, std::swap(part.right, spare)) {
      next = slab_after(slab);
      part.n = slab.lines;
      part.words = slab.words;
      part.from_zero = queue_.from_zero && slab.word == 0;
      part.arrange_right(instruction);
      for (int64_t i = 0; i < m; i += kStripRows) {
        part.m = min(m - i, kStripRows);
        part.c = queue_.c + i * n + slab.line;
        const Piece strip = i + part.m < m ? Piece{i + part.m, kStripRows, slab.word, slab.words}
                                           : Piece{0, kStripRows, next.word, next.words};
        const Piece share = share_of(next, i / kStripRows, (m + kStripRows - 1) / kStripRows);
        part.next_a = start_fetching<Left>(a_, strip, part.shares(instruction));
        part.next_b = start_fetching<Right>(b_, share, part.shares(instruction));
        multiply_strip(instruction, part, from_corner(a_, i, slab.word * kGroup<Left>));
        if (share.lines <= 0 || share.words <= 0) continue;
        pack_words<Right, PackedPanels>(
            from_corner(b_, share.line, share.word * kGroup<Right>), share.lines, share.words,
            spare + PackedPanels::at(share.line - next.line, share.word - next.word));
      }
    }
    queue_.from_zero = false;
  }

  template <class Instruction>
  static void multiply_strip(Instruction instruction, Packed& part, Matrix<A> rows) {
    if constexpr (Packed::template kTakesPlainRows<Instruction>) {
      const auto misaligned = reinterpret_cast<uintptr_t>(rows.data) | rows.row_stride * sizeof(A);
      if (rows.column_stride == 1 && misaligned % sizeof(uint32_t) == 0)
        return part.template multiply_rows<Instruction>(
            reinterpret_cast<const uint32_t*>(rows.data), rows.row_stride / kGroup<A>);
    }
    pack_words<typename Instruction::Left, PackedRows>(rows, part.m, part.words, part.left);
    part.multiply(instruction);
  }

  /// Shares keep the long runs of memory whole. The last ones may be empty.
  Piece share_of(Piece slab, int64_t share, int64_t shares) const {
    int64_t& first = b_.column_stride == 1 ? slab.line : slab.word;
    int64_t& count = b_.column_stride == 1 ? slab.lines : slab.words;
    const int64_t each = (count + 16 * shares - 1) / (16 * shares) * 16;
    first += share * each;
    count = min(count - share * each, each);
    return slab;
  }

  /// Has the pages of the piece looked up, and gives what asks for the rest of it.
  template <class Element, class T>
  static Prefetcher start_fetching(Matrix<T> factor, Piece piece, int64_t shares) {
    if (piece.lines <= 0 || piece.words <= 0) return {};
    const int64_t corner =
        piece.line * factor.row_stride + piece.word * kGroup<Element> * factor.column_stride;
    const auto whole = Prefetcher(factor, piece.lines, piece.words * kGroup<Element>, shares)
                           .shifted(corner * sizeof(T));
    whole.find_pages();
    return whole;
  }

  Packed queue_;
  Matrix<A> a_ = {};  ///< these two are not packed yet
  Matrix<B> b_ = {};
  int64_t depth_ = 0;  ///< of those
};

}  // namespace
}  // namespace tilec::cpu

#endif
