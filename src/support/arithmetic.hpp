#pragma once

#include <cstdint>

namespace tilec {

/// The least multiple of `unit` that is no less than `size`.
constexpr int64_t round_up(int64_t size, int64_t unit) { return (size + unit - 1) / unit * unit; }

}  // namespace tilec
