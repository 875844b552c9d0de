#pragma once

#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace tilec {

template <class T>
void append_text(std::string& out, const T& part) {
  if constexpr (std::is_convertible_v<const T&, std::string_view> || std::is_same_v<T, char>) {
    out += part;
  } else {
    using std::to_string;
    out += to_string(part);
  }
}

/// Concatenates strings, numbers and anything with a `to_string`.
template <class... Parts>
std::string cat(const Parts&... parts) {
  std::string out;
  (append_text(out, parts), ...);
  return out;
}

template <class Range, class Print>
std::string join(const Range& items, std::string_view separator, const Print& print) {
  std::string out;
  std::string_view before;
  for (const auto& item : items) {
    out += before;
    append_text(out, print(item));
    before = separator;
  }
  return out;
}

template <class Range>
std::string join(const Range& items, std::string_view separator = ", ") {
  return join(items, separator, [](const auto& item) { return cat(item); });
}

/// Whether a byte of UTF-8 is the first of its character.
inline bool starts_character(char byte) { return (byte & 0xC0) != 0x80; }

/// "; did you mean `x`?" for the candidate that is a likely misspelling of `name`, or nothing.
std::string did_you_mean(std::string_view name, const std::vector<std::string>& candidates);

/// The shortest text that reads back as the same number, as Python's `repr` writes it.
std::string float_text(double value);

}  // namespace tilec
