#include "isa.hpp"

#include <stdlib.h>
#include <string.h>

namespace tilec::cpu {
namespace {

Isa supported() {
#ifdef __x86_64__
  __builtin_cpu_init();
  // Every processor with these two has F16C.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return Isa::Baseline;
  const bool wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                    __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
  return wide ? Isa::Avx512 : Isa::Avx2;
#else
  return Isa::Baseline;
#endif
}

Isa allowed() {
  const char* cap = getenv("TILEC_CPU_ISA");
  if (cap != nullptr && strcmp(cap, "baseline") == 0) return Isa::Baseline;
  return cap != nullptr && strcmp(cap, "avx2") == 0 ? Isa::Avx2 : Isa::Avx512;
}

}  // namespace

Isa best_isa() {
  static const Isa best = supported() < allowed() ? supported() : allowed();
  return best;
}

}  // namespace tilec::cpu
