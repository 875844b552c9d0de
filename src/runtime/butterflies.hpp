// The short Fourier transforms of which both targets make their long ones.
#ifndef TILEC_BUTTERFLIES_HPP
#define TILEC_BUTTERFLIES_HPP

#include "scalar.hpp"

namespace tilec::fft {

/// V is a float or a SIMD vector of floats.
template <class V>
struct Complex {
  V re;
  V im;
};

template <class V>
TILEC_INLINE Complex<V> operator+(Complex<V> a, Complex<V> b) {
  return {a.re + b.re, a.im + b.im};
}
template <class V>
TILEC_INLINE Complex<V> operator-(Complex<V> a, Complex<V> b) {
  return {a.re - b.re, a.im - b.im};
}
template <class V, class W>
TILEC_INLINE Complex<V> operator*(Complex<V> a, Complex<W> b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

/// exp(-2 pi i k / n), by the series of the angle to the nearest axis.
TILEC_INLINE constexpr Complex<double> root_of_unity(int64_t k, int64_t n) {
  const int64_t quarters = (8 * k + n) / (2 * n);
  const double angle =
      1.5707963267948966 * static_cast<double>(4 * k - quarters * n) / static_cast<double>(n);
  double cosine = 1;
  double sine = 1;
  for (int term = 18; term > 0; term -= 2) {
    cosine = 1 - cosine * angle * angle / (term * (term - 1));
    sine = 1 - sine * angle * angle / (term * (term + 1));
  }
  sine *= angle;
  const double sign = quarters % 4 < 2 ? 1 : -1;
  if (quarters % 2 == 0) return {sign * cosine, -sign * sine};
  return {-sign * sine, -sign * cosine};
}

/// A larger prime has no butterfly, and its pass is a plain sum.
constexpr int kLargestButterfly = 16;

/// The radix of the next pass, when the length has these factors left. Powers of two come first, in
/// the fewest passes of at most `most_bits`.
TILEC_INLINE constexpr int next_radix(int rest, int most_bits) {
  int bits = 0;
  while ((rest >> bits) % 2 == 0) ++bits;
  const int passes = (bits + most_bits - 1) / most_bits;
  if (passes > 0) return 1 << (bits + passes - 1) / passes;
  for (int prime = 3; prime * prime <= rest; prime += 2) {
    if (rest % prime == 0) return prime;
  }
  return rest;
}

template <int Value>
struct Number {
  static constexpr int kValue = Value;
};

/// Calls `body` with each Number from `First` up to `End`.
template <int First, int End, class Body>
TILEC_INLINE void unroll(Body body) {
  if constexpr (First < End) {
    body(Number<First>());
    unroll<First + 1, End>(body);
  }
}

/// `x` times root_of_unity(K, N), for less than half a turn.
template <class T, int K, int N, class V>
TILEC_INLINE Complex<V> turned(Complex<V> x) {
  [[maybe_unused]] constexpr auto kRe = static_cast<T>(root_of_unity(K, N).re);
  [[maybe_unused]] constexpr auto kIm = static_cast<T>(root_of_unity(K, N).im);
  if constexpr (K == 0)
    return x;
  else if constexpr (4 * K == N)
    return {x.im, -x.re};
  else if constexpr (8 * K == N)
    return {(x.re + x.im) * kRe, (x.im - x.re) * kRe};
  else if constexpr (8 * K == 3 * N)
    return {(x.re - x.im) * kRe, (x.im + x.re) * kRe};
  else
    return x * Complex<T>{kRe, kIm};
}

/// The transform of an odd length. Outputs q and N - q share their products.
template <class T, class V, int N>
TILEC_INLINE void odd_butterfly(Complex<V> (&x)[N]) {
  const Complex<V> first = x[0];
  Complex<V> sums[N / 2 + 1];
  Complex<V> gaps[N / 2 + 1];
  unroll<1, N / 2 + 1>([&](auto number) {
    constexpr int kJ = decltype(number)::kValue;
    sums[kJ] = x[kJ] + x[N - kJ];
    gaps[kJ] = x[kJ] - x[N - kJ];
    x[0] = x[0] + sums[kJ];
  });
  unroll<1, N / 2 + 1>([&](auto output) {
    constexpr int kQ = decltype(output)::kValue;
    Complex<V> shared = first;
    Complex<V> opposed = {};
    unroll<1, N / 2 + 1>([&](auto input) {
      constexpr int kJ = decltype(input)::kValue;
      constexpr auto kRe = static_cast<T>(root_of_unity(kJ * kQ % N, N).re);
      constexpr auto kIm = static_cast<T>(root_of_unity(kJ * kQ % N, N).im);
      shared = {shared.re + sums[kJ].re * kRe, shared.im + sums[kJ].im * kRe};
      opposed = {opposed.re - gaps[kJ].im * kIm, opposed.im + gaps[kJ].re * kIm};
    });
    x[kQ] = shared + opposed;
    x[N - kQ] = shared - opposed;
  });
}

/// Transforms `x` in place. T is the float that V is, or holds.
template <class T, class V, int N>
TILEC_INLINE void butterfly(Complex<V> (&x)[N]) {
  if constexpr (N % 2 == 0) {
    Complex<V> even[N / 2];
    Complex<V> odd[N / 2];
    unroll<0, N / 2>([&](auto number) {
      constexpr int kK = decltype(number)::kValue;
      even[kK] = x[2 * kK];
      odd[kK] = x[2 * kK + 1];
    });
    butterfly<T>(even);
    butterfly<T>(odd);
    unroll<0, N / 2>([&](auto number) {
      constexpr int kK = decltype(number)::kValue;
      const Complex<V> other = turned<T, kK, N>(odd[kK]);
      x[kK] = even[kK] + other;
      x[kK + N / 2] = even[kK] - other;
    });
  } else if constexpr (N > 1) {
    odd_butterfly<T>(x);
  }
}

}  // namespace tilec::fft

#endif
