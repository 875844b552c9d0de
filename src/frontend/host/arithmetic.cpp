// Python's operators, where an operand is a run-time number or holds one.

#include <algorithm>
#include <cmath>

#include "frontend/eval/containers.hpp"
#include "frontend/eval/numbers.hpp"
#include "frontend/eval/sets.hpp"
#include "frontend/host/run.hpp"

namespace tilec::host {
namespace {

using eval::make_string;
using eval::Operator;

OpKind kind_of(Operator op) {
  switch (op) {
    case Operator::Add: return OpKind::Add;
    case Operator::Sub: return OpKind::Sub;
    case Operator::Mul: return OpKind::Mul;
    case Operator::Div: return OpKind::Div;
    case Operator::FloorDiv: return OpKind::FloorDiv;
    case Operator::Mod: return OpKind::Mod;
    case Operator::Shl: return OpKind::Shl;
    case Operator::Shr: return OpKind::Shr;
    case Operator::BitAnd: return OpKind::And;
    case Operator::BitOr: return OpKind::Or;
    case Operator::BitXor: return OpKind::Xor;
    case Operator::Eq: return OpKind::Eq;
    case Operator::Ne: return OpKind::Ne;
    case Operator::Lt:
    case Operator::Gt: return OpKind::Lt;
    default: return OpKind::Le;
  }
}

bool is_ordered_sequence(const Object& object) {
  return object.as<eval::Sequence>() != nullptr && object.as<eval::Unordered>() == nullptr;
}

}  // namespace

Object Run::unary(Evaluator& ev, Operator op, const Object& operand) {
  if (op == Operator::Not) {
    const Object truth = condition(ev, operand);
    return truth.value() != nullptr ? scalars.apply(ev, OpKind::Not, {truth}, DType::Bool)
                                    : Object(truth.integer() == 0);
  }
  if (is_array(operand) && op != Operator::Plus)
    return call_method(ev, operand, op == Operator::Negate ? "__neg__" : "__invert__");
  if (operand.value() == nullptr) return eval::python_unary(ev, op, operand);
  const DType dtype = std::max(python_dtype(operand), DType::I64);
  if (op == Operator::Invert && dtype == DType::F64) ev.fail("`~` does not apply to float");
  if (op == Operator::Plus) return operand;
  return scalars.apply(ev, op == Operator::Negate ? OpKind::Neg : OpKind::Not, {operand}, dtype);
}

Object Run::binary(Evaluator& ev, Operator op, const Object& left, const Object& right) {
  const bool is_equality = op == Operator::Eq || op == Operator::Ne;
  if (syntax::is_comparison(op) && is_ordered_sequence(left) && is_ordered_sequence(right) &&
      type_name(left) == type_name(right))
    return compare_parts(ev, op, left.entity()->parts(), right.entity()->parts());
  if (is_constant(left) && is_constant(right)) return eval::python_binary(ev, op, left, right);
  if (is_number(left) && is_number(right)) return arithmetic(ev, op, left, right);
  if (is_equality && left.entity() != nullptr && right.entity() != nullptr &&
      left.entity()->same_form(*right.entity()))
    return compare_parts(ev, op, left.entity()->parts(), right.entity()->parts());
  if (is_equality) return op == Operator::Ne;
  if (op == Operator::Mul && right.value() != nullptr)
    return ev.binary(op, left, constant(ev, right.value()));
  ev.fail(cat('`', op, "` does not apply to ", type_name(left), " and ", type_name(right)));
}

/// As Python compares tuples, with no branch.
Object Run::compare_parts(Evaluator& ev, Operator op, const Objects& left, const Objects& right) {
  if (op == Operator::Ne)
    return unary(ev, Operator::Not, compare_parts(ev, Operator::Eq, left, right));
  Object holds = eval::python_binary(ev, op, std::ssize(left), std::ssize(right));
  if (op == Operator::Eq && left.size() != right.size()) return holds;
  for (size_t i = std::min(left.size(), right.size()); i-- > 0;) {
    const Object same = ev.condition(ev.binary(Operator::Eq, left[i], right[i]));
    if (op == Operator::Eq) {
      holds = binary(ev, Operator::BitAnd, same, holds);
    } else if (same.integer() != 1) {
      holds = scalars.select(ev, same, holds, ev.condition(ev.binary(op, left[i], right[i])));
    }
  }
  return holds;
}

/// Python's integers do not wrap, so the call fails where an int64 would.
void Run::check_overflow(Evaluator& ev, OpKind kind, const Object& left, const Object& right) {
  if (ev.in_library()) return;  // it multiplies the extents of arrays that exist
  const auto largest = [&](const Object& number) {
    const Range range = ranges(ev).of(scalars.convert(ev, number, DType::I64));
    return std::max(-range.low, range.high);
  };
  constexpr double kLimit = 0x1p63;
  const bool shifts = kind == OpKind::Shl;
  if (largest(left) * (shifts ? std::exp2(largest(right)) : largest(right)) < kLimit) return;
  const Object factor = shifts ? scalars.apply(ev, OpKind::Pow, {2, right}, DType::F64) : right;
  const Object product = scalars.apply(ev, OpKind::Mul, {left, factor}, DType::F64);
  const Object size = scalars.apply(ev, OpKind::Abs, {product}, DType::F64);
  require(ev, scalars.apply(ev, OpKind::Lt, {size, kLimit}, DType::F64),
          {make_string("this integer does not fit 64 bits")});
}

Object Run::power(Evaluator& ev, const Object& base, const Object& exponent) {
  if (python_dtype(base) == DType::F64 || python_dtype(exponent) == DType::F64 ||
      exponent.integer().value_or(0) < 0)
    return scalars.apply(ev, OpKind::Pow, {base, exponent}, DType::F64);
  if (base.integer() == 2) return arithmetic(ev, Operator::Shl, 1, exponent);
  Object product = 1;
  for (int64_t count = ev.constant_int(exponent, "the exponent"); count > 0; --count)
    product = binary(ev, Operator::Mul, product, base);
  return product;
}

Object Run::arithmetic(Evaluator& ev, Operator op, const Object& left, const Object& right) {
  if (op == Operator::Pow) return power(ev, left, right);
  const bool is_bitwise = op >= Operator::Shl && op <= Operator::BitXor;
  DType dtype = std::max(python_dtype(left), python_dtype(right));
  if (op == Operator::MatMul || (is_bitwise && dtype == DType::F64))
    ev.fail(cat('`', op, "` does not apply to ", type_name(left), " and ", type_name(right)));
  if (op < Operator::BitAnd || op > Operator::Ne) dtype = std::max(dtype, DType::I64);
  const OpKind kind = kind_of(op);
  if (op == Operator::Gt || op == Operator::Ge)
    return scalars.apply(ev, kind, {right, left}, dtype);
  if (op == Operator::Div || op == Operator::FloorDiv || op == Operator::Mod)
    require(ev, binary(ev, Operator::Ne, right, 0), {make_string("division by zero")});
  if (op == Operator::Shl || op == Operator::Shr)
    require(ev, binary(ev, Operator::Ge, right, 0), {make_string("negative shift count")});
  if ((op == Operator::Mul || op == Operator::Shl) && dtype == DType::I64)
    check_overflow(ev, kind, left, right);
  if (op == Operator::FloorDiv && dtype == DType::F64) {
    const Object rest = scalars.apply(ev, OpKind::Mod, {left, right}, dtype);
    const Object whole = scalars.apply(ev, OpKind::Sub, {left, rest}, dtype);
    return scalars.apply(ev, OpKind::Round, {scalars.apply(ev, OpKind::Div, {whole, right}, dtype)},
                         dtype);
  }
  return scalars.apply(ev, kind, {left, right}, op == Operator::Div ? DType::F64 : dtype);
}

}  // namespace tilec::host
