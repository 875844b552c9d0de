#pragma once

#include <string>

#include "ir/dtype.hpp"

namespace tilec::ir {

/// One value of one dtype, exactly as a target would hold it.
class Scalar {
 public:
  Scalar() = default;
  /// Wraps into an integer dtype, rounds into a float one, and tests for non-zero for bool.
  static Scalar of_int(DType dtype, Int value);
  /// Rounds to nearest even, or truncates and saturates into an integer dtype (NaN gives 0).
  static Scalar of_float(DType dtype, double value);
  static Scalar of_bool(bool value) { return of_int(DType::Bool, value ? 1 : 0); }
  /// The extremes of a dtype: the infinities for a float.
  static Scalar lowest(DType dtype);
  static Scalar highest(DType dtype);

  DType dtype() const { return dtype_; }
  Int as_int() const;  ///< of an integer or a bool
  double as_float() const;
  bool is(int value) const { return as_float() == value; }
  Scalar cast(DType target) const;

  /// Compares bits: NaN equals NaN, and the two zeros differ.
  auto operator<=>(const Scalar&) const = default;

 private:
  Scalar(DType dtype, uint64_t bits) : dtype_(dtype), bits_(bits) {}

  DType dtype_ = DType::Bool;
  uint64_t bits_ = 0;  ///< the integer, sign-extended, or the bits of the value as a double
};

std::string to_string(const Scalar& value);

}  // namespace tilec::ir
