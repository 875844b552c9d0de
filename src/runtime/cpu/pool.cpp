#include "pool.hpp"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include <atomic>

namespace tilec::cpu {
namespace {

constexpr int kMostThreads = 1024;

/// Polls for some tens of microseconds, which is what it would cost to sleep and be woken.
template <class Condition>
void poll_briefly(Condition holds) {
  constexpr int kPolls = 128;
  for (int i = 0; i < kPolls && !holds(); ++i) sched_yield();
}

/// Needs no construction, so kernels may be launched before main and after it.
class Pool {
 public:
  void run(void (*work)(void*), void* job, int64_t most) {
    if (busy_.exchange(true, std::memory_order_acquire)) return work(job);
    const int helpers = static_cast<int>(most < thread_limit() ? most : thread_limit()) - 1;
    while (started_ < helpers && pthread_create(&threads_[started_], nullptr, serve, this) == 0)
      ++started_;

    pthread_mutex_lock(&mutex_);
    work_ = work;
    job_ = job;
    seats_ = helpers;
    pthread_mutex_unlock(&mutex_);
    for (int i = 0; i < helpers; ++i) pthread_cond_signal(&wanted_);

    work(job);

    // The job is used up: a thread that has not joined yet is not waited for.
    pthread_mutex_lock(&mutex_);
    seats_ = 0;
    pthread_mutex_unlock(&mutex_);
    poll_briefly([&] { return working_ == 0; });
    pthread_mutex_lock(&mutex_);
    while (working_ != 0) pthread_cond_wait(&finished_, &mutex_);
    pthread_mutex_unlock(&mutex_);
    busy_.store(false, std::memory_order_release);
  }

  /// Ends the threads before their code is unloaded. Later launches run on their caller.
  void stop() {
    if (busy_.exchange(true)) return;
    pthread_mutex_lock(&mutex_);
    stopping_ = true;
    pthread_mutex_unlock(&mutex_);
    pthread_cond_broadcast(&wanted_);
    for (int i = 0; i < started_; ++i) pthread_join(threads_[i], nullptr);
  }

  /// A forked process has none of its parent's threads.
  void forget() {
    pthread_mutex_init(&mutex_, nullptr);
    pthread_cond_init(&wanted_, nullptr);
    pthread_cond_init(&finished_, nullptr);
    started_ = seats_ = working_ = 0;
    busy_ = false;
  }

 private:
  static void* serve(void* self) {
    while (static_cast<Pool*>(self)->help_once()) {
    }
    return nullptr;
  }

  bool help_once() {
    poll_briefly([&] { return seats_ > 0; });
    pthread_mutex_lock(&mutex_);
    while (seats_ == 0 && !stopping_) pthread_cond_wait(&wanted_, &mutex_);
    const bool helps = !stopping_;
    if (helps) {
      --seats_;
      ++working_;
      pthread_mutex_unlock(&mutex_);
      work_(job_);
      pthread_mutex_lock(&mutex_);
      if (--working_ == 0) pthread_cond_signal(&finished_);
    }
    pthread_mutex_unlock(&mutex_);
    return helps;
  }

  std::atomic<bool> busy_{false};
  int started_ = 0;
  pthread_t threads_[kMostThreads] = {};

  pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;  ///< held to change what follows
  pthread_cond_t wanted_ = PTHREAD_COND_INITIALIZER;
  pthread_cond_t finished_ = PTHREAD_COND_INITIALIZER;
  void (*work_)(void*) = nullptr;
  void* job_ = nullptr;
  std::atomic<int> seats_{0};
  std::atomic<int> working_{0};
  bool stopping_ = false;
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

void run_on_pool(void* /*context*/, void (*work)(void*), void* job, int64_t most) {
  static const PoolLifetime lifetime;
  pool.run(work, job, most);
}

}  // namespace tilec::cpu
