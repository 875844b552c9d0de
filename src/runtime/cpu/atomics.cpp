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

thread_local bool has_taken_all = false;

void wait_for_release(const int* word, int bit) {
  constexpr int kPollsBeforeYielding = 256;
  for (int polls = 0; (__atomic_load_n(word, __ATOMIC_ACQUIRE) & bit) != 0; ++polls) {
    if (polls >= kPollsBeforeYielding) sched_yield();
  }
}

/// A forked process has none of its parent's threads.
[[maybe_unused]] const int kForkStatus = pthread_atfork(nullptr, nullptr, [] { workers = 0; });

}  // namespace

alignas(64) int workers = 0;

void release_all() {
  if (has_taken_all) __atomic_fetch_sub(&workers, kAllTaken, __ATOMIC_RELEASE);
  has_taken_all = false;
}

int* lock_stretch(uintptr_t stretch) {
  int state = __atomic_load_n(&workers, __ATOMIC_ACQUIRE);
  if (state == kOneWorker &&
      __atomic_compare_exchange_n(&workers, &state, kOneWorker + kAllTaken, false, __ATOMIC_ACQUIRE,
                                  __ATOMIC_ACQUIRE)) {
    has_taken_all = true;
    return nullptr;
  }
  if ((state & kAllTaken) != 0) {  // none can take it again while this thread is a worker
    release_all();
    wait_for_release(&workers, kAllTaken);
  }
  constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;  // scatters rows of any stride
  int* taken = &flags[stretch * kGoldenRatio >> (64 - kLockBits)].taken;
  while (__atomic_exchange_n(taken, 1, __ATOMIC_ACQUIRE) != 0) wait_for_release(taken, 1);
  return taken;
}

}  // namespace tilec::cpu
