// The current CUDA device and one of its streams, as a host function sees them.
#ifndef TILEC_CUDA_HOST_CALL_HPP
#define TILEC_CUDA_HOST_CALL_HPP

#include <atomic>

#include "../host_call.hpp"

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

  void* allocate(size_t bytes) const {
    void* memory = nullptr;
    if (cudaMallocFromPoolAsync(&memory, bytes, pool(), queue()) == cudaSuccess) return memory;
    cudaGetLastError();
    return nullptr;
  }
  void release(void* memory) const { cudaFreeAsync(memory, queue()); }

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

 private:
  cudaStream_t queue() const { return static_cast<cudaStream_t>(stream); }

  static tilec_status checked(cudaError_t error) {
    return error == cudaSuccess ? TILEC_OK
                                : fail(TILEC_CUDA_ERROR, "%s", cudaGetErrorString(error));
  }

  static int current() {
    int device = 0;
    cudaGetDevice(&device);
    return device;
  }

  static int attribute(cudaDeviceAttr which) {
    int value = 0;
    cudaDeviceGetAttribute(&value, which, current());
    return value;
  }

  /// A pool that keeps its memory. The device's own hands it back to the driver whenever a stream
  /// is waited for, and each call would then have it mapped anew.
  static cudaMemPool_t pool() {
    constexpr int kMostDevices = 64;
    static std::atomic<cudaMemPool_t> pools[kMostDevices];
    const int device = current();
    if (device >= kMostDevices) return nullptr;
    cudaMemPool_t known = pools[device];
    if (known != nullptr) return known;
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;  // a graph may be being captured
    cudaThreadExchangeStreamCaptureMode(&mode);
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {cudaMemLocationTypeDevice, device};
    cudaMemPool_t made = nullptr;
    uint64_t kept = UINT64_MAX;
    if (cudaMemPoolCreate(&made, &properties) == cudaSuccess) {
      cudaMemPoolSetAttribute(made, cudaMemPoolAttrReleaseThreshold, &kept);
      if (!pools[device].compare_exchange_strong(known, made)) cudaMemPoolDestroy(made);
    }
    cudaThreadExchangeStreamCaptureMode(&mode);
    return pools[device];
  }
};

}  // namespace tilec::gpu

#endif
