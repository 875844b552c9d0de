// Atomic updates of single elements.
#ifndef TILEC_CPU_ATOMICS_HPP
#define TILEC_CPU_ATOMICS_HPP

#include "../atomic.hpp"

namespace tilec::cpu {

/// Processors have no atomic arithmetic on floats. A lock on each stretch of addresses stands in
/// for it, and lets a whole row be added with vector instructions for the price of one exchange.
constexpr uintptr_t kLockedBytes = 4096;
int* lock_stretch(uintptr_t stretch);

/// While only one thread runs blocks, it takes a single lock on all memory instead.
struct alignas(64) Workers {
  int count;
  int all_taken;
};
extern Workers workers;

/// Counts its thread among the workers. It first waits until none has the lock on all memory.
struct Worker {
  Worker();
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() { __atomic_fetch_sub(&workers.count, 1, __ATOMIC_RELEASE); }
};

namespace {  // NOLINT(cert-dcl59-cpp, misc-anonymous-namespace-in-header): as in vec.hpp

/// Holds one lock at a time, and keeps it while updates stay within its stretch.
class Lock {
 public:
  Lock() = default;
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() { release(); }

  void cover(const void* element) {
    if (covers(element) || try_all()) return;
    release();
    stretch_ = reinterpret_cast<uintptr_t>(element) / kLockedBytes;
    held_ = lock_stretch(stretch_);
  }

  /// Covers all memory, if this thread is the only worker.
  bool try_all() {
    if (covers_all() || __atomic_load_n(&workers.count, __ATOMIC_RELAXED) != 1) return covers_all();
    release();
    // A new Worker counts itself and then looks at the lock, so one of the two sees the other.
    __atomic_store_n(held_ = &workers.all_taken, 1, __ATOMIC_SEQ_CST);
    if (__atomic_load_n(&workers.count, __ATOMIC_SEQ_CST) != 1) release();
    return covers_all();
  }

  bool covers(const void* element) const {
    return covers_all() || reinterpret_cast<uintptr_t>(element) / kLockedBytes == stretch_;
  }

  void release() {
    if (held_ != nullptr) __atomic_store_n(held_, 0, __ATOMIC_RELEASE);
    held_ = nullptr;
    stretch_ = UINTPTR_MAX;
  }

 private:
  bool covers_all() const { return held_ == &workers.all_taken; }

  int* held_ = nullptr;
  uintptr_t stretch_ = UINTPTR_MAX;
};

/// In place of a Lock, for memory that only one block sees.
struct NoLock {
  static void cover(const void* /*element*/) {}
  static bool covers(const void* /*element*/) { return true; }
};
[[maybe_unused]] constexpr NoLock kNoLock;

}  // namespace

template <Atomic Kind, class T>
TILEC_INLINE T update(const NoLock& /*lock*/, T& element, T value, T expected = {}) {
  const T old = element;
  element = updated<Kind>(old, value, expected);
  return old;
}

/// Gives the old value.
template <Atomic Kind, class T>
TILEC_INLINE T update(Lock& lock, T& element, T value, T expected = {}) {
  if constexpr (!std::is_integral_v<T>) {
    lock.cover(&element);
    const T old = element;
    element = updated<Kind>(old, value, expected);
    return old;
  } else if constexpr (Kind == Atomic::add && !std::is_same_v<T, bool>) {
    return __atomic_fetch_add(&element, value, __ATOMIC_ACQ_REL);
  } else {
    T old = __atomic_load_n(&element, __ATOMIC_RELAXED);
    while (!__atomic_compare_exchange_n(&element, &old, updated<Kind>(old, value, expected), true,
                                        __ATOMIC_ACQ_REL, __ATOMIC_RELAXED)) {
    }
    return old;
  }
}

template <Atomic Kind, class T>
TILEC_INLINE T update(T& element, T value, T expected = {}) {
  Lock lock;
  return update<Kind>(lock, element, value, expected);
}

/// Orders the accesses before it and after it, streamed stores included.
TILEC_INLINE void fence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }

}  // namespace tilec::cpu

#endif
