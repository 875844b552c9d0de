#pragma once

#include "analysis/integers.hpp"
#include "ir/builder.hpp"

namespace tilec::passes {
using analysis::known_multiple;

/// A shape without its axes of extent 1.
inline ir::Shape squeezed(ir::Shape shape) {
  std::erase(shape, 1);
  return shape;
}
}  // namespace tilec::passes
