#include "support/diagnostic.hpp"

#include <algorithm>
#include <array>

#include "support/limits.hpp"

namespace tilec {
namespace {

std::string paint(std::string_view text, std::string_view code, bool colour) {
  return colour ? cat("\x1b[", code, "m", text, "\x1b[0m") : std::string(text);
}

/// The span's first line without its indentation, and a caret under the span. Of a very long line,
/// only what is near the caret.
std::string excerpt(const Span& span, bool colour) {
  constexpr size_t kReach = 150;
  const std::string_view line = span.file->line_text(span.line());
  const size_t at = span.file->text().data() + span.begin - line.data();
  size_t begin = std::max(std::min(line.find_first_not_of(" \t\f"), at), at - std::min(at, kReach));
  size_t end = std::min(line.size(), at + kReach);
  const auto column = [&](size_t byte) { return span.file->column_of(span.begin - at + byte); };
  const auto inside_character = [&](size_t byte) { return column(byte) == column(byte + 1); };
  while (begin < at && inside_character(begin)) ++begin;
  while (end < line.size() && inside_character(end)) ++end;
  std::string text(line.substr(begin, end - begin));
  std::ranges::replace_if(
      text, [](unsigned char c) { return c < ' ' || c == 0x7F; }, ' ');
  const int width = column(std::min(end, at + span.text().size())) - column(at);
  const std::string caret = "^" + std::string(std::max(width - 1, 0), '~');
  return cat("    ", text, "\n    ", std::string(column(at) - column(begin), ' '),
             paint(caret, "1;32", colour), '\n');
}

std::string headline(const Span& span, Severity severity, std::string_view message, bool colour) {
  constexpr std::array kColours = {"1;31", "1;35", "1;36", "1;34"};
  const std::string place = span.file == nullptr ? "tilec:"
                                                 : cat(span.file->path(), ':', span.line(), ':',
                                                       span.file->column_of(span.begin), ':');
  return cat(paint(place, "1", colour), ' ',
             paint(cat(severity, ':'), kColours[static_cast<size_t>(severity)], colour), ' ',
             message, '\n');
}

}  // namespace

std::string to_string(Severity severity) {
  constexpr std::array kNames = {"error", "warning", "note", "remark"};
  return kNames[static_cast<size_t>(severity)];
}

std::string to_string(ErrorKind kind) {
  constexpr std::array kNames = {"syntax",    "type",        "value",         "unsupported",
                                 "recursion", "static-eval", "static-assert", "signature",
                                 "limit",     "file",        "needs-one-lane"};
  return kNames[static_cast<size_t>(kind)];
}

std::string render(const Diagnostic& diagnostic, bool colour) {
  constexpr int kMostCalls = 12;
  const Span& span = diagnostic.location.span;
  std::string out = headline(span, diagnostic.severity, diagnostic.message, colour);
  if (span.file != nullptr && diagnostic.severity != Severity::Note) out += excerpt(span, colour);
  for (const std::string& note : diagnostic.notes) out += cat("    note: ", note, '\n');
  int calls = 0;
  for (const CallSite* site = diagnostic.location.caller.get(); site != nullptr;
       site = site->location.caller.get()) {
    const bool outermost = site->location.caller == nullptr;
    if (++calls > kMostCalls && !outermost) continue;
    if (calls > kMostCalls + 1) out += cat("    ... ", calls - kMostCalls - 1, " more calls\n");
    out += headline(site->location.span, Severity::Note, cat("called from `", site->function, '`'),
                    colour);
    if (site->location.span.file != nullptr) out += excerpt(site->location.span, colour);
  }
  return out;
}

CompileError out_of_memory(Location location) {
  return {ErrorKind::Limit, std::move(location),
          cat("compiling this takes more than ", limits::kMemoryBytes >> 30U,
              " GiB; too much is unrolled or inlined")};
}

void internal_error(std::string_view message, std::source_location where) {
  const std::string_view file = where.file_name();
  throw InternalError(
      cat(message, " (", file.substr(file.find_last_of('/') + 1), ':', where.line(), ')'));
}

}  // namespace tilec
