#pragma once

#include "ir/builder.hpp"

// Small tools for writing the kernels and the host code of a schedule.

namespace tilec::passes::schedules {

/// An integer with operators, so that index arithmetic reads as formulas. The right operand is
/// converted to the left one's dtype, and the result is built where the left one says.
/// C++ does not order an operator's operands, so at most one of them may build anything.
struct Count {
  /// Another Count, a value or a number.
  struct Operand {
    Operand(Count count) : value(count.value) {}
    Operand(ir::Value* given) : value(given) {}
    template <std::integral Number>
    Operand(Number given) : number(given) {}

    ir::Value* value = nullptr;
    int64_t number = 0;
  };

  ir::Builder* build;
  ir::Value* value;

  Count apply(ir::OpKind kind, Operand other) const;
  Count as(ir::DType dtype) const { return {build, build->cast(value, dtype)}; }
  Count wide() const { return as(ir::DType::I64); }
  Count named(const std::string& name) const;

  Count operator+(Operand other) const { return apply(ir::OpKind::Add, other); }
  Count operator-(Operand other) const { return apply(ir::OpKind::Sub, other); }
  Count operator*(Operand other) const { return apply(ir::OpKind::Mul, other); }
  Count operator/(Operand other) const { return apply(ir::OpKind::Div, other); }
  Count operator%(Operand other) const { return apply(ir::OpKind::Rem, other); }
  Count operator<(Operand other) const { return apply(ir::OpKind::Lt, other); }
  Count operator<=(Operand other) const { return apply(ir::OpKind::Le, other); }
  Count also(Operand other) const { return apply(ir::OpKind::And, other); }
  Count negated() const { return {build, build->apply(ir::OpKind::Not, {value})}; }
  Count is_positive() const { return (*this * 0) < *this; }
  Count ceil_div(Operand other) const { return apply(ir::OpKind::CeilDiv, other); }
  Count at_most(Operand other) const { return apply(ir::OpKind::Min, other); }
  Count at_least(Operand other) const { return apply(ir::OpKind::Max, other); }
  /// Itself where the condition holds, and otherwise zero.
  Count only_if(Count condition) const;
};

Count number(ir::Builder& build, int64_t value, ir::DType dtype = ir::DType::I32);
/// A BlockId or a GridExtent.
Count grid_value(ir::Builder& build, ir::OpKind kind, int axis);
/// The digits of `position` in the mixed radix `extents`, the fastest first. The last has no limit.
ir::Values digits(Count position, const ir::Values& extents);

bool counts_from_zero(const ir::Op& loop);
/// Whether host code could compute an integer for a given block.
bool suits_host(const ir::Value* value, int depth = 12);
bool is_inside(const ir::Value* value, const ir::Op& op);
/// The operands of an operation, and whatever else its regions use from outside.
ir::Values inputs_of(ir::Op& op);
/// Whether an operation loads from parameters that are not `written`.
bool reads_an_input(const ir::Op& op, const std::vector<bool>& written);
/// Whether it would give the same later on, even in another launch, which has no lanes.
bool is_repeatable(const ir::Op& op, const std::vector<bool>& written);
/// Whether it is a product, or has one inside.
bool multiplies(const ir::Op& op);
/// The transpose of a MatMul's result, as a product of the transposed operands.
ir::Value* transposed_product(ir::Builder& build, const ir::Op& product);
/// Moves the pure operations that make a value out of `anchor`, to just before it.
void hoist_before(ir::Op& anchor, const ir::Value* value);

/// Threads a value from `outer` through the loops and branches around `inner`, where `update` gives
/// its next value. Gives what comes out at the end.
ir::Value* carry_into(ir::Region& inner, const ir::Region& outer, ir::Value* initial,
                      const std::function<ir::Value*(ir::Value*)>& update);

}  // namespace tilec::passes::schedules
