#pragma once

#include "ir/builder.hpp"

namespace tilec::passes {

/// An integer tile whose element at (i, j, ...) is base + i steps[0] + j steps[1] + ..., in the
/// wrapping arithmetic of its dtype. An axis of extent 1 has step 0.
struct Affine {
  ir::Value* base;
  ir::Shape steps;

  /// The least and the most that the steps add within this shape.
  std::pair<int64_t, int64_t> span(const ir::Shape& shape) const;
  /// Whether no element can have wrapped around.
  bool is_exact(const ir::Shape& shape) const;
};

/// Builds the base with `build`; what it leaves unused is dead code.
std::optional<Affine> affine_form(ir::Builder& build, ir::Value* tile);

/// A power of two that is known to divide an integer scalar.
int64_t known_multiple(const ir::Value* scalar);

/// A shape without its axes of extent 1.
ir::Shape squeezed(ir::Shape shape);

}  // namespace tilec::passes
