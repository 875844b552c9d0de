#pragma once

#include "ir/ir.hpp"

// Small questions that many passes ask of the IR.

namespace tilec::ir {

/// How many operands and yields name each value. One that is unused has no entry.
using UseCounts = std::unordered_map<const Value*, int>;
UseCounts count_uses(Region& region);

/// Whether every element is a constant zero.
bool is_zero(const Value* value);

/// Whether it is arithmetic on floats narrower than float32, not just a choice or a conversion.
bool computes_on_narrow_floats(const Op& op);

/// The array `x` if the operation is `if not is_null(x)`, and otherwise null.
Value* guarded_array(const Op& op);

}  // namespace tilec::ir
