#include "frontend/host/intervals.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "ir/fold.hpp"

namespace tilec::host {
namespace {

using ir::DType;
using ir::OpKind;
using Real = long double;

constexpr Range kAny = {-INFINITY, INFINITY};

/// For a function that only rises or only falls along each operand.
template <class Function>
Range at_corners(const Range& a, const Range& b, const Function& function) {
  Range all = {INFINITY, -INFINITY};
  for (const Real x : {a.low, a.high}) {
    for (const Real y : {b.low, b.high}) {
      const Real value = function(x, y);
      if (std::isnan(value)) return kAny;
      all = hull(all, {value, value});
    }
  }
  return all;
}

Range rising(const Range& a, double (*function)(double)) {
  return at_corners(a, a, [&](Real x, Real) { return function(static_cast<double>(x)); });
}

Range truth_range(bool always, bool never) { return {always ? 1.0L : 0.0L, never ? 0.0L : 1.0L}; }

/// The least `x | y`: where one lower bound has a bit that the other lacks, the other may take it
/// and drop all below.
uint64_t least_or(uint64_t a, uint64_t a_high, uint64_t b, uint64_t b_high) {
  for (uint64_t bit = std::bit_floor(a ^ b); bit != 0; bit >>= 1U) {
    if ((~a & b & bit) != 0 && ((a | bit) & -bit) <= a_high) return ((a | bit) & -bit) | b;
    if ((a & ~b & bit) != 0 && ((b | bit) & -bit) <= b_high) return ((b | bit) & -bit) | a;
  }
  return a | b;
}

Range bit_or(const Range& a, const Range& b) {
  if (a.low < 0 || b.low < 0) return {std::min(a.low, b.low), a.high < 0 ? -1 : INFINITY};
  const auto bits = [](Real value) { return static_cast<uint64_t>(value); };
  const uint64_t varying = (bits(a.low) ^ bits(a.high)) | (bits(b.low) ^ bits(b.high));
  return {static_cast<Real>(least_or(bits(a.low), bits(a.high), bits(b.low), bits(b.high))),
          static_cast<Real>(bits(a.high) | bits(b.high) | (std::bit_ceil(varying + 1) - 1))};
}

Range divided(OpKind kind, const Range& a, Range b, bool is_integer) {
  const bool may_be_zero = b.low <= 0 && b.high >= 0;
  if (may_be_zero && (!is_integer || b.low < 0 || b.high == 0)) return kAny;
  b.low = may_be_zero ? 1 : b.low;
  const Range quotient = at_corners(
      a, b, [&](Real x, Real y) { return kind == OpKind::FloorDiv ? std::floor(x / y) : x / y; });
  return may_be_zero ? hull(quotient, {0, 0}) : quotient;
}

Range compared(OpKind kind, const Range& a, const Range& b) {
  const bool apart = a.high < b.low || b.high < a.low;
  switch (kind) {
    case OpKind::Eq: return truth_range(false, apart);
    case OpKind::Ne: return truth_range(apart, false);
    case OpKind::Lt: return truth_range(a.high < b.low, a.low >= b.high);
    default: return truth_range(a.high <= b.low, a.low > b.high);
  }
}

Range unclamped(const ir::Op& op, const Range& a, const Range& b) {
  const bool is_float = ir::is_float(op.operands[0]->dtype());
  const bool is_bool = op.operands[0]->dtype() == DType::Bool;
  switch (op.kind) {
    case OpKind::Add: return at_corners(a, b, std::plus());
    case OpKind::Sub: return at_corners(a, b, std::minus());
    case OpKind::Mul: return at_corners(a, b, std::multiplies());
    case OpKind::Div:
    case OpKind::FloorDiv: return divided(op.kind, a, b, !is_float);
    case OpKind::Mod: return b.low > 0 && !is_float ? Range{0, b.high - 1} : kAny;
    case OpKind::Neg: return {-a.high, -a.low};
    case OpKind::Abs: return {std::max({a.low, -a.high, 0.0L}), std::max(-a.low, a.high)};
    case OpKind::And:
      if (!is_bool) return b.low >= 0 ? Range{0, b.high} : kAny;
      [[fallthrough]];
    case OpKind::Min: return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case OpKind::Max: return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case OpKind::Or: return bit_or(a, b);
    case OpKind::Not:
      return is_bool ? Range{1 - a.high, 1 - a.low} : Range{-1 - a.high, -1 - a.low};
    case OpKind::Shl:
    case OpKind::Shr:
      return at_corners(a, b, [&](Real x, Real count) {
        const int places = static_cast<int>(std::clamp<Real>(count, 0, 64));
        return std::floor(std::ldexp(x, op.kind == OpKind::Shl ? places : -places));
      });
    case OpKind::Pow:
      if (a.low < 0) return kAny;
      return at_corners(a, b, [](double x, double y) { return std::pow(x, y); });
    case OpKind::Exp: return rising(a, std::exp);
    case OpKind::Log: return rising(a, std::log);
    case OpKind::Log2: return rising(a, std::log2);
    case OpKind::Sqrt: return rising(a, std::sqrt);
    case OpKind::Floor: return rising(a, std::floor);
    case OpKind::Ceil: return rising(a, std::ceil);
    case OpKind::Rint: return rising(a, std::nearbyint);
    case OpKind::Cast:
      if (op.result()->dtype() == DType::Bool) return compared(OpKind::Ne, a, {0, 0});
      return ir::is_float(op.result()->dtype()) ? a : Range{std::trunc(a.low), std::trunc(a.high)};
    case OpKind::Eq:
    case OpKind::Ne:
    case OpKind::Lt:
    case OpKind::Le: {
      const bool may_be_nan = is_float && (a.low == -INFINITY || b.low == -INFINITY);
      return may_be_nan ? kAny : compared(op.kind, a, b);
    }
    default: return kAny;
  }
}

}  // namespace

Range whole_range(DType dtype) {
  return {range_of(ir::Scalar::lowest(dtype)).low, range_of(ir::Scalar::highest(dtype)).high};
}

Range range_of(const ir::Scalar& constant) {
  const Real value = ir::is_float(constant.dtype()) ? static_cast<Real>(constant.as_float())
                                                    : static_cast<Real>(constant.as_int());
  return std::isnan(value) ? kAny : Range{value, value};
}

ir::Scalar scalar_at(DType dtype, Real value) {
  return ir::is_float(dtype) ? ir::Scalar::of_float(dtype, static_cast<double>(value))
                             : ir::Scalar::of_int(dtype, static_cast<ir::Int>(value));
}

Range hull(const Range& a, const Range& b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high)};
}

Range result_range(const ir::Op& op, const std::vector<Range>& operands) {
  const DType dtype = op.result()->dtype();
  if (std::ranges::all_of(operands, &Range::is_single)) {
    std::vector<ir::Scalar> constants;
    for (size_t i = 0; i < operands.size(); ++i)
      constants.push_back(scalar_at(op.operands[i]->dtype(), operands[i].low));
    if (const auto exact = ir::evaluate(op.kind, constants, dtype)) return range_of(*exact);
  }
  const Range whole = whole_range(dtype);
  const Range range = unclamped(op, operands.front(), operands.back());
  const auto held = [&](Real value) {
    return range_of(scalar_at(dtype, std::clamp(value, whole.low, whole.high))).low;
  };
  return {held(range.low), held(range.high)};
}

}  // namespace tilec::host
