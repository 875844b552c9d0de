// The exact operations of scalar.hpp, on vectors. Each gives the same value in every lane as there.
#ifndef TILEC_CPU_VEC_ARITHMETIC_HPP
#define TILEC_CPU_VEC_ARITHMETIC_HPP

#include "vec.hpp"

// Instructions are named in assembly: <immintrin.h> takes longer to compile than most kernels.

namespace tilec {

template <class To, class From, int N>
TILEC_VECTOR Vec<To, N> bitcast(Vec<From, N> x) {
  return {reinterpret_cast<Raw<To, N>>(x.raw)};
}

/// The same bits as unsigned integers, whose arithmetic wraps.
template <class T, int N>
TILEC_VECTOR auto bits_in(Vec<T, N> x) {
  return bitcast<BitsOf<T>>(x);
}

template <class T>
constexpr BitsOf<T> kSignBit = BitsOf<T>{1} << (8 * sizeof(T) - 1);

template <class T, int N>
TILEC_VECTOR Vec<T, N> add(Vec<T, N> a, Vec<T, N> b) {
  return bitcast<T>(bits_in(a) + bits_in(b));
}
template <class T, int N>
TILEC_VECTOR Vec<T, N> sub(Vec<T, N> a, Vec<T, N> b) {
  return bitcast<T>(bits_in(a) - bits_in(b));
}
template <class T, int N>
TILEC_VECTOR Vec<T, N> mul(Vec<T, N> a, Vec<T, N> b) {
  return bitcast<T>(bits_in(a) * bits_in(b));
}
template <class T, int N>
TILEC_VECTOR Vec<T, N> neg(Vec<T, N> a) {
  return bitcast<T>(-bits_in(a));
}

// ---- Division of int32. A quotient of doubles is near enough to be truncated.

template <int N>
using Ints = Vec<int32_t, N>;

template <int N>
TILEC_VECTOR Ints<N> div(Ints<N> a, Ints<N> b) {
  using Doubles = Raw<double, N>;
  const auto is_special = b == a.all(0) || b == a.all(-1);
  const auto divisor = select(is_special, a.all(1), b);
  const Doubles quotient =
      __builtin_convertvector(a.raw, Doubles) / __builtin_convertvector(divisor.raw, Doubles);
  return select(is_special, neg(a) & b,
                Ints<N>{__builtin_convertvector(quotient, Raw<int32_t, N>)});
}

template <int N>
TILEC_VECTOR Ints<N> rem(Ints<N> a, Ints<N> b) {
  return select(b == a.all(0), b, sub(a, mul(div(a, b), b)));
}

template <int N>
TILEC_VECTOR Ints<N> mod(Ints<N> a, Ints<N> b) {
  const auto r = rem(a, b);
  return select(r != a.all(0) && (r ^ b) < a.all(0), add(r, b), r);
}

template <int N>
TILEC_VECTOR Ints<N> floor_div(Ints<N> a, Ints<N> b) {
  return add(div(a, b), bitcast<int32_t>(rem(a, b) != a.all(0) && (a ^ b) < a.all(0)));
}

template <int N>
TILEC_VECTOR Ints<N> ceil_div(Ints<N> a, Ints<N> b) {
  return sub(div(a, b), bitcast<int32_t>(rem(a, b) != a.all(0) && a.all(0) <= (a ^ b)));
}

// The compiler multiplies in place of dividing by a positive constant.

template <int32_t Divisor, int N>
TILEC_VECTOR Ints<N> floor_div(Ints<N> a) {
  const auto sign = bits_in(Ints<N>{a.raw >> 31}).raw;
  return {reinterpret_cast<Raw<int32_t, N>>((bits_in(a).raw ^ sign) / uint32_t{Divisor} ^ sign)};
}
template <int32_t Divisor, int N>
TILEC_VECTOR Ints<N> mod(Ints<N> a) {
  return sub(a, mul(floor_div<Divisor>(a), a.all(Divisor)));
}
template <int32_t Divisor, int N>
TILEC_VECTOR Ints<N> div(Ints<N> a) {
  return {a.raw / Divisor};
}
template <int32_t Divisor, int N>
TILEC_VECTOR Ints<N> rem(Ints<N> a) {
  return {a.raw % Divisor};
}

// ---- Bits and signs

template <class T, int N>
TILEC_VECTOR Vec<T, N> shift_left(Vec<T, N> a, Vec<T, N> count) {
  constexpr BitsOf<T> kMost = 8 * sizeof(T) - 1;
  const auto by = bits_in(count).raw;
  return {
      reinterpret_cast<Raw<T, N>>(by <= kMost ? bits_in(a).raw << (by & kMost) : decltype(by){})};
}

template <class T, int N>
TILEC_VECTOR Vec<T, N> shift_right(Vec<T, N> a, Vec<T, N> count) {
  constexpr T kMost = 8 * sizeof(T) - 1;
  const auto emptied = std::is_signed_v<T> ? a.raw >> kMost : Raw<T, N>{};
  return {(count.raw & kMost) == count.raw ? a.raw >> (count.raw & kMost) : emptied};
}

template <class T, int N>
TILEC_VECTOR Vec<T, N> abs(Vec<T, N> a) {
  if constexpr (kIsReal<T>)
    return {reinterpret_cast<Raw<T, N>>(bits_in(a).raw & ~kSignBit<T>)};
  else
    return select(a < Vec<T, N>{}, neg(a), a);
}

template <class T, int N>
TILEC_VECTOR Vec<T, N> copysign(Vec<T, N> a, Vec<T, N> sign) {
  return {reinterpret_cast<Raw<T, N>>(bits_in(abs(a)).raw | (bits_in(sign).raw & kSignBit<T>))};
}

/// `b` if either is NaN.
template <class T, int N>
TILEC_VECTOR Vec<T, N> lesser(Vec<T, N> a, Vec<T, N> b) {
#ifdef __AVX2__
  if constexpr (std::is_same_v<T, float> && N >= 4) {
    Raw<T, N> least;
    asm("vminps %2, %1, %0" : "=v"(least) : "v"(a.raw), "v"(b.raw));
    return {least};
  }
#endif
  return {a.raw < b.raw ? a.raw : b.raw};
}

template <class T, int N>
TILEC_VECTOR Vec<T, N> greater(Vec<T, N> a, Vec<T, N> b) {
#ifdef __AVX2__
  if constexpr (std::is_same_v<T, float> && N >= 4) {
    Raw<T, N> most;
    asm("vmaxps %2, %1, %0" : "=v"(most) : "v"(a.raw), "v"(b.raw));
    return {most};
  }
#endif
  return {a.raw > b.raw ? a.raw : b.raw};
}

// NOLINTBEGIN(misc-redundant-expression): only NaN differs from itself
template <class T, int N>
TILEC_VECTOR Vec<T, N> min(Vec<T, N> a, Vec<T, N> b) {
  return {b.raw != b.raw ? a.raw : lesser(a, b).raw};
}
template <class T, int N>
TILEC_VECTOR Vec<T, N> max(Vec<T, N> a, Vec<T, N> b) {
  return {b.raw != b.raw ? a.raw : greater(a, b).raw};
}
template <class T, int N>
TILEC_VECTOR Vec<T, N> min_nan(Vec<T, N> a, Vec<T, N> b) {
  return {a.raw != a.raw ? a.raw : lesser(a, b).raw};
}
template <class T, int N>
TILEC_VECTOR Vec<T, N> max_nan(Vec<T, N> a, Vec<T, N> b) {
  return {a.raw != a.raw ? a.raw : greater(a, b).raw};
}
// NOLINTEND(misc-redundant-expression)

/// Whether the processor has a fused multiply-add for vectors of this kind.
template <class T, int N>
constexpr bool kFuses =
#if defined(__FMA__) || defined(__aarch64__)
    kIsReal<T> && sizeof(T) * N >= 16;
#else
    false;
#endif

/// a b + c, fused where that is no slower.
template <class T, int N>
TILEC_VECTOR Vec<T, N> multiply_add(Vec<T, N> a, Vec<T, N> b, Vec<T, N> c) {
  if constexpr (kFuses<T, N>) {
    Raw<T, N> sum = c.raw;
#ifdef __aarch64__
    if constexpr (sizeof(T) == 4)
      asm("fmla %0.4s, %1.4s, %2.4s" : "+w"(sum) : "w"(a.raw), "w"(b.raw));
    if constexpr (sizeof(T) == 8)
      asm("fmla %0.2d, %1.2d, %2.2d" : "+w"(sum) : "w"(a.raw), "w"(b.raw));
#else
    if constexpr (sizeof(T) == 4)
      asm("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a.raw), "v"(b.raw));
    if constexpr (sizeof(T) == 8)
      asm("vfmadd231pd %2, %1, %0" : "+v"(sum) : "v"(a.raw), "v"(b.raw));
#endif
    return {sum};
  } else {
    return a * b + c;
  }
}

template <class T, int N>
TILEC_VECTOR Vec<T, N> fma(Vec<T, N> a, Vec<T, N> b, Vec<T, N> c) {
  if constexpr (kFuses<T, N>)
    return multiply_add(a, b, c);
  else
    return by_lane([](T x, T y, T z) { return tilec::fma(x, y, z); }, a, b, c);
}

template <class T, int N>
TILEC_VECTOR Vec<T, N> sqrt(Vec<T, N> x) {
  if constexpr (sizeof x >= 16) {
    [[maybe_unused]] Raw<T, N> root = x.raw;
#if defined(__AVX__)
    if constexpr (sizeof(T) == 4) asm("vsqrtps %0, %0" : "+v"(root));
    if constexpr (sizeof(T) == 8) asm("vsqrtpd %0, %0" : "+v"(root));
    return {root};
#elif defined(__x86_64__)
    if constexpr (sizeof(T) == 4) asm("sqrtps %0, %0" : "+x"(root));
    if constexpr (sizeof(T) == 8) asm("sqrtpd %0, %0" : "+x"(root));
    return {root};
#elif defined(__aarch64__)
    if constexpr (sizeof(T) == 4) asm("fsqrt %0.4s, %0.4s" : "+w"(root));
    if constexpr (sizeof(T) == 8) asm("fsqrt %0.2d, %0.2d" : "+w"(root));
    return {root};
#endif
  }
  return Vec<T, N>::of([=](int lane) { return tilec::sqrt(x[lane]); });
}

template <class T, int N>
TILEC_VECTOR Vec<T, N> rsqrt(Vec<T, N> x) {
  return Vec<T, N>::all(1) / sqrt(x);
}

template <class T, int N>
TILEC_VECTOR Vec<T, N> flush_to_zero(Vec<T, N> x) {
  if constexpr (std::is_same_v<T, float>) {
    const auto bits = bits_in(x).raw;
    return {reinterpret_cast<Raw<T, N>>((bits & 0x7F800000U) == 0 ? bits & kSignBit<T> : bits)};
  } else {
    return x;
  }
}

// ---- Whole numbers

template <class T, int N>
TILEC_VECTOR Vec<T, N> rint(Vec<T, N> x) {
  const auto whole =
      Vec<T, N>::all(sizeof(T) == 4 ? 0x1p23 : 0x1p52);  // no fraction fits beside it
  return select(abs(x) < whole, copysign(abs(x) + whole - whole, x), x);
}

template <class T, int N>
TILEC_VECTOR Vec<T, N> floor(Vec<T, N> x) {
  const auto nearest = rint(x);
  return select(x < nearest, nearest - Vec<T, N>::all(1), nearest);
}

template <class T, int N>
TILEC_VECTOR Vec<T, N> ceil(Vec<T, N> x) {
  return -floor(-x);
}
template <class T, int N>
TILEC_VECTOR Vec<T, N> trunc(Vec<T, N> x) {
  return copysign(floor(abs(x)), x);
}

template <class T, int N>
TILEC_VECTOR Vec<T, N> round(Vec<T, N> x) {
  const auto below = floor(abs(x));
  return copysign(select(Vec<T, N>::all(0.5) <= abs(x) - below, below + Vec<T, N>::all(1), below),
                  x);
}

// ---- Conversions

template <class To, class From, int N>
TILEC_VECTOR Vec<To, N> converted(Vec<From, N> x) {
#if defined(__AVX2__) && !defined(__clang__)
  // g++ widens a vector in halves, or bytes one at a time, where one instruction would do.
  constexpr int kFrom = sizeof x / N;
  constexpr int kTo = sizeof(Raw<To, N>) / N;
  if constexpr (!std::is_same_v<From, bool> && kFrom < kTo && kTo <= 4 && kTo * N >= 16 &&
                kTo * N <= kVectorBytes) {
    if constexpr (kIsReal<To>) {
      return converted<To>(converted<int32_t>(x));
    } else if (!__builtin_constant_p(x.raw[N - 1])) {
      Raw<To, N> wide;
#define TILEC_WIDEN(sizes)                                     \
  if constexpr (std::is_signed_v<From>)                        \
    asm("vpmovsx" sizes " %1, %0" : "=v"(wide) : "vm"(x.raw)); \
  else                                                         \
    asm("vpmovzx" sizes " %1, %0" : "=v"(wide) : "vm"(x.raw));
      if constexpr (kFrom == 2) {
        TILEC_WIDEN("wd")
      } else if constexpr (kTo == 2) {
        TILEC_WIDEN("bw")
      } else {
        TILEC_WIDEN("bd")
      }
#undef TILEC_WIDEN
      return {wide};
    }
  }
#endif
  return {__builtin_convertvector(x.raw, Raw<To, N>)};
}

template <class To, class From, int N>
TILEC_VECTOR Vec<To, N> cast_by_lane(Vec<From, N> x) {
  return by_lane([](From one) { return cast<To>(one); }, x);
}

template <class From, int N>
TILEC_VECTOR Vec<float, N> to_float(Vec<From, N> x) {
  if constexpr (std::is_same_v<From, half> && N >= 4) {
    [[maybe_unused]] Raw<float, N> wide;
#if defined(__F16C__)
    Raw<half, (N < 8 ? 8 : N)> whole{};  // a register has at least 16 bytes
    __builtin_memcpy(&whole, &x, sizeof x);
    asm("vcvtph2ps %1, %0" : "=v"(wide) : "v"(whole));
    return {wide};
#elif defined(__aarch64__)
    asm("fcvtl %0.4s, %1.4h" : "=w"(wide) : "w"(x.raw));
    return {wide};
#endif
  }
  if constexpr (std::is_same_v<From, bfloat16> || std::is_same_v<From, tfloat32>)
    return {reinterpret_cast<Raw<float, N>>(converted<uint32_t>(x).raw << (32 - 8 * sizeof(From)))};
  else
    return cast_by_lane<float>(x);
}

template <class To, int N>
TILEC_VECTOR Vec<To, N> from_float(Vec<float, N> x) {
  if constexpr (std::is_same_v<To, half> && N >= 4) {
    [[maybe_unused]] Raw<half, N> narrow;
#if defined(__F16C__)
    Raw<half, (N < 8 ? 8 : N)> whole;
    asm("vcvtps2ph $0, %1, %0" : "=v"(whole) : "v"(x.raw));
    __builtin_memcpy(&narrow, &whole, sizeof narrow);
    return {narrow};
#elif defined(__aarch64__)
    asm("fcvtn %0.4h, %1.4s" : "=w"(narrow) : "w"(x.raw));
    return {narrow};
#endif
  }
  if constexpr (std::is_same_v<To, bfloat16> || std::is_same_v<To, tfloat32>) {
    constexpr int kDropped = sizeof(To) == 2 ? 16 : 13;
    const auto bits = bits_in(x).raw;
    const Vec<uint32_t, N> rounded = {bits + (bits >> kDropped & 1) + ((1U << (kDropped - 1)) - 1)};
    const auto kept = select(x == x, rounded, rounded.all(0x7FFFFFFF)).raw >> kDropped;
    return converted<To>(Vec<uint32_t, N>{kept << (sizeof(To) == 2 ? 0 : kDropped)});
  } else {
    return cast_by_lane<To>(x);
  }
}

template <class To, class From, int N>
TILEC_VECTOR Vec<To, N> cast(Vec<From, N> x) {
  if constexpr (std::is_same_v<To, From>) {
    return x;
  } else if constexpr (std::is_class_v<From>) {
    return cast<To>(to_float(x));
  } else if constexpr (std::is_class_v<To>) {
    if constexpr (std::is_same_v<From, float> || sizeof(From) <= 2)
      return from_float<To>(cast<float>(x));
    else
      return cast_by_lane<To>(x);  // through float, it would be rounded twice
  } else if constexpr (std::is_same_v<To, bool>) {
    return x != Vec<From, N>{};
  } else if constexpr (std::is_same_v<From, bool>) {
    return converted<To>(-x);
  } else if constexpr (kIsReal<From> && !kIsReal<To>) {
    constexpr From kLimit = sizeof(To) < 4 ? kSignBit<To> : 0x1p31;
    const auto tested = std::is_signed_v<To> ? abs(x) : x;
    if (!TILEC_LIKELY(all_of(x.all(0) <= tested && tested < x.all(kLimit))))
      return cast_by_lane<To>(x);
    return converted<To>(converted<int32_t>(x));
  } else {
    return converted<To>(x);
  }
}

}  // namespace tilec

#endif
