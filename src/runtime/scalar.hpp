// The operations of kernels on single numbers, where C++ lacks them or leaves them undefined.
#ifndef TILEC_SCALAR_HPP
#define TILEC_SCALAR_HPP

#include <type_traits>

#include "floats.hpp"
#include "libm.hpp"

namespace tilec {

/// The unsigned type in which arithmetic on T wraps.
template <class T>
using Wrapping = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
template <class T>
using BitsOf = std::conditional_t<sizeof(T) == 1, uint8_t,
                                  std::conditional_t<sizeof(T) == 2, uint16_t, Wrapping<T>>>;
template <class T>
constexpr bool kIsReal = std::is_floating_point_v<T>;

// ---- Integers wrap, and give zero when divided by zero.

template <class T>
TILEC_INLINE T add(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b));
}
template <class T>
TILEC_INLINE T sub(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) - static_cast<Wrapping<T>>(b));
}
template <class T>
TILEC_INLINE T mul(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b));
}
template <class T>
TILEC_INLINE T neg(T a) {
  return sub(T{0}, a);
}

template <class T>
TILEC_INLINE bool is_negative(T a) {
  if constexpr (std::is_signed_v<T>)
    return a < 0;
  else
    return false;
}

/// Whether an integer is -1, 0 or 1, by which dividing is multiplying. One test thus keeps out the
/// divisors that trap, and makes the usual `i % array.shape[0]` of a broadcast array quick.
template <class T>
TILEC_INLINE bool is_unit_or_zero(T b) {
  return std::is_signed_v<T> ? static_cast<Wrapping<T>>(b) + 1 <= 2 : b <= 1;
}

template <class T>
TILEC_INLINE T div(T a, T b) {
  return is_unit_or_zero(b) ? mul(a, b) : static_cast<T>(a / b);
}

template <class T>
TILEC_INLINE T rem(T a, T b) {
  if constexpr (kIsReal<T>)
    return tilec::fmod(a, b);
  else
    return is_unit_or_zero(b) ? T{0} : static_cast<T>(a % b);
}

template <class T>
TILEC_INLINE T mod(T a, T b) {
  const T r = rem(a, b);
  if constexpr (kIsReal<T>) {
    if (r == 0) return tilec::copysign(r, b);
  }
  return r != 0 && is_negative(r) != is_negative(b) ? static_cast<T>(r + b) : r;
}

template <class T>
TILEC_INLINE T floor_div(T a, T b) {
  return static_cast<T>(div(a, b) - (rem(a, b) != 0 && is_negative(a) != is_negative(b) ? 1 : 0));
}

template <class T>
TILEC_INLINE T ceil_div(T a, T b) {
  return static_cast<T>(div(a, b) + (rem(a, b) != 0 && is_negative(a) == is_negative(b) ? 1 : 0));
}

template <class T>
TILEC_INLINE T shift_left(T a, T count) {
  return static_cast<uint64_t>(count) < 8 * sizeof(T)
             ? static_cast<T>(static_cast<Wrapping<T>>(a) << count)
             : T{0};
}

template <class T>
TILEC_INLINE T shift_right(T a, T count) {
  return static_cast<T>(static_cast<uint64_t>(count) < 8 * sizeof(T) ? a >> count
                                                                     : (is_negative(a) ? -1 : 0));
}

/// Whether a loop over Python's range(..., stop, step) goes on at `index`.
TILEC_INLINE bool in_range(int64_t index, int64_t stop, int64_t step) {
  return step > 0 ? index < stop : step < 0 && index > stop;
}

// ---- Integers and floats alike

template <class T>
TILEC_INLINE T abs(T a) {
  if constexpr (kIsReal<T>)
    return tilec::fabs(a);
  else
    return is_negative(a) ? neg(a) : a;
}

template <class T>
TILEC_INLINE T min(T a, T b) {
#ifdef __CUDA_ARCH__
  if constexpr (kIsReal<T>) return ::fmin(a, b);
#endif
  return a < b || b != b ? a : b;
}

template <class T>
TILEC_INLINE T max(T a, T b) {
#ifdef __CUDA_ARCH__
  if constexpr (kIsReal<T>) return ::fmax(a, b);
#endif
  return a > b || b != b ? a : b;
}

template <class T>
TILEC_INLINE T min_nan(T a, T b) {
  return a < b || a != a ? a : b;
}
template <class T>
TILEC_INLINE T max_nan(T a, T b) {
  return a > b || a != a ? a : b;
}

// ---- Floats

template <class T>
TILEC_INLINE T rsqrt(T x) {
#ifdef __CUDA_ARCH__
  return ::rsqrt(x);
#else
  return 1 / tilec::sqrt(x);
#endif
}

/// As on a GPU, only float32 is flushed.
template <class T>
TILEC_INLINE T flush_to_zero(T x) {
  if constexpr (std::is_same_v<T, float>)
    return tilec::fabs(x) < 0x1p-126F ? tilec::copysign(0.0F, x) : x;
  else
    return x;
}

// ---- Directed rounding

/// Moves a result that was rounded to nearest, given the sign of what the rounding left out.
template <Rounding Mode, class T>
TILEC_INLINE T redirect(T nearest, double left_out) {
  const bool down =
      left_out < 0 && (Mode == Rounding::Down || (Mode == Rounding::Zero && nearest > 0));
  const bool up = left_out > 0 && (Mode == Rounding::Up || (Mode == Rounding::Zero && nearest < 0));
  return down || up ? tilec::nextafter(nearest, static_cast<T>(up ? INFINITY : -INFINITY))
                    : nearest;
}

template <Rounding Mode, class T>
TILEC_INLINE T add(T a, T b) {
  const T sum = a + b;
  if (Mode == Rounding::Down && sum == 0) return -(-a - b);
  const bool a_larger = tilec::fabs(a) >= tilec::fabs(b);
  return redirect<Mode>(sum, (a_larger ? b : a) - (sum - (a_larger ? a : b)));
}
template <Rounding Mode, class T>
TILEC_INLINE T sub(T a, T b) {
  return add<Mode>(a, -b);
}

/// The sign of a b - c. The operands are scaled first, so that the difference cannot underflow.
TILEC_INLINE double residual(double a, double b, double c) {
  int a_exponent = 0;
  int b_exponent = 0;
  a = tilec::frexp(a, &a_exponent);
  b = tilec::frexp(b, &b_exponent);
  return tilec::fma(a, b, -tilec::ldexp(c, -a_exponent - b_exponent));
}

template <Rounding Mode, class T>
TILEC_INLINE T mul(T a, T b) {
  return redirect<Mode>(a * b, residual(a, b, a * b));
}
template <Rounding Mode, class T>
TILEC_INLINE T div(T a, T b) {
  return redirect<Mode>(a / b, residual(a / b, b, a) * (b < 0 ? 1 : -1));
}
template <Rounding Mode, class T>
TILEC_INLINE T sqrt(T a) {
  return redirect<Mode>(tilec::sqrt(a), -residual(tilec::sqrt(a), tilec::sqrt(a), a));
}

// ---- Conversions

/// The integer as a double whose last bit says whether any were lost: it can be rounded again.
template <class T>
TILEC_INLINE double rounded_to_odd(T x) {
  const uint64_t magnitude =
      is_negative(x) ? 0 - static_cast<uint64_t>(x) : static_cast<uint64_t>(x);
  const uint64_t kept = magnitude >> 53 == 0
                            ? magnitude
                            : (magnitude | ((magnitude & 0x7FF) + 0x7FF)) & ~uint64_t{0x7FF};
  return is_negative(x) ? -static_cast<double>(kept) : static_cast<double>(kept);
}

/// Integers wrap. A float becomes an integer by truncating and saturating, and NaN becomes zero.
template <class To, Rounding Mode = Rounding::Nearest, class From>
TILEC_INLINE To cast(From x) {
  if constexpr (std::is_same_v<To, From>) {
    return x;
  } else if constexpr (std::is_class_v<From>) {
    return cast<To, Mode>(to_float(x));
  } else if constexpr (std::is_class_v<To>) {
    To to;
    if constexpr (kIsReal<From>)
      encode(x, Mode, to);
    else
      encode(rounded_to_odd(x), Mode, to);
    return to;
  } else if constexpr (kIsReal<From> && !kIsReal<To> && !std::is_same_v<To, bool>) {
    constexpr To kMost =
        static_cast<To>(~uint64_t{0} >> (64 - 8 * sizeof(To) + (std::is_signed_v<To> ? 1 : 0)));
    constexpr To kLeast = static_cast<To>(~kMost);
    if (x >= static_cast<From>(kMost)) return kMost;
    return x > static_cast<From>(kLeast) ? static_cast<To>(x) : (x == x ? kLeast : To{0});
  } else if constexpr (kIsReal<From> && kIsReal<To> && Mode != Rounding::Nearest) {
    return redirect<Mode>(static_cast<To>(x), x - static_cast<From>(static_cast<To>(x)));
  } else {
    return static_cast<To>(x);
  }
}

}  // namespace tilec

#endif
