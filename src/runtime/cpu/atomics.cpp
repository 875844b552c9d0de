#include "atomics.hpp"

#include <sched.h>

namespace tilec::cpu {
namespace {

struct alignas(64) Flag {
  int taken;
};

constexpr int kLockBits = 10;
Flag flags[1U << kLockBits];

}  // namespace

int* lock_stretch(uintptr_t stretch) {
  constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;  // scatters rows of any stride
  constexpr int kPollsBeforeYielding = 256;
  int* taken = &flags[stretch * kGoldenRatio >> (64 - kLockBits)].taken;
  while (__atomic_exchange_n(taken, 1, __ATOMIC_ACQUIRE) != 0) {
    for (int polls = 0; __atomic_load_n(taken, __ATOMIC_RELAXED) != 0; ++polls) {
      if (polls >= kPollsBeforeYielding) sched_yield();
    }
  }
  return taken;
}

}  // namespace tilec::cpu
