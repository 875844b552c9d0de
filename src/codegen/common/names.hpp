#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

namespace tilec::codegen {

/// Whether cmake/reserved_names.txt lists this identifier or header.
bool is_reserved(const std::string& name);

/// A Python name as C, C++ and CUDA can have it. One that they reserve gains a trailing `_`, and
/// bytes outside ASCII are spelt in hexadecimal.
std::string identifier(std::string_view name);

/// Hands out the names of one function, each once.
class Names {
 public:
  /// `wanted` if it is free, else `wanted_2` and so on.
  std::string fresh(std::string_view wanted);

 private:
  std::unordered_set<std::string> taken_;
  std::unordered_map<std::string, int> counts_;
};

}  // namespace tilec::codegen
