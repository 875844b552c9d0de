#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tilec::ir {

enum class DType : uint8_t {
  Bool,
  I8,
  I16,
  I32,
  I64,
  U8,
  U16,
  U32,
  U64,
  F16,
  BF16,
  F32,
  TF32,  ///< 32 bits, of which the low 13 are zero
  F64,
  F8E4M3,
  F8E5M2,
  F8E8M0,
  F4E2M1,  ///< one value a byte, in the low four bits
};
constexpr int kDTypeCount = static_cast<int>(DType::F4E2M1) + 1;

/// The name that signatures and messages use, such as "float32".
std::string to_string(DType dtype);
std::optional<DType> dtype_named(std::string_view name);
/// The name in printed IR, such as "f32".
std::string_view short_name(DType dtype);

int bit_width(DType dtype);  ///< 8 for bool
int byte_size(DType dtype);

constexpr bool is_signed(DType dtype) { return dtype >= DType::I8 && dtype <= DType::I64; }
constexpr bool is_unsigned(DType dtype) { return dtype >= DType::U8 && dtype <= DType::U64; }
constexpr bool is_integer(DType dtype) { return is_signed(dtype) || is_unsigned(dtype); }
constexpr bool is_float(DType dtype) { return dtype >= DType::F16; }
/// A float that targets only store and convert; its arithmetic is done in float32.
constexpr bool is_narrow_float(DType dtype) {
  return is_float(dtype) && dtype != DType::F32 && dtype != DType::F64;
}

DType integer_dtype(int bits, bool with_sign);

/// Wide enough for every signed and unsigned 64-bit value.
__extension__ using Int = __int128;
std::string int_text(Int value);

/// Whether an integer or bool dtype holds `value` exactly.
bool fits(Int value, DType dtype);

}  // namespace tilec::ir
