#pragma once

#include "ir/scalar.hpp"
#include "support/diagnostic.hpp"

namespace tilec::ir {

/// Cuts IR text into tokens as the parser asks for them. Blanks and `//` comments are skipped, but
/// the end of a line only on request. Every fault is a CompileError at its place.
class Scanner {
 public:
  explicit Scanner(const SourceFile& file) : file_(file), text_(file.text()) { skip_blanks(); }

  size_t position() const { return at_; }
  /// From `begin` to the last token taken, or else the next character.
  Location since(size_t begin) const;
  [[noreturn]] void fail(size_t begin, std::string message) const;
  [[noreturn]] void fail_expecting(std::string_view what) const;

  bool at_end() const { return at_ == text_.size(); }
  bool sees(char c) const { return !at_end() && text_[at_] == c; }
  bool accept(char c);
  void expect(char c);
  void skip_lines();

  /// Letters, digits and underscores. `what` says what is wanted, if there are none.
  std::string_view word(std::string_view what);
  bool accept_word(std::string_view wanted);
  std::string string();
  /// A word or a string.
  std::string name();
  /// A number, `true` or `false`, not yet converted.
  std::string_view literal();
  Int integer(Int least, Int most);
  /// Converts the literal that began at `begin`.
  Int to_integer(size_t begin, std::string_view literal, Int least, Int most) const;
  double to_float(size_t begin, std::string_view literal) const;

 private:
  void skip_blanks();
  std::string_view take(size_t length);
  size_t count_while(bool (*belongs)(char)) const;

  const SourceFile& file_;
  std::string_view text_;
  size_t at_ = 0;
  size_t last_end_ = 0;
};

}  // namespace tilec::ir
