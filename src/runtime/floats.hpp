// The floating-point formats that C++ lacks, as plain bits with conversions.
#ifndef TILEC_FLOATS_HPP
#define TILEC_FLOATS_HPP

#include <stdint.h>
#include <string.h>

// Internal linkage keeps a copy that was compiled for one instruction set out of the others.
#ifdef __CUDACC__
#include <math.h>
#define TILEC_INLINE static __host__ __device__ __forceinline__
#else
#define TILEC_INLINE static inline
#endif

namespace tilec {

enum class Rounding { Nearest, Zero, Down, Up, NearestAway, Approximate };

/// What a format does with its largest exponent.
enum class Top { Infinity, OneNan, Numbers };

/// A sign, an exponent and a fraction, above `Spare` bits that stay zero.
template <class Bits, int Exponent, int Fraction, Top Largest, int Spare = 0>
struct Float {
  Bits bits;
};

using half = Float<uint16_t, 5, 10, Top::Infinity>;
using bfloat16 = Float<uint16_t, 8, 7, Top::Infinity>;
using tfloat32 = Float<uint32_t, 8, 10, Top::Infinity, 13>;
using float8_e4m3fn = Float<uint8_t, 4, 3, Top::OneNan>;
using float8_e5m2 = Float<uint8_t, 5, 2, Top::Infinity>;
using float4_e2m1fn = Float<uint8_t, 2, 1, Top::Numbers>;
/// A power of two, with no sign and no zero.
struct float8_e8m0fnu {
  uint8_t bits;
};

template <class To, class From>
TILEC_INLINE To bitcast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof to);
  return to;
}

template <class Bits, int E, int F, Top Largest, int Spare>
TILEC_INLINE float to_float(Float<Bits, E, F, Largest, Spare> x) {
  const uint32_t sign = static_cast<uint32_t>(x.bits) >> (E + F + Spare) << 31;
  const uint32_t magnitude = x.bits & ((1U << (E + F + Spare)) - 1);
  const uint32_t shifted = magnitude << (23 - F - Spare);
  if constexpr (E == 8) {
    return bitcast<float>(sign | shifted);
  } else {
    if (Largest == Top::Infinity && magnitude >> F == (1U << E) - 1)
      return bitcast<float>(sign | shifted | 0x7F800000U);
    if (Largest == Top::OneNan && magnitude == (1U << (E + F)) - 1)
      return bitcast<float>(0x7FC00000U);
    constexpr uint32_t kRebias = (128U - (1U << (E - 1))) << 23;
    // A subnormal is read with a leading one, which is then taken off again.
    const float value = magnitude >> F != 0 ? bitcast<float>(shifted + kRebias)
                                            : bitcast<float>(shifted + kRebias + (1U << 23)) -
                                                  bitcast<float>(kRebias + (1U << 23));
    return bitcast<float>(sign | bitcast<uint32_t>(value));
  }
}

TILEC_INLINE float to_float(float8_e8m0fnu x) {
  if (x.bits == 0xFF) return bitcast<float>(0x7FC00000U);
  return bitcast<float>(x.bits == 0 ? 1U << 22 : static_cast<uint32_t>(x.bits) << 23);
}

/// `significand` without its low `dropped` bits, rounded as a magnitude with this sign.
TILEC_INLINE uint64_t round_off(uint64_t significand, int dropped, bool negative, Rounding mode) {
  dropped = dropped > 60 ? 60 : dropped;
  const uint64_t unit = uint64_t{1} << dropped;
  uint64_t bias = mode == (negative ? Rounding::Down : Rounding::Up) ? unit - 1 : 0;
  if (mode == Rounding::NearestAway) bias = unit / 2;
  if (mode == Rounding::Nearest) bias = unit / 2 - 1 + (significand >> dropped & 1);
  return (significand + bias) >> dropped;
}

/// Rounds once, from double precision. Formats of 8 bits or fewer saturate.
template <class Bits, int E, int F, Top Largest, int Spare>
TILEC_INLINE void encode(double value, Rounding mode, Float<Bits, E, F, Largest, Spare>& to) {
  constexpr uint64_t kAllOnes = (uint64_t{1} << (E + F)) - 1;
  constexpr uint64_t kMost =
      kAllOnes - (Largest == Top::Infinity ? 1U << F : (Largest == Top::OneNan ? 1 : 0));
  const auto bits = bitcast<uint64_t>(value);
  const bool negative = bits >> 63 != 0;
  const int stored = static_cast<int>(bits >> 52 & 0x7FF);
  const int exponent = stored - 1023 + (1 << (E - 1)) - 1;
  const uint64_t significand =
      (bits & ((uint64_t{1} << 52) - 1)) | (stored != 0 ? uint64_t{1} << 52 : 0);
  uint64_t magnitude =
      round_off(significand, 52 - F + (exponent < 1 ? 1 - exponent : 0), negative, mode);
  if (exponent > 1) magnitude += static_cast<uint64_t>(exponent - 1) << F;
  if (magnitude > kMost) {
    const bool inward =
        mode == Rounding::Zero || mode == (negative ? Rounding::Up : Rounding::Down);
    magnitude = sizeof(Bits) == 1 || (inward && stored != 0x7FF) ? kMost : kMost + 1;
  }
  const uint64_t sign = negative ? kAllOnes + 1 : 0;
  to.bits = static_cast<Bits>((value != value ? kAllOnes : sign | magnitude) << Spare);
}

TILEC_INLINE void encode(double value, Rounding mode, float8_e8m0fnu& to) {
  const auto exponent =
      static_cast<int>(round_off(bitcast<uint64_t>(value) << 1 >> 1, 52, false, mode)) - 1023 + 127;
  to.bits = static_cast<uint8_t>(
      value != value ? 0xFF : (exponent < 0 ? 0 : (exponent > 0xFE ? 0xFE : exponent)));
}

}  // namespace tilec

#endif
