#include <algorithm>
#include <cmath>

#include "ir/fold.hpp"

namespace tilec::ir {
namespace {

std::optional<Int> integer_result(OpKind kind, Int a, Int b, int width) {
  const bool shifts_out = b < 0 || b >= width;
  switch (kind) {
    case OpKind::Add: return a + b;
    case OpKind::Sub: return a - b;
    case OpKind::Mul: return static_cast<uint64_t>(a) * static_cast<uint64_t>(b);
    case OpKind::Div: return b == 0 ? 0 : a / b;
    case OpKind::Rem: return b == 0 ? 0 : a % b;
    case OpKind::FloorDiv: return b == 0 ? 0 : floor_div(a, b);
    case OpKind::CeilDiv: return b == 0 ? 0 : -floor_div(-a, b);
    case OpKind::Mod: return b == 0 ? 0 : floor_mod(a, b);
    case OpKind::Neg: return -a;
    case OpKind::Abs: return a < 0 ? -a : a;
    case OpKind::Min: return std::min(a, b);
    case OpKind::Max: return std::max(a, b);
    case OpKind::And: return a & b;
    case OpKind::Or: return a | b;
    case OpKind::Xor: return a ^ b;
    case OpKind::Not: return ~a;
    case OpKind::Shl: return shifts_out ? 0 : a << b;
    case OpKind::Shr: return a >> (shifts_out ? width : b);
    case OpKind::Eq: return a == b;
    case OpKind::Ne: return a != b;
    case OpKind::Lt: return a < b;
    case OpKind::Le: return a <= b;
    default: return std::nullopt;
  }
}

// Only what IEEE 754 fixes to the bit: folding the rest would tie the output to the host's libm.
std::optional<double> float_result(OpKind kind, double a, double b) {
  switch (kind) {
    case OpKind::Add: return a + b;
    case OpKind::Sub: return a - b;
    case OpKind::Mul: return a * b;
    case OpKind::Div: return a / b;
    case OpKind::Rem: return std::fmod(a, b);
    case OpKind::Mod: return floor_mod(a, b);
    case OpKind::Neg: return -a;
    case OpKind::Abs: return std::abs(a);
    case OpKind::Min: return std::fmin(a, b);
    case OpKind::Max: return std::fmax(a, b);
    case OpKind::Sqrt: return std::sqrt(a);
    case OpKind::Floor: return std::floor(a);
    case OpKind::Ceil: return std::ceil(a);
    case OpKind::Trunc: return std::trunc(a);
    case OpKind::Round: return std::round(a);
    case OpKind::Rint: return std::nearbyint(a);
    case OpKind::CopySign: return std::copysign(a, b);
    case OpKind::Eq: return a == b;
    case OpKind::Ne: return a != b;
    case OpKind::Lt: return a < b;
    case OpKind::Le: return a <= b;
    default: return std::nullopt;
  }
}

}  // namespace

Int floor_div(Int a, Int b) { return (a - floor_mod(a, b)) / b; }

Int floor_mod(Int a, Int b) {
  const Int remainder = a % b;
  return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

double floor_mod(double a, double b) {
  const double remainder = std::fmod(a, b);
  if (remainder == 0) return std::copysign(0.0, b);
  return (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

std::optional<Scalar> evaluate(OpKind kind, std::span<const Scalar> operands, DType result) {
  const Scalar& a = operands.front();
  const Scalar& b = operands.back();
  if (kind == OpKind::Cast) return a.cast(result);
  if (kind == OpKind::Select) return a.is(0) ? b : operands[1];
  if (kind == OpKind::Not && result == DType::Bool) return Scalar::of_bool(a.is(0));
  if (is_float(a.dtype())) {
    const auto number = float_result(kind, a.as_float(), b.as_float());
    return number ? std::optional(Scalar::of_float(result, *number)) : std::nullopt;
  }
  const auto number = integer_result(kind, a.as_int(), b.as_int(), bit_width(a.dtype()));
  return number ? std::optional(Scalar::of_int(result, *number)) : std::nullopt;
}

}  // namespace tilec::ir
