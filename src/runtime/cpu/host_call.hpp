// The CPU, as a host function sees it.
#ifndef TILEC_CPU_HOST_CALL_HPP
#define TILEC_CPU_HOST_CALL_HPP

#include <stdlib.h>
#include <string.h>

#include "../host_call.hpp"
#include "launch.hpp"
#include "pool.hpp"

namespace tilec::cpu {

struct Device {
  static constexpr int32_t kType = TILEC_CPU;

  /// A multiple of the threads. Code for GPUs divides this by a cluster's size, up to 16, and would
  /// launch nothing if that gave 0.
  static int64_t processors() {
    const int64_t threads = thread_limit();
    return (15 / threads + 1) * threads;
  }
  static void* allocate(size_t bytes) { return allocate_temporaries(bytes); }
  static void release(void* memory) { release_temporaries(memory); }

  // ---- For the state of a recording
  static tilec_device current() { return {kType, 0}; }
  static void* allocate_state(size_t bytes) {
    return aligned_alloc(kBufferAlignment, buffer_bytes(1, {static_cast<int64_t>(bytes)}));
  }
  static void release_state(void* memory) { free(memory); }
  static tilec_status allocation_failure(const char* name) {
    return fail(TILEC_OUT_OF_MEMORY, "%s: cannot allocate the state", name);
  }

  static tilec_status clear(void* memory, size_t bytes) {
    memset(memory, 0, bytes);
    return TILEC_OK;
  }

  static tilec_status copy(void* to, const void* from, size_t bytes) {
    memcpy(to, from, bytes);
    return TILEC_OK;
  }

  static tilec_status read(void* to, const void* from, size_t bytes) {
    return copy(to, from, bytes);
  }

  void* stream = nullptr;
};

}  // namespace tilec::cpu

template <>
struct tilec::CallScope<tilec::cpu::Device> : tilec::cpu::KeepAwake {};

#endif
