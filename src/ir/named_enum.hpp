#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

/// Declares an enum whose values IR text can name, and which `cat` prints.
#define TILEC_NAMED_ENUM(Name, ...)          \
  enum class Name : uint8_t { __VA_ARGS__ }; \
  constexpr std::string_view enumerators(Name /*tag*/) { return #__VA_ARGS__; }

namespace tilec::ir {

/// The names in a list such as "a, b, c".
std::vector<std::string> split_names(std::string_view list);

template <class T>
concept NamedEnum = requires(T value) {
  enumerators(value);
};

template <NamedEnum T>
const std::vector<std::string>& enumerator_names() {
  static const std::vector<std::string> kNames = split_names(enumerators(T()));
  return kNames;
}

template <NamedEnum T>
std::string to_string(T value) {
  return enumerator_names<T>()[static_cast<size_t>(value)];
}

}  // namespace tilec::ir
