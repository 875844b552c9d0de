#include "isa.hpp"

#include <stdlib.h>
#include <string.h>

#include <atomic>

#ifdef __x86_64__
#include <cpuid.h>
#endif
#ifdef __linux__
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

namespace tilec::cpu {
namespace {

#if defined(__x86_64__)
/// This also asks whether the system saves the registers.
#define TILEC_CPU_HAS(feature) (__builtin_cpu_init(), __builtin_cpu_supports(feature))

enum Register { kEax, kEbx, kEcx, kEdx };

unsigned cpuid_word(unsigned leaf, unsigned subleaf, Register holder) {
  unsigned values[4] = {};
  __get_cpuid_count(leaf, subleaf, &values[kEax], &values[kEbx], &values[kEcx], &values[kEdx]);
  return values[holder];
}

bool cpuid(unsigned leaf, unsigned subleaf, Register holder, unsigned bit) {
  return (cpuid_word(leaf, subleaf, holder) >> bit & 1U) != 0;
}

unsigned family() {
  const unsigned signature = cpuid_word(1, 0, kEax);
  return (signature >> 8 & 15U) + (signature >> 20 & 255U);
}

/// Linux saves AMX's registers only for a process that has asked it to.
bool may_use_tiles() {
#ifdef __linux__
  constexpr int kRequestPermission = 0x1023;
  constexpr int kTileData = 18;
  return syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
#else
  return false;
#endif
}
#elif defined(__aarch64__) && defined(__linux__)
bool has_capability(unsigned long word, unsigned bit) { return (getauxval(word) >> bit & 1U) != 0; }
#endif

struct Row {
  const char* name;
  Isa extends;
  bool (*is_present)();
};

constexpr Row kRows[] = {
    {"baseline", Isa::baseline, [] { return true; }},
#define TILEC_ISA(name, extends, flags, test) {#name, Isa::extends, [] { return (test); }},
#include "instruction_sets.h"
#undef TILEC_ISA
};

const Row& row_of(Isa isa) { return kRows[static_cast<int>(isa)]; }

bool includes(const Row& set, const Row& part) {
  return &set == &part || (&set != kRows && includes(row_of(set.extends), part));
}

bool is_allowed(const Row& row) {
  const char* cap = getenv("TILEC_CPU_ISA");
  for (const Row& named : kRows) {
    if (cap != nullptr && strcmp(cap, named.name) == 0) return includes(named, row);
  }
  return true;
}

}  // namespace

#ifdef __x86_64__
const bool fetches_sequences = (__builtin_cpu_init(), __builtin_cpu_is("amd"));
const bool keeps_prefetches = fetches_sequences && family() >= 0x1A;
#else
const bool fetches_sequences = false;
const bool keeps_prefetches = false;
#endif

bool can_use(Isa isa) {
  enum Answer { kUnknown, kYes, kNo };
  static std::atomic<Answer> answers[sizeof kRows / sizeof *kRows];
  std::atomic<Answer>& answer = answers[static_cast<int>(isa)];
  if (answer == kUnknown) {
    const Row& row = row_of(isa);
    const bool has_base = isa == Isa::baseline || can_use(row.extends);
    answer = has_base && is_allowed(row) && row.is_present() ? kYes : kNo;
  }
  return answer == kYes;
}

}  // namespace tilec::cpu
