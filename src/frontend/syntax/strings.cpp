#include "frontend/syntax/strings.hpp"

#include <array>
#include <charconv>
#include <locale>

namespace tilec::syntax {
namespace {

void append_code_point(std::string& out, char32_t code) {
  std::array<char8_t, 4> bytes{};
  std::mbstate_t state{};
  const char32_t* read = nullptr;
  char8_t* written = nullptr;
  std::use_facet<std::codecvt<char32_t, char8_t, std::mbstate_t>>(std::locale::classic())
      .out(state, &code, &code + 1, read, bytes.begin(), bytes.end(), written);
  out.append(bytes.begin(), written);
}

/// Decodes the escape that follows a backslash, and gives how many characters it takes.
size_t append_escape(std::string& out, std::string_view text) {
  constexpr std::string_view kLetters = "\\'\"abfnrtv";
  constexpr std::string_view kMeanings = "\\'\"\a\b\f\n\r\t\v";
  if (text[0] == '\n') return 1;
  if (const size_t simple = kLetters.find(text[0]); simple != std::string_view::npos) {
    out += kMeanings[simple];
    return 1;
  }
  const size_t form = std::string_view("xuU").find(text[0]);
  const bool hex = form != std::string_view::npos;
  const std::string_view digits = hex ? text.substr(1, 2U << form) : text.substr(0, 3);
  uint32_t code = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), code, hex ? 16 : 8);
  if (error != std::errc()) {
    out += '\\';
    return 0;
  }
  append_code_point(out, code);
  return end - text.begin();
}

}  // namespace

std::string decode_string(std::string_view text, bool raw, bool formatted) {
  std::string out;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\\' && !raw && i + 1 < text.size()) {
      i += append_escape(out, text.substr(i + 1));
      continue;
    }
    out += text[i];
    if (formatted && (text.substr(i, 2) == "{{" || text.substr(i, 2) == "}}")) ++i;
  }
  return out;
}

}  // namespace tilec::syntax
