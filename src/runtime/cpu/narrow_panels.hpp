// Packs narrow factors into the words that dot-product instructions take.
#ifndef TILEC_CPU_NARROW_PANELS_HPP
#define TILEC_CPU_NARROW_PANELS_HPP

#include "dot_instructions.hpp"

namespace tilec::cpu {
namespace {  // NOLINT(cert-dcl59-cpp, misc-anonymous-namespace-in-header): as in vec.hpp

/// The packed left factor is row-major.
struct PackedRows {
  static constexpr bool kLinesAreContiguous = true;
  static constexpr int64_t kStride = kQueuedWords + 16;  // rows must not share the cache's sets
  TILEC_FLATTEN static int64_t at(int64_t line, int64_t word) { return line * kStride + word; }
};

/// The packed right factor is in panels of 16 columns, a cache line for each word of the depth.
struct PackedPanels {
  static constexpr bool kLinesAreContiguous = false;
  static constexpr int64_t kStride = 16;
  TILEC_FLATTEN static int64_t at(int64_t line, int64_t word) {
    return (line & -kStride) * (kQueuedWords + 1) + word * kStride + (line & (kStride - 1));
  }
};

/// For a factor that is contiguous along the other axis than its packed form.
template <class Packed, class Form, int Side, class T>
void pack_squares(Matrix<T> from, int64_t lines, int64_t words, uint32_t* to) {
  for (int64_t line = 0; line < lines; line += Side) {
    for (int64_t word = 0; word < words; word += Side) {
      const auto load = [&](int i) {
        if constexpr (Form::kLinesAreContiguous)
          return words_across<Packed, Side>(from, line, word + i);
        else
          return words_along<Packed, Side>(from, line + i, word);
      };
      store_transposed<Side>(load, to + Form::at(line, word), Form::kStride);
    }
  }
}

template <class Packed, int N, class T>
void pack_rows(Matrix<T> from, int64_t lines, int64_t words, uint32_t* to) {
  for (int64_t line = 0; line < lines; ++line) {
    for (int64_t word = 0; word < words; word += N)
      words_along<Packed, N>(from, line, word).store(to + PackedRows::at(line, word));
  }
}

template <class Packed, class T>
void pack_panels(Matrix<T> from, int64_t lines, int64_t words, uint32_t* to) {
  constexpr int kWide = kCount<uint32_t>;
  for (int64_t word = 0; word < words; ++word) {
    for (int64_t line = 0; line < lines; line += kWide)
      words_across<Packed, kWide>(from, line, word).store(to + PackedPanels::at(line, word));
  }
}

/// `lines` is a multiple of 16, and `words` of 4.
template <class Packed, class Form, class T>
void pack_words(Matrix<T> from, int64_t lines, int64_t words, uint32_t* to) {
  constexpr int kWide = kCount<uint32_t>;
  constexpr int kSide = kWide == 16 ? 16 : 4;  // as in copy_matrix
  const bool is_wide = words % kWide == 0;
  const int64_t along = Form::kLinesAreContiguous ? from.column_stride : from.row_stride;
  const int64_t across = Form::kLinesAreContiguous ? from.row_stride : from.column_stride;
  if (along == 1) {
    if constexpr (Form::kLinesAreContiguous)
      (is_wide ? pack_rows<Packed, kWide, T> : pack_rows<Packed, 4, T>)(from, lines, words, to);
    else
      pack_panels<Packed>(from, lines, words, to);
  } else if (across == 1) {
    (is_wide ? pack_squares<Packed, Form, kSide, T> : pack_squares<Packed, Form, 4, T>)(from, lines,
                                                                                        words, to);
  } else {
    for (int64_t line = 0; line < lines; ++line) {
      for (int64_t word = 0; word < words; ++word) {
        const uint32_t packed = word_at<Packed>(from, line, word);
        __builtin_memcpy(to + Form::at(line, word), &packed, sizeof packed);
      }
    }
  }
}

}  // namespace
}  // namespace tilec::cpu

#endif
