// The DLPack dtype of each element type.
#ifndef TILEC_DTYPES_HPP
#define TILEC_DTYPES_HPP

#include <type_traits>

#include "floats.hpp"
#include "tilec.h"

// CUDA's own 16-bit floats, which need no header to be recognised.
struct __half;         // NOLINT(bugprone-reserved-identifier)
struct __nv_bfloat16;  // NOLINT(bugprone-reserved-identifier)

namespace tilec {

/// -1 for a type that is no element of an array.
template <class T>
constexpr int kDTypeCode = std::is_floating_point_v<T>
                               ? TILEC_FLOAT
                               : (std::is_signed_v<T> ? TILEC_INT
                                                      : (std::is_unsigned_v<T> ? TILEC_UINT : -1));
template <>
inline constexpr int kDTypeCode<bool> = TILEC_BOOL;
template <>
inline constexpr int kDTypeCode<half> = TILEC_FLOAT;
template <>
inline constexpr int kDTypeCode<__half> = TILEC_FLOAT;
#if defined(__FLT16_MAX__) && (defined(__x86_64__) || defined(__clang__) || __GNUC__ >= 13)
template <>
inline constexpr int kDTypeCode<_Float16> = TILEC_FLOAT;
#endif
template <>
inline constexpr int kDTypeCode<tfloat32> = TILEC_FLOAT;
template <>
inline constexpr int kDTypeCode<bfloat16> = TILEC_BFLOAT;
template <>
inline constexpr int kDTypeCode<__nv_bfloat16> = TILEC_BFLOAT;
template <>
inline constexpr int kDTypeCode<float8_e4m3fn> = TILEC_FLOAT8_E4M3FN;
template <>
inline constexpr int kDTypeCode<float8_e5m2> = TILEC_FLOAT8_E5M2;
template <>
inline constexpr int kDTypeCode<float8_e8m0fnu> = TILEC_FLOAT8_E8M0FNU;
template <>
inline constexpr int kDTypeCode<float4_e2m1fn> = TILEC_FLOAT4_E2M1FN;

template <class T>
constexpr tilec_dtype kDType = {static_cast<uint8_t>(kDTypeCode<std::remove_const_t<T>>),
                                8 * sizeof(T), 1};

}  // namespace tilec

#endif
