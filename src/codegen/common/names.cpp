#include "codegen/common/names.hpp"

#include <algorithm>
#include <array>

#include "support/text.hpp"

namespace tilec::codegen {
namespace {

bool is_reserved(std::string_view name) {
  static constexpr std::string_view kWords =
      " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t class"
      " co_await co_return co_yield compl concept const const_cast consteval constexpr constinit"
      " continue decltype default delete do double dynamic_cast else enum explicit export extern"
      " false float for friend goto if inline int long mutable namespace new noexcept not not_eq"
      " nullptr operator or or_eq private protected public register reinterpret_cast requires"
      " restrict return short signed sizeof static static_assert static_cast struct switch template"
      " this thread_local throw true try typedef typeid typename typeof union unsigned using "
      "virtual"
      " void volatile while xor xor_eq"
      // Macros and types of the headers that generated code and its users include.
      " BIG_ENDIAN BUFSIZ BYTE_ORDER CHAR_BIT EDOM EINVAL EOF ERANGE HUGE_VAL INFINITY "
      "LITTLE_ENDIAN"
      " MAXFLOAT NAN NDEBUG NULL RAND_MAX assert complex errno linux offsetof printf std stderr "
      "stdin"
      " stdout tilec unix"
      // CUDA's own.
      " blockDim blockIdx dim3 gridDim threadIdx warpSize ";
  constexpr std::array<std::string_view, 15> kPrefixes = {
      "__",     "CUDA", "DBL_",  "FLT_",   "FP_",    "INT8_", "INT16_", "INT32_",
      "INT64_", "INT_", "SEEK_", "SIZE_M", "TILEC_", "UINT",  "tilec_"};
  constexpr std::array<std::string_view, 8> kConstants = {"M_E",  "M_L",    "M_PI",   "M_1_PI",
                                                          "M_2_", "M_SQRT", "LONG_M", "SHRT_M"};
  const auto starts = [&](std::string_view prefix) { return name.starts_with(prefix); };
  const bool is_type = name.ends_with("_t") && (name.find("int") != std::string_view::npos ||
                                                name == "size_t" || name.ends_with("char_t"));
  return is_type || kWords.find(cat(' ', name, ' ')) != std::string_view::npos ||
         std::ranges::any_of(kPrefixes, starts) || std::ranges::any_of(kConstants, starts) ||
         (name.size() > 1 && name[0] == '_' && std::isupper(name[1]) != 0);
}

}  // namespace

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
  const bool like_macro = (stem.size() > 2 || stem == "I") && std::ranges::none_of(stem, is_lower);
  if (like_macro && !stem.ends_with('_')) stem += '_';  // the headers define thousands
  std::string name = stem;
  for (int& count = counts_.try_emplace(stem, 1).first->second; !taken_.insert(name).second;) {
    name = cat(stem, stem.ends_with('_') ? "" : "_", ++count);
  }
  return name;
}

}  // namespace tilec::codegen
