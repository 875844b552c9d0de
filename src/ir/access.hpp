#pragma once

#include "ir/ir.hpp"

namespace tilec::ir {

/// Names the operands of a memory operation:
///
///     Load     array, padding scalar, offsets...
///     Store    array, values,         offsets...
///     Gather   array, padding,        mask, indices...
///     Scatter  array, values,         mask, indices...
///     Atomic   array, values,         mask, indices..., [expected]
///
/// Offsets are int64 scalars. Indices are of any integer dtype, and share one shape with the
/// values and the mask. There is one offset or index for each axis of the array. An atomic that
/// skips an element gives `expected` there if it has one, and otherwise zero.
class Access {
 public:
  explicit Access(const Op& op) : op_(op) {}

  static bool matches(const Op& op) { return op.kind >= OpKind::Load && op.kind <= OpKind::Atomic; }

  /// Load and Store move a box; the others move elements one by one.
  bool is_box() const { return op_.kind == OpKind::Load || op_.kind == OpKind::Store; }
  Value* array() const { return op_.operands[0]; }
  Value* values() const { return op_.operands[1]; }
  Value* padding() const { return op_.operands[1]; }
  Value* mask() const { return op_.operands[2]; }
  Value* expected() const { return op_.operands.back(); }
  /// The offsets of a box, or the indices of the elements.
  Values indices() const {
    const auto first = op_.operands.begin() + (is_box() ? 2 : 3);
    return {first, first + array()->rank()};
  }
  /// The type of the tile that is moved.
  const Type& tile() const { return (op_.results.empty() ? values() : op_.result())->type; }

 private:
  const Op& op_;
};

}  // namespace tilec::ir
