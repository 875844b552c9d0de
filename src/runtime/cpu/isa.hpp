// One source, compiled once for each instruction set.
//
// A plain compilation is complete, and uses the instruction set of its flags. For a choice at run
// time, compile it with TILEC_CPU_DISPATCH defined, and again with TILEC_CPU_VARIANT defined as
// avx2 and as avx512 under the flags of each. rules.cmake does that.
#ifndef TILEC_CPU_ISA_HPP
#define TILEC_CPU_ISA_HPP

#include <stdint.h>

namespace tilec::cpu {

enum class Isa {
  baseline,
#define TILEC_ISA(name, extends, flags, test) name,
#include "instruction_sets.h"
#undef TILEC_ISA
};

/// Whether the processor has it, and TILEC_CPU_ISA allows it.
bool can_use(Isa isa);

/// AMD's processors fetch ahead along a sequence of addresses best if they are not asked to.
extern const bool fetches_sequences;

/// From Zen 5 on, they also do not drop a prefetch when they are busy, and a second one only costs.
extern const bool keeps_prefetches;

/// How far ahead to ask for memory that is read in sequence.
static inline int64_t in_sequence(int64_t ahead) { return fetches_sequences ? 0 : ahead; }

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
#define TILEC_BEST(name)                        \
  (tilec::cpu::can_use(tilec::cpu::Isa::avx512) \
       ? name##_avx512                          \
       : (tilec::cpu::can_use(tilec::cpu::Isa::avx2) ? name##_avx2 : name##_baseline))
#else
#define TILEC_BEST(name) name##_baseline
#endif

#endif
