#include "ir/dtype.hpp"

#include <bit>

namespace tilec::ir {
namespace {

struct Description {
  std::string_view name;
  std::string_view short_name;
  int bits;
};

constexpr std::array<Description, kDTypeCount> kDescriptions = {{
    {"bool_", "bool", 8},
    {"int8", "i8", 8},
    {"int16", "i16", 16},
    {"int32", "i32", 32},
    {"int64", "i64", 64},
    {"uint8", "u8", 8},
    {"uint16", "u16", 16},
    {"uint32", "u32", 32},
    {"uint64", "u64", 64},
    {"float16", "f16", 16},
    {"bfloat16", "bf16", 16},
    {"float32", "f32", 32},
    {"tfloat32", "tf32", 32},
    {"float64", "f64", 64},
    {"float8_e4m3fn", "f8e4m3", 8},
    {"float8_e5m2", "f8e5m2", 8},
    {"float8_e8m0fnu", "f8e8m0", 8},
    {"float4_e2m1fn", "f4e2m1", 4},
}};

const Description& describe(DType dtype) { return kDescriptions[static_cast<size_t>(dtype)]; }

}  // namespace

std::string to_string(DType dtype) { return std::string(describe(dtype).name); }

std::optional<DType> dtype_named(std::string_view name) {
  for (int i = 0; i < kDTypeCount; ++i) {
    if (kDescriptions[i].name == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

std::string_view short_name(DType dtype) { return describe(dtype).short_name; }
int bit_width(DType dtype) { return describe(dtype).bits; }
int byte_size(DType dtype) { return (bit_width(dtype) + 7) / 8; }

DType integer_dtype(int bits, bool with_sign) {
  const int narrowest = static_cast<int>(with_sign ? DType::I8 : DType::U8);
  return static_cast<DType>(narrowest + std::countr_zero(static_cast<unsigned>(bits / 8)));
}

std::string int_text(Int value) {
  if (value < 0) return "-" + int_text(-value);
  if (value <= UINT64_MAX) return std::to_string(static_cast<uint64_t>(value));
  return int_text(value / 10) + int_text(value % 10);
}

bool fits(Int value, DType dtype) {
  if (dtype == DType::Bool) return value == 0 || value == 1;
  const Int count = Int{1} << bit_width(dtype);
  return is_signed(dtype) ? value >= -count / 2 && value < count / 2 : value >= 0 && value < count;
}

}  // namespace tilec::ir
