#pragma once

#include "support/text.hpp"

namespace tilec::codegen {

/// Lines of C++ with their indentation.
class Writer {
 public:
  template <class... Parts>
  void line(const Parts&... parts) {
    add(cat(parts...));
  }

  /// Writes `header {` and indents.
  template <class... Parts>
  void open(const Parts&... parts) {
    const std::string header = cat(parts...);
    add(header.empty() ? "{" : header + " {");
    ++depth_;
  }

  void close(std::string_view after = "") {
    --depth_;
    line('}', after);
  }

  /// Writes `} header {`.
  void reopen(std::string_view header) {
    --depth_;
    open("} ", header);
  }

  /// Writes each line of a text at the present indentation.
  void lines(std::string_view text);

  const std::string& text() const { return text_; }

 private:
  void add(std::string_view content);

  std::string text_;
  int depth_ = 0;
};

}  // namespace tilec::codegen
