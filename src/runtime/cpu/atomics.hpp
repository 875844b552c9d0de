// Atomic updates of single elements.
#ifndef TILEC_CPU_ATOMICS_HPP
#define TILEC_CPU_ATOMICS_HPP

#include "../atomic.hpp"

namespace tilec::cpu {

/// Processors have no atomic arithmetic on floats. A lock on each stretch of addresses stands in
/// for it, and lets a whole row be added with vector instructions for the price of one exchange.
constexpr uintptr_t kLockedBytes = 4096;

/// Twice the number of threads that are running blocks, plus kAllTaken. The only such thread takes
/// one lock on all memory instead, and keeps it until it finds that another has come.
extern int workers;
constexpr int kAllTaken = 1;
constexpr int kOneWorker = 2;

/// Gives null if it has locked all memory.
int* lock_stretch(uintptr_t stretch);
/// Releases the lock on all memory, if this thread has it.
void release_all();

/// To be called now and then, and wherever a thread may be waiting for another.
TILEC_INLINE void let_others_in() {
  const int state = __atomic_load_n(&workers, __ATOMIC_RELAXED);
  if ((state & kAllTaken) != 0 && state != kOneWorker + kAllTaken) release_all();
}

/// Counts a thread among the workers.
struct Worker {
  Worker() { __atomic_fetch_add(&workers, kOneWorker, __ATOMIC_ACQUIRE); }
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() {
    release_all();
    __atomic_fetch_sub(&workers, kOneWorker, __ATOMIC_RELEASE);
  }
};

namespace {  // NOLINT(cert-dcl59-cpp, misc-anonymous-namespace-in-header): as in vec.hpp

/// Holds one lock at a time, and keeps it while updates stay within its stretch.
class Lock {
 public:
  Lock() = default;
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() { release(); }

  /// Locks `first`, and says whether the lock reaches as far as `last`.
  bool cover(const void* first, const void* last) {
    if (has_all()) return true;
    if (stretch_of(first) != stretch_) {
      release();
      held_ = lock_stretch(stretch_of(first));
      if (held_ == nullptr) return true;
      stretch_ = stretch_of(first);
    }
    return stretch_of(last) == stretch_;
  }

  /// Whether the update that comes next may be anywhere.
  static bool has_all() {
    return __atomic_load_n(&workers, __ATOMIC_RELAXED) == kOneWorker + kAllTaken;
  }

  void release() {
    if (held_ != nullptr) __atomic_store_n(held_, 0, __ATOMIC_RELEASE);
    held_ = nullptr;
    stretch_ = UINTPTR_MAX;
  }

 private:
  static uintptr_t stretch_of(const void* element) {
    return reinterpret_cast<uintptr_t>(element) / kLockedBytes;
  }

  int* held_ = nullptr;
  uintptr_t stretch_ = UINTPTR_MAX;
};

/// In place of a Lock, for memory that only one block sees.
struct NoLock {
  static bool cover(const void* /*first*/, const void* /*last*/) { return true; }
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
    lock.cover(&element, &element);
    return update<Kind>(kNoLock, element, value, expected);
  } else {
    let_others_in();
    if constexpr (Kind == Atomic::add && !std::is_same_v<T, bool>)
      return __atomic_fetch_add(&element, value, __ATOMIC_ACQ_REL);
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
TILEC_INLINE void fence() {
  let_others_in();
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

}  // namespace tilec::cpu

#endif
