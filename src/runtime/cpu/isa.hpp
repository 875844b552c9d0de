// One source, compiled once for each instruction set.
//
// A plain compilation is complete, and uses the instruction set of its flags. For a choice at run
// time, compile it with TILEC_CPU_DISPATCH defined, and again with TILEC_CPU_VARIANT defined as
// avx2 and as avx512 under the flags of each. rules.cmake does that.
#ifndef TILEC_CPU_ISA_HPP
#define TILEC_CPU_ISA_HPP

namespace tilec::cpu {

enum class Isa { Baseline, Avx2, Avx512 };

/// The best that the processor has, up to TILEC_CPU_ISA.
Isa best_isa();

}  // namespace tilec::cpu

#define TILEC_PASTE(name, suffix) name##_##suffix
#define TILEC_SUFFIXED(name, suffix) TILEC_PASTE(name, suffix)

// TILEC_VARIANT names a function's definition, and TILEC_BEST the one to call.
#ifdef TILEC_CPU_VARIANT
#define TILEC_VARIANT(name) TILEC_SUFFIXED(name, TILEC_CPU_VARIANT)
#else
#define TILEC_VARIANT(name) name##_baseline
#endif

#define TILEC_DECLARE_VARIANTS(type, name) \
  __attribute__((visibility("hidden"))) type name##_baseline, name##_avx2, name##_avx512

#ifdef TILEC_CPU_DISPATCH
#define TILEC_BEST(name)                             \
  (tilec::cpu::best_isa() == tilec::cpu::Isa::Avx512 \
       ? name##_avx512                               \
       : (tilec::cpu::best_isa() == tilec::cpu::Isa::Avx2 ? name##_avx2 : name##_baseline))
#else
#define TILEC_BEST(name) name##_baseline
#endif

#endif
