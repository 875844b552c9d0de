// Elementary functions on vectors. The polynomials for float32 are minimax fits. Each function
// states its worst error in units in the last place; arguments that are rare go to the C library.
#ifndef TILEC_CPU_VEC_MATH_HPP
#define TILEC_CPU_VEC_MATH_HPP

#include "vec_arithmetic.hpp"

namespace tilec {

template <int N>
using Floats = Vec<float, N>;

/// The coefficients start with the constant term.
template <class T, int N, class... Higher>
TILEC_VECTOR Vec<T, N> polynomial(Vec<T, N> x, T lowest, Higher... higher) {
  if constexpr (sizeof...(higher) == 0)
    return x.all(lowest);
  else
    return multiply_add(polynomial(x, higher...), x, x.all(lowest));
}

/// A sum with this is rounded to a whole number, which stands in its low bits.
constexpr float kRounder = 0x1.8p23F;
constexpr float kLog2OfE = 1.44269504F;
/// Multiples of the first part of ln 2 are exact.
constexpr float kLn2High = 0.693359375F;
constexpr float kLn2Low = -2.12194440e-4F;

/// x 2^n, for a product that is normal. `rounded` is n + kRounder.
template <int N>
TILEC_VECTOR Floats<N> scaled(Floats<N> x, Floats<N> rounded) {
  return {reinterpret_cast<Raw<float, N>>(bits_in(x).raw + (bits_in(rounded).raw << 23))};
}

/// The power of e, or of 2, is `fraction` 2^n, and `rounded` is n + kRounder.
template <bool OfTwo, int N>
TILEC_VECTOR Floats<N> power_fraction(Floats<N> x, Floats<N>& rounded) {
  rounded = OfTwo ? x + x.all(kRounder) : multiply_add(x, x.all(kLog2OfE), x.all(kRounder));
  const auto n = rounded - x.all(kRounder);
  if constexpr (OfTwo) {
    return polynomial(x - n, 1.0F, 0.6931472F, 0.24022648F, 0.055503596F, 0.009618499F,
                      0.001339097F, 0.0001532931F);
  } else {
    const auto r = multiply_add(n, x.all(-kLn2Low), multiply_add(n, x.all(-kLn2High), x));
    return polynomial(r, 1.0F, 1.0F, 0.49999994F, 0.16666521F, 0.041668266F, 0.008368676F,
                      0.0013820743F);
  }
}

template <bool OfTwo, int N>
TILEC_VECTOR Floats<N> normal_power(Floats<N> x) {
  Floats<N> rounded;
  const auto fraction = power_fraction<OfTwo>(x, rounded);
  return scaled(fraction, rounded);
}

/// Scales in two steps, of which the second overflows or underflows as it should.
template <bool OfTwo, int N>
TILEC_ASIDE Floats<N> extreme_power(Floats<N> x) {
  Floats<N> rounded;
  const auto limit = x.all(OfTwo ? 160 : 110);
  const auto fraction = power_fraction<OfTwo>(lesser(greater(x, -limit), limit), rounded);
  const auto step = copysign(x.all(64), x);
  const auto power = scaled(fraction, rounded - step) * scaled(x.all(1), step + x.all(kRounder));
  return select(x == x, power, x);
}

template <bool OfTwo, int N>
TILEC_VECTOR Floats<N> power(Floats<N> x) {
  const auto least = x.all(OfTwo ? -151 : -105);  // less is common: masked scores are -infinity
#ifdef __AVX512DQ__
  if constexpr (N == 16) {  // one instruction scales by any power, and NaN passes through it
    Floats<N> rounded;
    Raw<float, N> result = power_fraction<OfTwo>(lesser(x.all(160), x), rounded).raw;
    uint16_t kept = 0;
    asm("vcmpnltps %2, %1, %0" : "=Yk"(kept) : "v"(x.raw), "v"(least.raw));
    asm("vscalefps %1, %0, %0%{%2%}%{z%}"
        : "+v"(result)
        : "v"((rounded - x.all(kRounder)).raw), "Yk"(kept));
    return {result};
  }
#endif
  const auto vanishes = x < least;
  if (!TILEC_LIKELY(all_of(abs(x) < x.all(OfTwo ? 125 : 86) || vanishes)))
    return extreme_power<OfTwo>(x);
  const auto kept = ~bitcast<uint32_t>(vanishes);
  return bitcast<float>(bits_in(normal_power<OfTwo>(x)) & kept);
}

/// 1.5 ULP
template <int N>
TILEC_VECTOR Floats<N> exp(Floats<N> x) {
  return power<false>(x);
}
/// 1.5 ULP
template <int N>
TILEC_VECTOR Floats<N> exp2(Floats<N> x) {
  return power<true>(x);
}

/// `result` in the `usual` lanes, and elsewhere `function(operands...)`: no lane depends on its
/// neighbours.
template <class T, int N, class Function, class... Operands>
TILEC_VECTOR Vec<T, N> or_else(Vec<T, N> result, Mask<N> usual, Function function,
                               Operands... operands) {
  return TILEC_LIKELY(all_of(usual)) ? result
                                     : select(usual, result, by_lane(function, operands...));
}

template <int N>
TILEC_VECTOR Mask<N> is_positive_and_normal(Floats<N> x) {
  return x.all(0x1p-126F) <= x && x < x.all(INFINITY);
}

/// x / 2^`exponent`, which lies within a factor of sqrt 2 of one.
template <int N>
TILEC_VECTOR Floats<N> fraction_of(Floats<N> x, Floats<N>& exponent) {
  constexpr uint32_t kRootOfHalf = 0x3F3504F3;
  const Vec<int32_t, N> whole = {
      bitcast<int32_t>(bits_in(x) - Vec<uint32_t, N>::all(kRootOfHalf)).raw >> 23};
  exponent = converted<float>(whole);
  return scaled(x, bitcast<float>(-whole));
}

template <int N>
TILEC_VECTOR Floats<N> log_of_fraction(Floats<N> x, Floats<N>& exponent) {
  const auto f = fraction_of(x, exponent) - x.all(1);
  const auto rest = polynomial(f, -0.5F, 0.3333333F, -0.2500082F, 0.20001239F, -0.166234F,
                               0.14201671F, -0.13159855F, 0.12761572F, -0.07634768F);
  return multiply_add(f * f, rest, f);
}

/// 1.5 ULP
template <int N>
TILEC_VECTOR Floats<N> log(Floats<N> x) {
  Floats<N> exponent;
  const auto rest = log_of_fraction(x, exponent);
  return or_else(
      multiply_add(exponent, x.all(kLn2High), multiply_add(exponent, x.all(kLn2Low), rest)),
      is_positive_and_normal(x), [](float one) { return log(one); }, x);
}

/// 2.5 ULP
template <int N>
TILEC_VECTOR Floats<N> log2(Floats<N> x) {
  Floats<N> exponent;
  const auto rest = log_of_fraction(x, exponent);
  return or_else(
      multiply_add(rest, x.all(kLog2OfE), exponent), is_positive_and_normal(x),
      [](float one) { return log2(one); }, x);
}

/// 2 ULP
template <int N>
TILEC_VECTOR Floats<N> tanh(Floats<N> x) {
  const auto size = lesser(x.all(10), abs(x));
  const auto square = size * size;
  const auto small = multiply_add(
      size * square,
      polynomial(square, -0.3333328F, 0.13331409F, -0.053736918F, 0.020629836F, -0.005694468F),
      size);
  const auto large = x.all(1) - x.all(2) / (normal_power<false>(size + size) + x.all(1));
  return copysign(select(x.all(0.625F) < size, large, small), x);
}

/// 2 ULP
template <int N>
TILEC_VECTOR Floats<N> erf(Floats<N> x) {
  const auto size = lesser(x.all(4), abs(x));
  const auto small =
      multiply_add(size,
                   polynomial(size * size, 0.12837917F, -0.37612626F, 0.11283579F, -0.026853347F,
                              0.005187162F, -0.0007997853F, 7.806903e-05F),
                   size);
  const auto log2_of_rest =
      polynomial(size - x.all(1), -2.6684167F, -3.807221F, -1.2164172F, -0.059569012F, 0.013517709F,
                 -0.0017376128F, -0.00023347946F, 0.000104407874F);
  return copysign(select(x.all(1) < size, x.all(1) - normal_power<true>(log2_of_rest), small), x);
}

/// Up to here, a multiple of the first part of pi / 2 is exact in a double.
constexpr float kLargestAngle = 1e5F;

/// The sine of x + `quarters` pi / 2.
template <int N>
TILEC_VECTOR Floats<N> sine(Floats<N> x, uint32_t quarters) {
  using Doubles = Raw<double, N>;
  const auto rounded = multiply_add(x, x.all(0.636619772F), x.all(kRounder));
  const Doubles n = __builtin_convertvector((rounded - x.all(kRounder)).raw, Doubles);
  const Doubles rest =
      __builtin_convertvector(x.raw, Doubles) - n * 0x1.921fb544p0 - n * 0x1.0b4611a626331p-34;
  const Floats<N> r = {__builtin_convertvector(rest, Raw<float, N>)};
  const auto square = r * r;
  const auto odd =
      multiply_add(r * square, polynomial(square, -0.16666655F, 0.008332188F, -0.00019518085F), r);
  const auto even = polynomial(square, 1.0F, -0.5F, 0.041666646F, -0.0013887311F, 2.4432544e-05F);
  const auto quadrant = bits_in(rounded).raw + quarters;
  const auto bits = (quadrant & 1) == 0 ? bits_in(copysign(odd, r)).raw : bits_in(even).raw;
  return {reinterpret_cast<Raw<float, N>>(bits ^ (quadrant >> 1 << 31))};
}

/// 2 ULP
template <int N>
TILEC_VECTOR Floats<N> sin(Floats<N> x) {
  return or_else(
      bitcast<float>(bits_in(sine(abs(x), 0)) ^ bits_in(copysign(x.all(0), x))),
      abs(x) < x.all(kLargestAngle), [](float one) { return sin(one); }, x);
}

/// 2 ULP
template <int N>
TILEC_VECTOR Floats<N> cos(Floats<N> x) {
  return or_else(
      sine(x, 1), abs(x) < x.all(kLargestAngle), [](float one) { return cos(one); }, x);
}

/// 1 ULP. It works in double precision, which leaves room for the logarithm's error to grow.
template <int N>
TILEC_VECTOR Floats<N> pow(Floats<N> x, Floats<N> y) {
  using Doubles = Raw<double, N>;
  Floats<N> exponent;
  const Doubles m = __builtin_convertvector(fraction_of(abs(x), exponent).raw, Doubles);
  const Doubles s = (m - 1) / (m + 1);
  const Doubles z = s * s;
  const Doubles log2_of_m =
      s * 2.8853900817779268 *
      (1 + z * (1.0 / 3 + z * (1.0 / 5 + z * (1.0 / 7 + z * (1.0 / 9 + z * (1.0 / 11))))));
  const Doubles total = __builtin_convertvector(y.raw, Doubles) *
                        (log2_of_m + __builtin_convertvector(exponent.raw, Doubles));
  const auto rounded = Floats<N>{__builtin_convertvector(total, Raw<float, N>)} + x.all(kRounder);
  const auto n = rounded - x.all(kRounder);
  const Doubles r = (total - __builtin_convertvector(n.raw, Doubles)) * 0.6931471805599453;
  const Doubles fraction =
      1 + r * (1 + r * (1.0 / 2 +
                        r * (1.0 / 6 + r * (1.0 / 24 + r * (1.0 / 120 +
                                                            r * (1.0 / 720 + r * (1.0 / 5040)))))));
  const auto size = scaled(Floats<N>{__builtin_convertvector(fraction, Raw<float, N>)}, rounded);

  // A negative base needs a whole exponent, and keeps its sign under an odd one.
  const auto whole = y + x.all(kRounder);
  const auto is_whole = abs(y) < x.all(0x1p22F) && whole - x.all(kRounder) == y;
  const Vec<uint32_t, N> sign = {bits_in(x).raw & bits_in(whole).raw << 31};
  return or_else(
      bitcast<float>(bits_in(size) | sign),
      is_positive_and_normal(abs(x)) && abs(n) < x.all(125) && (x.all(0) < x || is_whole),
      [](float base, float power) { return pow(base, power); }, x, y);
}

// ---- float64, by Taylor series

constexpr double kWideRounder = 0x1.8p52;
constexpr double kWideLn2High = 0x1.62e42feep-1;
constexpr double kWideLn2Low = 0x1.a39ef35793c76p-33;

/// 1.5 ULP
template <int N>
TILEC_VECTOR Vec<double, N> exp(Vec<double, N> x) {
  const auto rounded = multiply_add(x, x.all(1.4426950408889634), x.all(kWideRounder));
  const auto n = rounded - x.all(kWideRounder);
  const auto r = multiply_add(n, x.all(-kWideLn2Low), multiply_add(n, x.all(-kWideLn2High), x));
  const auto fraction = polynomial(r, 1.0, 1.0, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720,
                                   1.0 / 5040, 1.0 / 40320, 1.0 / 362880, 1.0 / 3628800,
                                   1.0 / 39916800, 1.0 / 479001600, 1.0 / 6227020800);
  const Vec<uint64_t, N> bits = {bits_in(fraction).raw + (bits_in(rounded).raw << 52)};
  return or_else(
      bitcast<double>(bits), abs(x) < x.all(706), [](double one) { return exp(one); }, x);
}

/// 1.5 ULP
template <int N>
TILEC_VECTOR Vec<double, N> log(Vec<double, N> x) {
  constexpr uint64_t kFromRootOfHalfToOne = 0x3FF0000000000000 - 0x3FE6A09E667F3BCD;
  const auto biased = (bits_in(x).raw + kFromRootOfHalfToOne) >> 52;
  const auto exponent =
      bitcast<double>(Vec<uint64_t, N>{biased + bits_in(x.all(kWideRounder - 1023)).raw}) -
      x.all(kWideRounder);
  const auto f =
      bitcast<double>(Vec<uint64_t, N>{bits_in(x).raw - ((biased - 1023) << 52)}) - x.all(1);
  const auto s = f / (f + x.all(2));  // the logarithm of 1 + f is 2 atanh s, and 2 s is f - s f
  const auto z = s * s;
  const auto series = z * polynomial(z, 2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11, 2.0 / 13,
                                     2.0 / 15, 2.0 / 17, 2.0 / 19, 2.0 / 21);
  const auto rest = f + multiply_add(s, series - f, exponent * x.all(kWideLn2Low));
  return or_else(
      multiply_add(exponent, x.all(kWideLn2High), rest),
      x.all(0x1p-1022) <= x && x < x.all(INFINITY), [](double one) { return log(one); }, x);
}

}  // namespace tilec

#endif
