#include <algorithm>
#include <filesystem>
#include <ranges>

#include "codegen/common/spelling.hpp"
#include "codegen/host/host.hpp"

namespace tilec::codegen {
namespace {

/// A path as a directive names it. Compilers hand it to their assemblers, and ptxas has no escape
/// for a quote, so a path that holds one is cut to the file's name, which a debugger can look for.
std::string spelt(const std::string& path) {
  if (path.find('"') == std::string::npos) return quoted(path);
  std::string name = std::filesystem::path(path).filename();
  std::ranges::replace(name, '"', '_');
  return quoted(name);
}

/// The directive for a comment such as `// kernels.py:12  x = y`, if it names one of the files.
std::string directive_for(std::string_view comment, const std::vector<std::string>& sources) {
  for (const std::string& path : sources) {
    const std::string start =
        cat("// ", comment_text(std::filesystem::path(path).filename().string()), ':');
    if (!comment.starts_with(start)) continue;
    comment.remove_prefix(start.size());
    return cat("#line ", comment.substr(0, comment.find(' ')), ' ', spelt(path), '\n');
  }
  return "";
}

}  // namespace

std::string with_line_directives(std::string_view code, const std::string& path,
                                 const std::vector<std::string>& sources) {
  std::string out;
  int64_t lines = 0;
  std::string directive;  // repeated before each line, as the count would run on
  for (const auto part : std::views::split(code.substr(0, code.size() - 1), '\n')) {
    const std::string_view line(part.begin(), part.end());
    const std::string_view content =
        line.substr(std::min(line.find_first_not_of(' '), line.size()));
    std::string before;
    if (content.starts_with("//")) {
      const std::string named = directive_for(content, sources);
      if (!named.empty()) directive = named;
    } else if (line.starts_with('}') && !directive.empty()) {
      before = cat("#line ", lines + 2, ' ', spelt(path), '\n');
      directive.clear();
    } else if (!content.starts_with('#')) {
      before = directive;
    }
    out += cat(before, line, '\n');
    lines += before.empty() ? 1 : 2;
  }
  return out;
}

}  // namespace tilec::codegen
