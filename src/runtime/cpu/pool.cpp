#include "pool.hpp"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include <atomic>

namespace tilec::cpu {
namespace {

constexpr int kMostThreads = 1024;

/// Host functions that are under way. Between their launches, threads stay awake for longer.
std::atomic<int> calls{0};

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// Polls for about as long as it would cost to sleep and be woken, or during a host function for
/// some milliseconds. Other threads may have the processor meanwhile.
template <class Condition>
bool soon(Condition holds) {
  constexpr int kPollsPerYield = 16;
  constexpr int kYields = 64;
  constexpr int kYieldsInCall = 4096;
  for (int yields = 0; yields < (calls > 0 ? kYieldsInCall : kYields); ++yields) {
    for (int i = 0; i < kPollsPerYield; ++i, relax()) {
      if (holds()) return true;
    }
    sched_yield();
  }
  return false;
}

/// Where threads wait for a change to atomic variables. While none sleeps, it takes no lock.
class Signal {
 public:
  template <class Condition>
  void await(Condition holds) {
    if (soon(holds)) return;
    pthread_mutex_lock(&mutex_);
    ++sleepers_;
    while (!holds()) pthread_cond_wait(&changed_, &mutex_);
    --sleepers_;
    pthread_mutex_unlock(&mutex_);
  }

  /// To be called after the change.
  void wake(int threads) {
    if (sleepers_ == 0) return;
    pthread_mutex_lock(&mutex_);  // a sleeper that missed the change is waiting by now
    pthread_mutex_unlock(&mutex_);
    for (int i = 0; i < threads; ++i) pthread_cond_signal(&changed_);
  }

  void forget() {
    pthread_mutex_init(&mutex_, nullptr);
    pthread_cond_init(&changed_, nullptr);
    sleepers_ = 0;
  }

 private:
  pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t changed_ = PTHREAD_COND_INITIALIZER;
  std::atomic<int> sleepers_{0};
};

/// Needs no construction, so kernels may be launched before main and after it.
class Pool {
 public:
  void run(void (*work)(void*), void* job, int64_t most) {
    if (busy_.exchange(true, std::memory_order_acquire)) return work(job);
    const int helpers = static_cast<int>(most < thread_limit() ? most : thread_limit()) - 1;
    while (started_ < helpers && pthread_create(&threads_[started_], nullptr, serve, this) == 0)
      ++started_;
    work_ = work;
    job_ = job;
    seats_ = helpers;
    wanted_.wake(helpers);

    work(job);

    // The job is used up: a thread that has not joined yet is not waited for.
    seats_ = 0;
    finished_.await([&] { return working_ == 0; });
    busy_.store(false, std::memory_order_release);
  }

  /// Ends the threads before their code is unloaded. Later launches run on their caller.
  void stop() {
    if (busy_.exchange(true)) return;
    stopping_ = true;
    wanted_.wake(started_);
    for (int i = 0; i < started_; ++i) pthread_join(threads_[i], nullptr);
  }

  /// A forked process has none of its parent's threads.
  void forget() {
    wanted_.forget();
    finished_.forget();
    started_ = seats_ = working_ = calls = 0;
    busy_ = false;
  }

 private:
  static void* serve(void* self) {
    while (static_cast<Pool*>(self)->help_once()) {
    }
    return nullptr;
  }

  bool help_once() {
    wanted_.await([&] { return seats_ > 0 || stopping_; });
    ++working_;  // first, so that the caller waits for whoever gets a seat
    int seats = seats_;
    while (seats > 0 && !seats_.compare_exchange_weak(seats, seats - 1)) {
    }
    if (seats > 0) work_(job_);
    if (--working_ == 0) finished_.wake(1);
    return !stopping_;
  }

  std::atomic<bool> busy_{false};
  int started_ = 0;
  pthread_t threads_[kMostThreads] = {};
  void (*work_)(void*) = nullptr;
  void* job_ = nullptr;
  std::atomic<int> seats_{0};
  std::atomic<int> working_{0};
  std::atomic<bool> stopping_{false};
  Signal wanted_;
  Signal finished_;
};

Pool pool;

struct PoolLifetime {
  PoolLifetime() {
    pthread_atfork(nullptr, nullptr, [] { pool.forget(); });
  }
  ~PoolLifetime() { pool.stop(); }
};

long processor_count() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return sysconf(_SC_NPROCESSORS_ONLN);
}

}  // namespace

int thread_limit() {
  static const int limit = [] {
    const char* text = getenv("TILEC_NUM_THREADS");
    const long cap = text != nullptr ? strtol(text, nullptr, 10) : 0;
    long count = processor_count();
    if (cap > 0 && cap < count) count = cap;
    return static_cast<int>(count < 1 ? 1 : (count > kMostThreads ? kMostThreads : count));
  }();
  return limit;
}

KeepAwake::KeepAwake() { ++calls; }
KeepAwake::~KeepAwake() { --calls; }

void run_on_pool(void* /*context*/, void (*work)(void*), void* job, int64_t most) {
  static const PoolLifetime lifetime;
  pool.run(work, job, most);
}

}  // namespace tilec::cpu
