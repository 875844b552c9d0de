#pragma once

#include <optional>

#include "ir/kernel.hpp"

namespace tilec::codegen::cpu {

struct NextLoad {
  int axis;
  int64_t elements;  ///< how far along the axis, which may be backwards
};

/// Where a Load reads in the next trip of its loop or, outside loops, in the next block. It is for
/// prefetching, so a wrong guess costs only time.
std::optional<NextLoad> guess_next_load(const ir::Op& load);

}  // namespace tilec::codegen::cpu
