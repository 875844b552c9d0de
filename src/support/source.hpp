#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace tilec {

/// The text of a Python file or of one signature, with LF line ends and no byte order mark.
class SourceFile {
 public:
  /// For text that was cut out of a file: how many characters stood before each line there.
  using Margins = std::vector<int>;

  SourceFile(std::string path, std::string_view bytes, Margins margins = {});

  /// The path as the user gave it, for diagnostics.
  const std::string& path() const { return path_; }
  /// The last component of the path: the only part that may reach generated files.
  std::string_view name() const;
  const std::string& text() const { return text_; }

  int line_of(uint32_t offset) const;    ///< from 1
  int column_of(uint32_t offset) const;  ///< from 1, in characters
  std::string_view line_text(int line) const;

 private:
  std::string path_;
  std::string text_;
  std::vector<uint32_t> line_starts_;
  Margins margins_;
};

/// A range of bytes in a file. The default span is nowhere.
struct Span {
  const SourceFile* file = nullptr;
  uint32_t begin = 0;
  uint32_t end = 0;

  int line() const { return file == nullptr ? 0 : file->line_of(begin); }
  std::string_view text() const;
};

struct CallSite;

/// A place in the source, and the chain of inlined calls that led there.
struct Location {
  Span span = {};
  std::shared_ptr<const CallSite> caller = {};
};

struct CallSite {
  Location location;
  std::string function;  ///< the function that makes the call
  std::string callee = {};
};

/// "kernels.py:12", the same wherever the file lies.
std::string short_position(const Span& span);

}  // namespace tilec
