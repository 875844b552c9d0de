#include "codegen/common/names.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <sstream>

#include "support/embedded.hpp"
#include "support/text.hpp"

namespace tilec::codegen {
namespace {

struct ReservedNames {
  std::unordered_set<std::string> words;
  std::vector<std::string> patterns;
};

ReservedNames read_reserved_names() {
  ReservedNames names;
  std::istringstream text{std::string(embedded_text("../cmake/reserved_names.txt"))};
  for (std::string word; text >> word;) {
    if (word == "#") {
      std::getline(text, word);
    } else if (word.find_first_of("*[") == std::string::npos) {
      names.words.insert(word);
    } else {
      names.patterns.push_back(word);
    }
  }
  return names;
}

}  // namespace

bool is_reserved(const std::string& name) {
  static const ReservedNames kReserved = read_reserved_names();
  return kReserved.words.contains(name) ||
         std::ranges::any_of(kReserved.patterns, [&](const std::string& pattern) {
           return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
         });
}

std::string identifier(std::string_view name) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const char c : name) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte >= 0x80) {
      text += cat('x', kDigits[byte / 16], kDigits[byte % 16]);
    } else {
      text += std::isalnum(byte) != 0 ? c : '_';
    }
  }
  if (text.empty() || std::isdigit(text[0]) != 0) text.insert(0, "_");
  return is_reserved(text) ? text + '_' : text;
}

std::string Names::fresh(std::string_view wanted) {
  std::string stem = identifier(wanted);
  const auto is_lower = [](char c) { return c >= 'a' && c <= 'z'; };
  const bool like_cuda =
      fnmatch("cu[A-Z]*", stem.c_str(), 0) == 0 || fnmatch("cuda[A-Z]*", stem.c_str(), 0) == 0;
  const bool like_macro =
      like_cuda || ((stem.size() > 2 || stem == "I") && std::ranges::none_of(stem, is_lower));
  if (like_macro && !stem.ends_with('_')) stem += '_';  // the headers define thousands
  std::string name = stem;
  for (int& count = counts_.try_emplace(stem, 1).first->second; !taken_.insert(name).second;) {
    name = cat(stem, stem.ends_with('_') ? "" : "_", ++count);
  }
  return name;
}

}  // namespace tilec::codegen
