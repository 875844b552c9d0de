// Device memory for the temporaries of launches and host functions, in the order of a stream.
#ifndef TILEC_CUDA_TEMPORARIES_HPP
#define TILEC_CUDA_TEMPORARIES_HPP

#include <stddef.h>
#include <stdint.h>

#include <atomic>

namespace tilec::gpu {

/// A pool that keeps its memory. The device's own hands it back to the driver whenever a stream
/// is waited for, and each call would then have it mapped anew.
inline cudaMemPool_t memory_pool() {
  constexpr int kMostDevices = 64;
  static std::atomic<cudaMemPool_t> pools[kMostDevices];
  int device = 0;
  cudaGetDevice(&device);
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

/// Null if it fails.
inline void* allocate_from_pool(size_t bytes, cudaStream_t stream) {
  void* memory = nullptr;
  if (cudaMallocFromPoolAsync(&memory, bytes, memory_pool(), stream) == cudaSuccess) return memory;
  cudaGetLastError();
  return nullptr;
}

/// Memory that stays with one stream, whose order keeps one call's work apart from the next's. It
/// spares small calls the pool, which costs the host about as much as a launch. Nothing tells when
/// a stream is destroyed, so there are few arenas, and they are small.
class Arena {
 public:
  /// The stream's arena, with at least this size, or null if it cannot have one now. A graph must
  /// own its memory, since it may be replayed on any stream.
  static Arena* take(size_t bytes, cudaStream_t stream) {
    static Arena arenas[kCount];
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    unsigned long long id = 0;  // unlike a stream's address, it is never used again
    if (bytes > kMostBytes || cudaStreamIsCapturing(stream, &capture) != cudaSuccess ||
        capture != cudaStreamCaptureStatusNone || cudaStreamGetId(stream, &id) != cudaSuccess)
      return nullptr;
    for (Arena& arena : arenas) {
      if (arena.belongs_to(id)) return arena.hold(bytes, stream) ? &arena : nullptr;
    }
    return nullptr;
  }

  void* memory() const { return memory_; }

  /// Once all the work that uses it is in the stream.
  void give_back() { is_held_.store(false, std::memory_order_release); }

 private:
  static constexpr int kCount = 16;
  static constexpr size_t kMostBytes = size_t{4} << 20;
  static constexpr unsigned long long kNoStream = ~0ULL;

  /// It goes to the first stream that asks.
  bool belongs_to(unsigned long long id) {
    unsigned long long owner = owner_;
    return (owner == kNoStream && owner_.compare_exchange_strong(owner, id)) || owner == id;
  }

  bool hold(size_t bytes, cudaStream_t stream) {
    if (is_held_.exchange(true, std::memory_order_acquire)) return false;
    if (bytes > bytes_) {
      if (memory_ != nullptr) cudaFreeAsync(memory_, stream);
      memory_ = allocate_from_pool(bytes, stream);
      bytes_ = memory_ != nullptr ? bytes : 0;
    }
    if (memory_ != nullptr) return true;
    give_back();
    return false;
  }

  std::atomic<unsigned long long> owner_{kNoStream};
  std::atomic<bool> is_held_{false};
  void* memory_ = nullptr;
  size_t bytes_ = 0;
};

}  // namespace tilec::gpu

#endif
