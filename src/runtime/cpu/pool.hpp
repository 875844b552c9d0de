// The built-in thread pool.
#ifndef TILEC_CPU_POOL_HPP
#define TILEC_CPU_POOL_HPP

#include <stdint.h>

namespace tilec::cpu {

/// The processors that this process may use, or TILEC_NUM_THREADS if that is fewer.
int thread_limit();

/// While one of these lives, the threads that a launch has woken wait for the next without
/// sleeping.
struct KeepAwake {
  KeepAwake();
  KeepAwake(const KeepAwake&) = delete;
  KeepAwake& operator=(const KeepAwake&) = delete;
  ~KeepAwake();
};

/// A tilec_executor. The calling thread takes part, and works alone while the pool is busy.
void run_on_pool(void* context, void (*work)(void* job), void* job, int64_t most);

}  // namespace tilec::cpu

#endif
