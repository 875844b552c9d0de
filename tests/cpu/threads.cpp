// Launching: the pool, executors, failures, forks, and atomics between threads.
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <initializer_list>

#include "expect.hpp"
#include "runtime/cpu/kernel.hpp"

namespace {

using namespace tilec;

constexpr int kBlocks = 1000;

struct Tally {
  int visits[kBlocks];
  alignas(cpu::kLockedBytes) float sums[260];
};

/// Adds to the last eight sums, which lie under two locks, and to the first four.
const char* count(const void* arguments, int64_t block, char* scratch) {
  Tally& tally = *static_cast<Tally*>(const_cast<void*>(arguments));
  memset(scratch, 1, 5000);
  ++tally.visits[block];
  const Array<float, 1> sums = compact_array(tally.sums, 260);
  for (const Group<4> part : {Group<4>{0}, Group<4>{252}, Group<4>{254}})
    cpu::update<Atomic::add>(sums, part.all(true), part.all(1.0F), part.all(0.0F), part.index());
  cpu::update<Atomic::add>(tally.sums[255], 1.0F);
  return nullptr;
}

void* launch_and_check(void* /*unused*/) {
  for (int round = 0; round < 20; ++round) {
    Tally tally{};
    EXPECT(cpu::launch(count, &tally, kBlocks, 5000) == TILEC_OK);
    for (const int visits : tally.visits) EXPECT(visits == 1);
    EXPECT(tally.sums[0] == kBlocks && tally.sums[255] == 3 * kBlocks &&
           tally.sums[257] == kBlocks);
  }
  return nullptr;
}

const char* wait_for_the_one_before(const void* arguments, int64_t block, char* /*scratch*/) {
  auto& done = *static_cast<int64_t*>(const_cast<void*>(arguments));
  while (cpu::update<Atomic::compare_exchange>(done, block + 1, block) != block) sched_yield();
  return nullptr;
}

const char* fail_at_seven(const void* /*arguments*/, int64_t block, char* /*scratch*/) {
  return block == 7 ? "seven" : nullptr;
}

const char* note_thread(const void* arguments, int64_t block, char* /*scratch*/) {
  static_cast<pthread_t*>(const_cast<void*>(arguments))[block] = pthread_self();
  usleep(200);
  return nullptr;
}

/// Each block must run once, whether the pool's threads are polling, falling asleep or asleep.
void launch_after_pauses() {
  for (int round = 0; round < 300; ++round) {
    Tally tally{};
    usleep(round % 30 * 10);
    EXPECT(cpu::launch(count, &tally, 3, 5000) == TILEC_OK && tally.sums[0] == 3);
  }
}

constexpr int kRounds = 2000;
constexpr int kAdditions = 100;
float shared_sum = 0;

/// Each thread is often the only worker, and then has the lock on all memory as the other arrives.
void* add_now_and_then(void* /*unused*/) {
  const auto add = [](const void*, int64_t, char*) -> const char* {
    cpu::Lock lock;
    for (int i = 0; i < kAdditions; ++i) {
      cpu::update<Atomic::add>(lock, shared_sum, 1.0F);
      asm volatile("" ::: "memory");
    }
    return nullptr;
  };
  for (int round = 0; round < kRounds; ++round) {
    EXPECT(cpu::launch(add, nullptr, 1, 0) == TILEC_OK);
    if (round % 4 == 0) sched_yield();
  }
  return nullptr;
}

int steps_done = 0;

/// The first launch has the lock on all memory as it starts to wait for the second, which needs it.
void wait_for_a_later_launch() {
  const auto wait = [](const void*, int64_t, char*) -> const char* {
    cpu::update<Atomic::add>(shared_sum, 1.0F);
    cpu::update<Atomic::add>(steps_done, 1);
    while (cpu::update<Atomic::add>(steps_done, 0) < 2) sched_yield();
    return nullptr;
  };
  const auto follow = [](void*) -> void* {
    while (__atomic_load_n(&steps_done, __ATOMIC_ACQUIRE) == 0) sched_yield();
    const auto add = [](const void*, int64_t, char*) -> const char* {
      cpu::update<Atomic::add>(shared_sum, 1.0F);
      cpu::update<Atomic::add>(steps_done, 1);
      return nullptr;
    };
    EXPECT(cpu::launch(add, nullptr, 1, 0) == TILEC_OK);
    return nullptr;
  };
  shared_sum = 0;
  pthread_t other{};
  EXPECT(pthread_create(&other, nullptr, follow, nullptr) == 0);
  EXPECT(cpu::launch(wait, nullptr, 1, 0) == TILEC_OK);
  pthread_join(other, nullptr);
  EXPECT(shared_sum == 2);
}

void keep_large_temporaries() {
  constexpr size_t kLarge = 40 << 20;
  void* const first = cpu::allocate_temporaries(kLarge);
  void* const second = cpu::allocate_temporaries(kLarge);
  EXPECT(first != nullptr && second != nullptr && first != second);
  cpu::release_temporaries(first);
  cpu::release_temporaries(second);
  EXPECT(cpu::allocate_temporaries(kLarge - 9) == first);
  cpu::release_temporaries(first);
}

void call_twice(void* calls, void (*work)(void*), void* job, int64_t most) {
  EXPECT(most == kBlocks);
  ++*static_cast<int*>(calls);
  work(job);
  work(job);
}

}  // namespace

int main() {
  pthread_t other{};
  EXPECT(pthread_create(&other, nullptr, launch_and_check, nullptr) == 0);
  launch_and_check(nullptr);
  pthread_join(other, nullptr);

  EXPECT(pthread_create(&other, nullptr, add_now_and_then, nullptr) == 0);
  add_now_and_then(nullptr);
  pthread_join(other, nullptr);
  EXPECT(shared_sum == 2 * kRounds * kAdditions);
  wait_for_a_later_launch();
  keep_large_temporaries();

  int64_t done = 0;
  EXPECT(cpu::launch(wait_for_the_one_before, &done, kBlocks, 0) == TILEC_OK && done == kBlocks);
  EXPECT(cpu::launch(fail_at_seven, nullptr, 7, 0) == TILEC_OK);
  EXPECT(cpu::launch(fail_at_seven, nullptr, 0, 0) == TILEC_OK);
  EXPECT(cpu::launch(fail_at_seven, nullptr, kBlocks, 0) == TILEC_CHECK_FAILED);
  EXPECT(strcmp(tilec_last_error(), "seven") == 0);
  EXPECT(cpu::launch(fail_at_seven, nullptr, 2, size_t{1} << 60) == TILEC_OUT_OF_MEMORY);

  launch_after_pauses();
  {
    const cpu::KeepAwake call;
    launch_after_pauses();
    pthread_t threads[20];
    EXPECT(cpu::launch(note_thread, threads, 20, 0, /*few_blocks=*/20) == TILEC_OK);
    for (const pthread_t thread : threads) EXPECT(pthread_equal(thread, pthread_self()));
  }

  int calls = 0;
  tilec_set_executor(call_twice, &calls);
  launch_and_check(nullptr);
  tilec_set_executor(nullptr, nullptr);
  launch_and_check(nullptr);
  EXPECT(calls == 20);

  const pid_t child = fork();
  launch_and_check(nullptr);
  int status = 1;
  EXPECT(child == 0 || (waitpid(child, &status, 0) == child && status == 0));
}
