#include "support/source.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace tilec {

SourceFile::SourceFile(std::string path, std::string_view bytes, Margins margins)
    : path_(std::move(path)), margins_(std::move(margins)) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (bytes.starts_with(kByteOrderMark)) bytes.remove_prefix(kByteOrderMark.size());
  text_.reserve(bytes.size());
  line_starts_.push_back(0);
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (bytes.substr(i, 2) == "\r\n") continue;
    text_ += bytes[i] == '\r' ? '\n' : bytes[i];
    if (text_.back() == '\n') line_starts_.push_back(static_cast<uint32_t>(text_.size()));
  }
  margins_.resize(line_starts_.size());
}

std::string_view SourceFile::name() const {
  return std::string_view(path_).substr(path_.find_last_of('/') + 1);
}

int SourceFile::line_of(uint32_t offset) const {
  return static_cast<int>(std::ranges::upper_bound(line_starts_, offset) - line_starts_.begin());
}

int SourceFile::column_of(uint32_t offset) const {
  const int line = line_of(offset) - 1;
  const auto first = text_.begin() + line_starts_[line];
  return 1 + margins_[line] +
         static_cast<int>(std::count_if(first, text_.begin() + offset, starts_character));
}

std::string_view SourceFile::line_text(int line) const {
  const std::string_view rest = std::string_view(text_).substr(line_starts_[line - 1]);
  return rest.substr(0, rest.find('\n'));
}

std::string_view Span::text() const {
  return file == nullptr ? "" : std::string_view(file->text()).substr(begin, end - begin);
}

std::string short_position(const Span& span) {
  return span.file == nullptr ? "" : cat(span.file->name(), ':', span.line());
}

}  // namespace tilec
