// Every exact operation on vectors gives, in each lane, what it gives on scalars.
#include <stdlib.h>

#include "runtime/cpu/kernel.hpp"

namespace {

using namespace tilec;

int failures = 0;

uint64_t random_bits() {
  static uint64_t state = 2026;
  state = state * 6364136223846793005 + 1442695040888963407;
  return state >> 29 ^ state << 31;
}

/// Any bits, small numbers, and the values at which operations change their behaviour.
template <class T>
T sample() {
  constexpr double kEdges[] = {
      0.0,    0.5,     0.49999997, 1,        1.5,        2.5,         127,      128,    255,
      256,    32768,   65504,      65520,    0x1p23,     0x1p31,      0x1p32,   0x1p52, 0x1p63,
      0x1p64, 0x1p-24, 0x1p-25,    0x1p-130, 1 + 0x1p-8, 1 + 0x1p-11, INFINITY, NAN};
  const uint64_t choice = random_bits() % 3;
  const double sign = random_bits() % 2 == 0 ? 1 : -1;
  if (choice == 0) return cast<T>(sign * kEdges[random_bits() % (sizeof kEdges / sizeof(double))]);
  if (choice == 1 || std::is_same_v<T, bool>)
    return cast<T>(sign * static_cast<double>(random_bits() % 280) / 4);
  if constexpr (std::is_same_v<T, tfloat32> || std::is_same_v<T, bool>)
    return cast<T>(sample<float>());
  else
    return bitcast<T>(static_cast<BitsOf<T>>(random_bits()));
}

template <class T>
bool same(T a, T b) {
  return bitcast<BitsOf<T>>(a) == bitcast<BitsOf<T>>(b) ||
         (__builtin_isnan(cast<double>(a)) && __builtin_isnan(cast<double>(b)));
}

template <class T, int N, class Function>
void check(const char* name, Function function) {
  for (int trial = 0; trial < 4000 / N; ++trial) {
    T a[N];
    T b[N];
    for (int lane = 0; lane < N; ++lane) {
      a[lane] = trial % 2 == 0 || lane == 0 ? sample<T>() : a[0];  // some paths need every lane
      b[lane] = sample<T>();
    }
    decltype(function(a[0], b[0])) results[N];
    function(Vec<T, N>::load(a), Vec<T, N>::load(b, 1)).store(results);
    for (int lane = 0; lane < N; ++lane) {
      const auto expected = function(a[lane], b[lane]);
      if (same(results[lane], expected)) continue;
      printf("%s of %a, %a gives %a, not %a, in %s\n", name, cast<double>(a[lane]),
             cast<double>(b[lane]), cast<double>(results[lane]), cast<double>(expected),
             __PRETTY_FUNCTION__);
      ++failures;
      return;
    }
  }
}

#define CHECK(expression)  \
  check<T, N>(#expression, \
              []([[maybe_unused]] auto a, [[maybe_unused]] auto b) { return expression; })

template <class T, int N, class... Targets>
void check_casts() {
  (check<T, N>("cast", [](auto a, auto /*b*/) { return cast<Targets>(a); }), ...);
}

#define CHECK_DIVISION(function)                        \
  check<int32_t, N>(#function, [](auto a, auto /*b*/) { \
    if constexpr (kLanes<decltype(a)> == 0)             \
      return tilec::function(a, Divisor);               \
    else                                                \
      return tilec::function<Divisor>(a);               \
  })

template <int N, int32_t Divisor>
void check_division() {
  CHECK_DIVISION(div);
  CHECK_DIVISION(rem);
  CHECK_DIVISION(mod);
  CHECK_DIVISION(floor_div);
}

template <class T, int N>
void check_numbers() {
  CHECK(a < b || a == b);
  CHECK(!(a <= b) && a != b);
  CHECK(tilec::abs(a));
  CHECK(tilec::min(a, b));
  CHECK(tilec::max(a, b));
  if constexpr (kIsReal<T>) {
    CHECK(-a / b + a * b - b);
    CHECK(min_nan(a, b));
    CHECK(max_nan(a, b));
    CHECK(tilec::copysign(a, b));
    CHECK(tilec::fma(a, b, a));
    CHECK(tilec::sqrt(a));
    CHECK(tilec::rsqrt(a));
    CHECK(flush_to_zero(a));
    CHECK(tilec::rint(a));
    CHECK(tilec::floor(a));
    CHECK(tilec::ceil(a));
    CHECK(tilec::trunc(a));
    CHECK(tilec::round(a));
  } else {
    CHECK(add(mul(a, b), sub(neg(a), b)));
    CHECK(cast<T>((a & b) ^ (~a | b)));
    CHECK(shift_left(a, b));
    CHECK(shift_right(a, b));
  }
  if constexpr (std::is_same_v<T, int32_t>) {
    CHECK(tilec::div(a, b));
    CHECK(rem(a, b));
    CHECK(mod(a, b));
    CHECK(floor_div(a, b));
    CHECK(ceil_div(a, b));
    check_division<N, 1>();
    check_division<N, 2>();
    check_division<N, 7>();
    check_division<N, INT32_MAX>();
  }
}

template <class T>
void check_type() {
  constexpr int kNarrow = kVectorBytes / 8;
  constexpr int kFull = sizeof(T) == 8 ? kNarrow : 2 * kNarrow;
  check_casts<T, kFull, bool, int8_t, uint16_t, int32_t, uint32_t, half, bfloat16, tfloat32, float,
              float8_e5m2>();
  check_casts<T, kNarrow, half, int64_t, uint64_t, double>();
  if constexpr (std::is_arithmetic_v<T> && !std::is_same_v<T, bool>) check_numbers<T, kFull>();
  if constexpr (std::is_same_v<T, float>) check_numbers<T, kNarrow>();
}

template <class... Types>
void check_types() {
  (check_type<Types>(), ...);
}

}  // namespace

int main() {
  check_types<bool, int8_t, uint8_t, int16_t, int32_t, uint32_t, int64_t, uint64_t, half, bfloat16,
              tfloat32, float, double, float8_e4m3fn>();
  return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
