#include "codegen/cuda/architectures.hpp"

#include <algorithm>
#include <array>
#include <regex>

#include "support/text.hpp"

namespace tilec::codegen::cuda {
namespace {

using enum Instructions;

// Code for sm_80 also runs on sm_86, and the PTX of sm_90 on sm_120. Blackwell has no wgmma.
// clang-format off
constexpr std::array kArchitectures = {
    //           number suffixes  shared       least        registers  instructions
    Architecture{75,    "",       64 * kKibi,  64 * kKibi,  65536,     Turing},
    Architecture{80,    "",       163 * kKibi, 99 * kKibi,  65536,     Ampere},
    Architecture{86,    "",       99 * kKibi,  99 * kKibi,  65536,     Ampere},
    Architecture{87,    "",       163 * kKibi, 163 * kKibi, 65536,     Ampere},
    Architecture{88,    "",       99 * kKibi,  99 * kKibi,  65536,     Ampere},
    Architecture{89,    "",       99 * kKibi,  99 * kKibi,  65536,     Ampere},
    Architecture{90,    "a",      227 * kKibi, 99 * kKibi,  65536,     Hopper},
    Architecture{100,   "af",     227 * kKibi, 227 * kKibi, 65536,     Ampere},
    Architecture{101,   "af",     227 * kKibi, 227 * kKibi, 65536,     Ampere},
    Architecture{103,   "af",     227 * kKibi, 227 * kKibi, 65536,     Ampere},
    Architecture{107,   "af",     227 * kKibi, 227 * kKibi, 65536,     Ampere},
    Architecture{110,   "af",     227 * kKibi, 227 * kKibi, 65536,     Ampere},
    Architecture{120,   "af",     99 * kKibi,  99 * kKibi,  65536,     Ampere},
    Architecture{121,   "af",     99 * kKibi,  99 * kKibi,  65536,     Ampere},
};
// clang-format on

}  // namespace

bool is_architecture(const std::string& name) {
  constexpr int kFirstWithFamilies = 100;
  if (!std::regex_match(name, std::regex("[1-9][0-9]{1,2}[af]?"))) return false;
  const int number = std::stoi(name);
  const auto* row = std::ranges::find(kArchitectures, number, &Architecture::number);
  if (row == kArchitectures.end()) return number >= kFirstWithFamilies;
  return name == cat(number) || row->suffixes.find(name.back()) != std::string_view::npos;
}

const Architecture& architecture(const std::string& name) {
  return std::ranges::upper_bound(kArchitectures, std::stoi(name), {}, &Architecture::number)[-1];
}

std::string built_name(const std::string& name) {
  const Architecture& row = architecture(name);
  return row.instructions == Hopper ? cat(row.number, 'a') : name;
}

}  // namespace tilec::codegen::cuda
