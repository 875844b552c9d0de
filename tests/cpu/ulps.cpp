// Holds each function of vec_math.hpp to its stated error, against the C library in double
// precision. It tries every n-th float32, where n is its argument; 1 takes some minutes.
#include <stdlib.h>

#include "runtime/cpu/kernel.hpp"

namespace {

using namespace tilec;

constexpr int kCount = kVectorBytes / sizeof(float);

double ulps_between(float found, double exact) {
  const auto rounded = static_cast<float>(exact);
  if (__builtin_isnan(exact)) return __builtin_isnan(found) ? 0 : INFINITY;
  if (bitcast<uint32_t>(found) == bitcast<uint32_t>(rounded)) return 0;
  if (exact == 0 || !__builtin_isfinite(found) || !__builtin_isfinite(rounded)) return INFINITY;
  int exponent = 0;
  tilec::frexp(exact, &exponent);
  return tilec::fabs(found - exact) / tilec::ldexp(1.0, max(exponent - 24, -149));
}

template <class Function>
bool holds(const char* name, double bound, uint64_t step, Function function) {
  double worst = 0;
  float worst_at = 0;
  const auto try_lanes = [&](Floats<kCount> x) {
    const auto found = function(x);
    for (int lane = 0; lane < kCount; ++lane) {
      const double error = ulps_between(found[lane], function(static_cast<double>(x[lane])));
      if (error > worst) worst_at = x[lane];
      worst = max(worst, error);
    }
  };
  for (uint64_t bits = 0; bits >> 32 == 0; bits += kCount * step)
    try_lanes(Floats<kCount>::of(
        [&](int lane) { return bitcast<float>(static_cast<uint32_t>(bits + lane * step)); }));
  constexpr float kEdges[] = {0,   0x1p-149F, 0x1p-126F,       1,        88.72F, 103.9F,
                              128, 149,       0x1.fffffep127F, INFINITY, NAN};
  for (const float edge : kEdges)
    try_lanes(
        Floats<kCount>::of([&](int lane) { return lane < 2 ? (lane == 0 ? edge : -edge) : 0.7F; }));
  printf("%s: %.2f ULP at %a, of %.1f allowed\n", name, worst, worst_at, bound);
  return worst <= bound;
}

}  // namespace

#define HOLDS(name, bound) holds(#name, bound, step, [](auto x) { return tilec::name(x); })

int main(int count, char** arguments) {
  const uint64_t step = count > 1 ? strtoull(arguments[1], nullptr, 10) : 4099;
  const bool results[] = {HOLDS(exp, 1.5), HOLDS(exp2, 1.5), HOLDS(log, 1.5), HOLDS(log2, 2.5),
                          HOLDS(tanh, 2),  HOLDS(erf, 2),    HOLDS(sin, 2),   HOLDS(cos, 2)};
  for (const bool held : results) {
    if (!held) return EXIT_FAILURE;
  }
  return EXIT_SUCCESS;
}
