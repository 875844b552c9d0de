// Holds each function of vec_math.hpp to its stated error, against the C library in a wider type.
// It tries every n-th float32, where n is its argument, and as many float64.
#include <stdlib.h>

#include <initializer_list>

#include "runtime/cpu/kernel.hpp"

namespace {

using namespace tilec;

template <class T, class Wider>
double ulps_between(T found, Wider exact) {
  const auto rounded = static_cast<T>(exact);
  if (__builtin_isnan(rounded)) return __builtin_isnan(found) ? 0 : INFINITY;
  if (bitcast<BitsOf<T>>(found) == bitcast<BitsOf<T>>(rounded)) return 0;
  if (exact == 0 || !__builtin_isfinite(found) || !__builtin_isfinite(rounded)) return INFINITY;
  int exponent = 0;
  tilec::frexp(static_cast<double>(exact), &exponent);
  const int last_place = sizeof(T) == 4 ? max(exponent - 24, -149) : max(exponent - 53, -1074);
  return tilec::fabs(static_cast<double>((found - exact) / tilec::ldexp(1.0, last_place)));
}

/// Every kind of number for float32. For float64, as many, with more bits and a wider range.
template <class T>
T argument(uint32_t bits) {
  if constexpr (sizeof(T) == 4)
    return __builtin_isnan(bitcast<T>(bits)) ? NAN : bitcast<T>(bits);  // widening would quieten it
  else if (bits % 2 == 0)
    return bitcast<T>(bits * uint64_t{0x100000001});
  else
    return bitcast<float>(bits) * 1.0000000314159265;
}

template <class T, class Function, class Reference>
bool holds(const char* name, double bound, uint64_t step, Function function, Reference reference) {
  constexpr int kCount = kVectorBytes / sizeof(T);
  using Lanes = Vec<T, kCount>;
  double worst = 0;
  double worst_at = 0;
  const auto try_lanes = [&](Lanes x) {
    const Lanes found = function(x);
    for (int lane = 0; lane < kCount; ++lane) {
      const double error = ulps_between(found[lane], reference(x[lane]));
      if (error > worst) worst_at = x[lane];
      worst = max(worst, error);
    }
  };
  for (uint64_t bits = 0; bits >> 32 == 0; bits += kCount * step)
    try_lanes(Lanes::of([&](int lane) { return argument<T>(bits + lane * step); }));
  for (const T edge : {0.0F, 0x1p-149F, 0x1p-126F, 1.0F, 88.72F, 103.9F, 128.0F, 149.0F, 709.7F,
                       745.0F, 0x1.fffffep127F, INFINITY, NAN})
    try_lanes(
        Lanes::of([&](int lane) { return lane == 0 ? edge : (lane == 1 ? -edge : T{0.75}); }));
  printf("%s: %.2f ULP at %a, of %.1f allowed\n", name, worst, worst_at, bound);
  return worst <= bound;
}

bool powers_hold(uint64_t step) {
  bool held = true;
  for (const float other :
       {0.0F, 1.0F, -1.0F, 3.0F, -2.0F, 0.37F, 1.0001F, 1.41F, 301.0F, INFINITY, NAN}) {
    held = holds<float>(
               "pow(x, c)", 1, step, [=](auto x) { return tilec::pow(x, x.all(other)); },
               [=](double x) { return __builtin_pow(x, other); }) &&
           held;
    held = holds<float>(
               "pow(c, x)", 1, step, [=](auto x) { return tilec::pow(x.all(other), x); },
               [=](double x) { return __builtin_pow(other, x); }) &&
           held;
  }
  return held;
}

}  // namespace

#define HOLDS(T, name, bound, reference, step)                             \
  holds<T>(                                                                \
      #name " of " #T, bound, step, [](auto x) { return tilec::name(x); }, \
      [](T x) { return reference(x); })
#define FLOAT_HOLDS(name, bound) HOLDS(float, name, bound, __builtin_##name, step)
#define DOUBLE_HOLDS(name, bound) HOLDS(double, name, bound, __builtin_##name##l, 10 * step + 1)

int main(int count, char** arguments) {
  const uint64_t step = count > 1 ? strtoull(arguments[1], nullptr, 10) : 10007;
  for (const bool held : {FLOAT_HOLDS(exp, 1.5), FLOAT_HOLDS(exp2, 1.5), FLOAT_HOLDS(log, 1.5),
                          FLOAT_HOLDS(log2, 2.5), FLOAT_HOLDS(tanh, 2), FLOAT_HOLDS(erf, 2),
                          FLOAT_HOLDS(sin, 2), FLOAT_HOLDS(cos, 2), DOUBLE_HOLDS(exp, 1.5),
                          DOUBLE_HOLDS(log, 1.5), powers_hold(10 * step + 1)}) {
    if (!held) return EXIT_FAILURE;
  }
  return EXIT_SUCCESS;
}
