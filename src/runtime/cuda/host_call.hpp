// The current CUDA device and one of its streams, as a host function sees them.
#ifndef TILEC_CUDA_HOST_CALL_HPP
#define TILEC_CUDA_HOST_CALL_HPP

#include <utility>

#include "../host_call.hpp"
#include "temporaries.hpp"

namespace tilec::gpu {

struct Device {
  static constexpr int32_t kType = TILEC_CUDA;

  /// Where there is no device to ask, the first launch will say so.
  static int64_t processors() { return std::max(attribute(cudaDevAttrMultiProcessorCount), 1); }

  /// The last of these capabilities that the device has, or else the first.
  static int64_t capability(std::initializer_list<int> built) {
    const int own = 10 * attribute(cudaDevAttrComputeCapabilityMajor) +
                    attribute(cudaDevAttrComputeCapabilityMinor);
    int chosen = *built.begin();
    for (const int number : built) chosen = number <= own ? number : chosen;
    return chosen;
  }

  void* allocate(size_t bytes) {
    Arena* const taken = Arena::take(bytes, queue());
    if (taken == nullptr) return allocate_from_pool(bytes, queue());
    arena = taken;
    return arena->memory();
  }
  void release(void* memory) {
    if (arena == nullptr || memory != arena->memory()) {
      cudaFreeAsync(memory, queue());
    } else {
      std::exchange(arena, nullptr)->give_back();
    }
  }

  // ---- For the state of a recording
  static tilec_device current() {
    int device = 0;
    cudaGetDevice(&device);
    return {kType, device};
  }
  static void* allocate_state(size_t bytes) {
    void* memory = nullptr;
    return cudaMalloc(&memory, bytes) == cudaSuccess ? memory : nullptr;
  }
  static void release_state(void* memory) { cudaFree(memory); }
  static tilec_status allocation_failure(const char* name) {
    const cudaError_t error = cudaGetLastError();
    return fail(error == cudaErrorMemoryAllocation ? TILEC_OUT_OF_MEMORY : TILEC_CUDA_ERROR,
                "%s: cannot allocate the state: %s", name, cudaGetErrorString(error));
  }

  tilec_status clear(void* memory, size_t bytes) const {
    return checked(cudaMemsetAsync(memory, 0, bytes, queue()));
  }
  tilec_status copy(void* to, const void* from, size_t bytes) const {
    return checked(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, queue()));
  }
  tilec_status read(void* to, const void* from, size_t bytes) const {
    TILEC_TRY(copy(to, from, bytes));
    return checked(cudaStreamSynchronize(queue()));
  }

  void* stream = nullptr;
  Arena* arena = nullptr;  ///< the one that this call holds

 private:
  cudaStream_t queue() const { return static_cast<cudaStream_t>(stream); }

  static tilec_status checked(cudaError_t error) {
    return error == cudaSuccess ? TILEC_OK
                                : fail(TILEC_CUDA_ERROR, "%s", cudaGetErrorString(error));
  }

  static int attribute(cudaDeviceAttr which) {
    int device = 0;
    int value = 0;
    cudaGetDevice(&device);
    cudaDeviceGetAttribute(&value, which, device);
    return value;
  }
};

}  // namespace tilec::gpu

#endif
