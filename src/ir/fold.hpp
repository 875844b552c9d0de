#pragma once

#include <span>

#include "ir/builder.hpp"

namespace tilec::ir {

/// The result of an element-wise operation on constants, if the compiler can give the same one as
/// a target.
std::optional<Scalar> evaluate(OpKind kind, std::span<const Scalar> operands, DType result);

/// A simpler value equal to what this operation would give, or null. May add operations.
Value* fold(Builder& builder, OpKind kind, const Values& operands, const Type& type,
            const Attributes& attributes);

/// Python's `//` and `%`. The divisor must not be zero.
Int floor_div(Int a, Int b);
Int floor_mod(Int a, Int b);
double floor_mod(double a, double b);

}  // namespace tilec::ir
