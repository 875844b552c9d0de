#include "launch.hpp"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <atomic>

#include "../check.hpp"
#include "atomics.hpp"
#include "pool.hpp"

namespace tilec::cpu {
namespace {

/// Memory that a thread keeps. It only grows, so a launch allocates nothing after the first.
class Scratch {
 public:
  ~Scratch() { release(); }

  bool reserve(size_t bytes, size_t page = 4096) {
    if (bytes <= size_) return true;
    release();
    data_ = static_cast<char*>(aligned_alloc(page, (bytes + page - 1) / page * page));
    if (data_ != nullptr) size_ = bytes;
    return data_ != nullptr;
  }

  char* data() const { return data_; }
  void advise(int advice) const { madvise(data_, size_, advice); }

 private:
  void release() {
    free(data_);
    data_ = nullptr;
    size_ = 0;
  }

  char* data_ = nullptr;
  size_t size_ = 0;
};

thread_local Scratch scratch;
thread_local Scratch temporaries;
thread_local bool are_temporaries_taken = false;

struct Executor {
  tilec_executor run = run_on_pool;
  void* context = nullptr;
};

Executor executor;
pthread_mutex_t executor_mutex = PTHREAD_MUTEX_INITIALIZER;

/// What a launch's blocks share, once one asks. The memory is then left for the next launch.
class SharedMemory {
 public:
  ~SharedMemory() {
    if (data_ != nullptr) free(left_over.exchange(data_));
  }

  void* get(size_t bytes, size_t zeroed_bytes) {
    pthread_mutex_lock(&mutex_);
    if (data_ == nullptr) {
      data_ = left_over.exchange(nullptr);
      if (data_ == nullptr) data_ = aligned_alloc(64, bytes);
      if (data_ != nullptr) memset(data_, 0, zeroed_bytes);
    }
    void* const data = data_;
    pthread_mutex_unlock(&mutex_);
    return data;
  }

 private:
  static inline std::atomic<void*> left_over{nullptr};

  pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
  void* data_ = nullptr;
};

/// The launch that this thread works for, and what `launch_memory` has given it there.
thread_local struct {
  SharedMemory* shared;
  LaunchMemory given;
} current;
thread_local Scratch own_memory;

class Job {
 public:
  Job(BlockFunction* function, const void* arguments, int64_t blocks, size_t scratch_bytes)
      : function_(function),
        arguments_(arguments),
        blocks_(blocks),
        scratch_bytes_(scratch_bytes) {}

  /// Takes runs of blocks in order, shorter ones towards the end. The first unfinished block is
  /// thus always running, and a block may wait for any before it.
  void work() {
    if (!scratch.reserve(scratch_bytes_)) return;
    const Worker worker;
    current = {&shared_, {}};
    char* const memory = scratch.data();
    const int64_t shares = int64_t{8} * thread_limit();
    for (int64_t block = next_; block < blocks_; block = next_) {
      const int64_t end = block + 1 + (blocks_ - block) / shares;
      if (!next_.compare_exchange_weak(block, end)) continue;
      for (; block < end; ++block) {
        const char* failure = function_(arguments_, block, memory);
        let_others_in();
        if (failure == nullptr) continue;
        give_up(failure);
        break;
      }
    }
    fence();
  }

  tilec_status status() const {
    if (failed_) return fail(TILEC_CHECK_FAILED, "%s", failure_);
    if (next_ >= blocks_) return TILEC_OK;
    return fail(TILEC_OUT_OF_MEMORY, "cannot allocate %zu bytes for tiles", scratch_bytes_);
  }

 private:
  void give_up(const char* failure) {
    next_ = blocks_;
    if (!failed_.exchange(true)) failure_ = failure;
  }

  BlockFunction* function_;
  const void* arguments_;
  int64_t blocks_;
  size_t scratch_bytes_;
  std::atomic<int64_t> next_{0};
  std::atomic<bool> failed_{false};
  const char* failure_ = nullptr;
  SharedMemory shared_;
};

}  // namespace

tilec_status launch(BlockFunction* function, const void* arguments, int64_t blocks,
                    size_t scratch_bytes, int64_t few_blocks) {
  Job job(function, arguments, blocks, scratch_bytes);
  if (blocks == 1) {
    job.work();
  } else if (blocks > 1) {
    pthread_mutex_lock(&executor_mutex);
    const Executor chosen = executor;
    pthread_mutex_unlock(&executor_mutex);
    const auto work = [](void* self) { static_cast<Job*>(self)->work(); };
    if (chosen.run != run_on_pool) {
      chosen.run(chosen.context, work, &job, blocks);
    } else if (blocks <= few_blocks || thread_limit() == 1) {
      job.work();
    } else {
      const Worker expected;  // so that the first to start does not take itself for the only one
      run_on_pool(nullptr, work, &job, blocks);
    }
  }
  return job.status();
}

LaunchMemory launch_memory(size_t shared_bytes, size_t zeroed_bytes, size_t own_bytes) {
  if (current.given.shared == nullptr && own_memory.reserve(own_bytes))
    current.given = {current.shared->get(shared_bytes, zeroed_bytes), own_memory.data()};
  return current.given;
}

/// Much memory would come fresh from the system at each call, which has to zero every page.
void* allocate_temporaries(size_t bytes) {
  constexpr size_t kHugePage = size_t{2} << 20;
  if (bytes < 16 * kHugePage || are_temporaries_taken) return malloc(bytes);
  if (!temporaries.reserve(bytes, kHugePage)) return nullptr;
#ifdef MADV_HUGEPAGE
  temporaries.advise(MADV_HUGEPAGE);
#endif
  are_temporaries_taken = true;
  return temporaries.data();
}

void release_temporaries(void* memory) {
  if (memory != temporaries.data()) return free(memory);
  temporaries.advise(MADV_FREE);  // the system takes the pages back when it needs them
  are_temporaries_taken = false;
}

}  // namespace tilec::cpu

void tilec_set_executor(tilec_executor executor, void* context) {
  pthread_mutex_lock(&tilec::cpu::executor_mutex);
  tilec::cpu::executor = {executor != nullptr ? executor : tilec::cpu::run_on_pool, context};
  pthread_mutex_unlock(&tilec::cpu::executor_mutex);
}
