#include "ir/scalar.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "support/text.hpp"

namespace tilec::ir {
namespace {

struct FloatFormat {
  int fraction_bits;
  int least_exponent;  ///< of a normal number
  double largest;
  double overflow;  ///< what a larger magnitude becomes
};

FloatFormat format_of(DType dtype) {
  switch (dtype) {
    case DType::F16: return {10, -14, 65504, INFINITY};
    case DType::BF16: return {7, -126, 0x1.fep127, INFINITY};
    case DType::TF32: return {10, -126, 0x1.ffcp127, INFINITY};
    case DType::F8E4M3: return {3, -6, 448, 448};
    case DType::F8E5M2: return {2, -14, 57344, 57344};
    case DType::F8E8M0: return {0, -127, 0x1p127, 0x1p127};
    case DType::F4E2M1: return {1, 0, 6, 6};
    default: return {23, -126, 0x1.fffffep127, INFINITY};
  }
}

double round_to(DType dtype, double value) {
  if (std::isnan(value)) return NAN;
  if (dtype == DType::F64 || value == 0) return value;
  const FloatFormat format = format_of(dtype);
  const int last_place = std::max(std::ilogb(value), format.least_exponent) - format.fraction_bits;
  const double rounded = std::ldexp(std::nearbyint(std::ldexp(value, -last_place)), last_place);
  return std::abs(rounded) > format.largest ? std::copysign(format.overflow, value) : rounded;
}

/// The integer as a double whose last bit records any bits lost, so that rounding it again to a
/// narrower float is as good as rounding once.
double rounded_to_odd(Int value) {
  const Int magnitude = value < 0 ? -value : value;
  int dropped = 0;
  while ((magnitude >> dropped) >= (Int{1} << 53)) ++dropped;
  const Int kept = magnitude >> dropped;
  const double result =
      std::ldexp(static_cast<double>(kept | ((kept << dropped) != magnitude ? 1 : 0)), dropped);
  return value < 0 ? -result : result;
}

}  // namespace

Scalar Scalar::of_int(DType dtype, Int value) {
  if (dtype == DType::Bool) return {dtype, value != 0 ? 1U : 0U};
  if (dtype == DType::F64) return of_float(dtype, static_cast<double>(value));
  if (is_float(dtype)) return of_float(dtype, rounded_to_odd(value));
  const int spare = 64 - bit_width(dtype);
  const uint64_t high = static_cast<uint64_t>(value) << spare;
  return {dtype, is_signed(dtype) ? static_cast<uint64_t>(static_cast<int64_t>(high) >> spare)
                                  : high >> spare};
}

Scalar Scalar::of_float(DType dtype, double value) {
  if (is_float(dtype)) return {dtype, std::bit_cast<uint64_t>(round_to(dtype, value))};
  if (dtype == DType::Bool) return of_bool(value != 0);
  if (std::isnan(value)) return of_int(dtype, 0);
  const auto whole = static_cast<Int>(std::clamp(value, -0x1p65, 0x1p65));
  return of_int(dtype, std::clamp(whole, lowest(dtype).as_int(), highest(dtype).as_int()));
}

Scalar Scalar::lowest(DType dtype) {
  if (is_float(dtype)) return of_float(dtype, -INFINITY);
  return of_int(dtype, is_signed(dtype) ? Int{1} << (bit_width(dtype) - 1) : 0);
}

Scalar Scalar::highest(DType dtype) {
  return is_float(dtype) ? of_float(dtype, INFINITY) : of_int(dtype, lowest(dtype).as_int() - 1);
}

Int Scalar::as_int() const {
  return is_signed(dtype_) ? Int{static_cast<int64_t>(bits_)} : Int{bits_};
}

double Scalar::as_float() const {
  return is_float(dtype_) ? std::bit_cast<double>(bits_) : static_cast<double>(as_int());
}

Scalar Scalar::cast(DType target) const {
  return is_float(dtype_) ? of_float(target, as_float()) : of_int(target, as_int());
}

std::string to_string(const Scalar& value) {
  if (value.dtype() == DType::Bool) return value.is(0) ? "false" : "true";
  return is_float(value.dtype()) ? float_text(value.as_float()) : int_text(value.as_int());
}

}  // namespace tilec::ir
