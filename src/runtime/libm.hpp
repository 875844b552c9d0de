// C's mathematics for float and double. The host compiler's built-ins stand in for <math.h>, which
// takes longer to compile than most kernels.
#ifndef TILEC_LIBM_HPP
#define TILEC_LIBM_HPP

#include "floats.hpp"

#ifdef __CUDACC__
#define TILEC_CALL_LIBM(name, ...) return ::name(__VA_ARGS__)
#else
#define TILEC_CALL_LIBM(name, ...)           \
  if constexpr (sizeof(T) == sizeof(float))  \
    return __builtin_##name##f(__VA_ARGS__); \
  else                                       \
    return __builtin_##name(__VA_ARGS__)
#ifndef INFINITY
#define INFINITY (__builtin_inff())
#define NAN (__builtin_nanf(""))
#endif
#endif

#define TILEC_FROM_LIBM(name)              \
  template <class T, class... More>        \
  TILEC_INLINE T name(T x, More... more) { \
    TILEC_CALL_LIBM(name, x, more...);     \
  }

namespace tilec {

TILEC_FROM_LIBM(fabs)
TILEC_FROM_LIBM(fmod)
TILEC_FROM_LIBM(frexp)
TILEC_FROM_LIBM(ldexp)
TILEC_FROM_LIBM(nextafter)
TILEC_FROM_LIBM(fma)
TILEC_FROM_LIBM(exp)
TILEC_FROM_LIBM(exp2)
TILEC_FROM_LIBM(log)
TILEC_FROM_LIBM(log2)
TILEC_FROM_LIBM(log10)
TILEC_FROM_LIBM(sqrt)
TILEC_FROM_LIBM(cbrt)
TILEC_FROM_LIBM(sin)
TILEC_FROM_LIBM(cos)
TILEC_FROM_LIBM(tan)
TILEC_FROM_LIBM(asin)
TILEC_FROM_LIBM(acos)
TILEC_FROM_LIBM(atan)
TILEC_FROM_LIBM(atan2)
TILEC_FROM_LIBM(sinh)
TILEC_FROM_LIBM(cosh)
TILEC_FROM_LIBM(tanh)
TILEC_FROM_LIBM(erf)
TILEC_FROM_LIBM(erfc)
TILEC_FROM_LIBM(floor)
TILEC_FROM_LIBM(ceil)
TILEC_FROM_LIBM(trunc)
TILEC_FROM_LIBM(round)
TILEC_FROM_LIBM(rint)
TILEC_FROM_LIBM(copysign)

/// An exponent that a model gives at run time is most often 1 or 2.
template <class T>
TILEC_INLINE T pow(T x, T exponent) {
#ifndef __CUDA_ARCH__
  if (exponent == 2) return x * x;
  if (exponent == 1) return x;
#endif
  TILEC_CALL_LIBM(pow, x, exponent);
}

}  // namespace tilec

#undef TILEC_FROM_LIBM
#undef TILEC_CALL_LIBM

#endif
