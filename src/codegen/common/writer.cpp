#include "codegen/common/writer.hpp"

#include <algorithm>

namespace tilec::codegen {
namespace {

constexpr size_t kWidth = 100;

/// What is nested so deep that no one reads it gets no more, or the text would be mostly spaces.
size_t indentation(int depth) {
  constexpr int kDeepest = 24;
  return 2 * static_cast<size_t>(std::min(depth, kDeepest));
}

/// Where to break a line so that the first part fits `room`: at a space after a comma or an
/// operator, as far out in the brackets as possible. Zero if there is no such place.
size_t break_point(std::string_view content, size_t room) {
  size_t best = 0;
  int best_depth = 0;
  int depth = 0;
  bool quoted = false;
  for (size_t i = 0; i < content.size() && (i <= room || best == 0); ++i) {
    const char c = content[i];
    if (quoted && c == '\\') ++i;
    if (c == '"') quoted = !quoted;
    if (quoted) continue;
    if (content.substr(i, 2) == "//") break;
    depth += c == '(' || c == '[' ? 1 : (c == ')' || c == ']' ? -1 : 0);
    const bool allowed =
        i > 0 && c == ' ' &&
        std::string_view(",+?:&|;=").find(content[i - 1]) != std::string_view::npos;
    if (allowed && (best < room / 2 || depth <= best_depth)) {
      best = i;
      best_depth = depth;
    }
  }
  return best;
}

}  // namespace

void Writer::add(std::string_view content) {
  size_t indent = content.empty() ? 0 : indentation(depth_);
  const size_t continued = indent + 4;
  while (indent + content.size() > kWidth && !content.starts_with("//") &&
         !content.starts_with('#')) {
    const size_t at = break_point(content, kWidth - std::min(indent, kWidth / 2));
    if (at == 0) break;
    text_.append(indent, ' ').append(content.substr(0, at)) += '\n';
    content.remove_prefix(at + 1);
    indent = continued;
  }
  text_.append(indent, ' ').append(content) += '\n';
}

void Writer::lines(std::string_view text) {
  while (!text.empty()) {
    const size_t end = std::min(text.find('\n'), text.size() - 1);
    if (end > 0) text_.append(indentation(depth_), ' ');
    text_.append(text.substr(0, end + 1));
    text.remove_prefix(end + 1);
  }
}

}  // namespace tilec::codegen
