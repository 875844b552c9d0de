#include "atomics.hpp"

#include <pthread.h>
#include <sched.h>

namespace tilec::cpu {
namespace {

struct alignas(64) Flag {
  int taken;
};

constexpr int kLockBits = 10;
Flag flags[1U << kLockBits];

void wait_for_release(const int* taken) {
  constexpr int kPollsBeforeYielding = 256;
  for (int polls = 0; __atomic_load_n(taken, __ATOMIC_SEQ_CST) != 0; ++polls) {
    if (polls >= kPollsBeforeYielding) sched_yield();
  }
}

/// A forked process has none of its parent's threads.
[[maybe_unused]] const int kForkStatus = pthread_atfork(nullptr, nullptr, [] { workers = {}; });

}  // namespace

Workers workers;

Worker::Worker() {
  __atomic_fetch_add(&workers.count, 1, __ATOMIC_SEQ_CST);
  wait_for_release(&workers.all_taken);
}

int* lock_stretch(uintptr_t stretch) {
  constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;  // scatters rows of any stride
  int* taken = &flags[stretch * kGoldenRatio >> (64 - kLockBits)].taken;
  while (__atomic_exchange_n(taken, 1, __ATOMIC_ACQUIRE) != 0) wait_for_release(taken);
  return taken;
}

}  // namespace tilec::cpu
