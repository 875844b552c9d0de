// The CUDA keywords, intrinsics and runtime functions that generated code uses, for the CPU twin.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "machine.hpp"

// NOLINTBEGIN: the names and the forms are CUDA's
#define CUDART_VERSION 13000
#define __global__
#define __device__
#define __noinline__
#define __shared__ static
#define __forceinline__ inline
#define __grid_constant__
#define __launch_bounds__(...)
#define threadIdx twin::thread_index
#define blockIdx twin::block_index
inline twin::Index gridDim, blockDim;

struct alignas(8) uint2 {
  unsigned x, y;
};
struct alignas(16) uint4 {
  unsigned x, y, z, w;
};

inline unsigned __shfl_sync(unsigned, unsigned value, int lane) {
  memcpy(&value, twin::meet_warp(&value, sizeof value) + lane * twin::kSlotBytes, sizeof value);
  return value;
}
inline unsigned __shfl_xor_sync(unsigned mask, unsigned value, int lanes) {
  return __shfl_sync(mask, value, threadIdx.x % 32 ^ lanes);
}
inline bool __any_sync(unsigned, bool vote) {
  const char* votes = twin::meet_warp(&vote, sizeof vote);
  for (int lane = 0; lane < 32; ++lane) vote |= votes[lane * twin::kSlotBytes] != 0;
  return vote;
}
/// The twin cannot tell which lanes are together, unless a test promises that all are.
inline unsigned __activemask() {
  return getenv("TILEC_TWIN_CONVERGED") ? ~0U : 1U << threadIdx.x % 32;
}
inline void __syncwarp() { __shfl_sync(~0U, 0, 0); }
inline void __syncthreads() { twin::barrier(0, 0); }
inline bool __syncthreads_and(bool vote) { return twin::barrier(0, 0, vote); }
inline void __threadfence_block() {}
inline void __threadfence() {}
inline void __threadfence_system() {}
inline void __trap() { twin::trap("trap"); }
inline unsigned __umulhi(unsigned a, unsigned b) {
  return static_cast<unsigned>(uint64_t{a} * b >> 32);
}
template <class T>
void sincospi(T x, T* sine, T* cosine) {
  *sine = static_cast<T>(__builtin_sinl(3.14159265358979323846L * x));
  *cosine = static_cast<T>(__builtin_cosl(3.14159265358979323846L * x));
}

#define TWIN_ATOMIC(name, parameters, next)           \
  template <class T>                                  \
  T name parameters {                                 \
    twin::pause(); /* it may be a lock */             \
    const T old = *element;                           \
    *element = next;                                  \
    return old;                                       \
  }                                                   \
  template <class T, class... Operands>               \
  T name##_system(T* element, Operands... operands) { \
    return name(element, operands...);                \
  }
TWIN_ATOMIC(atomicAdd, (T * element, T value), old + value)
TWIN_ATOMIC(atomicExch, (T * element, T value), value)
TWIN_ATOMIC(atomicMin, (T * element, T value), value < old ? value : old)
TWIN_ATOMIC(atomicMax, (T * element, T value), value > old ? value : old)
TWIN_ATOMIC(atomicCAS, (T * element, T expected, T value), old == expected ? value : old)

enum cudaError_t { cudaSuccess, cudaErrorLaunchFailure, cudaErrorMemoryAllocation };
enum {
  cudaEnableDefault,
  cudaLaunchAttributeClusterDimension,
  cudaDevAttrMaxSharedMemoryPerBlockOptin,
  cudaDevAttrMultiProcessorCount,
  cudaFuncAttributeMaxDynamicSharedMemorySize,
  cudaMemcpyDeviceToHost
};
using cudaStream_t = void*;
struct cudaFuncAttributes {
  int maxThreadsPerBlock;
};
struct cudaLaunchAttribute {
  int id;
  struct {
    struct {
      unsigned x, y, z;
    } clusterDim;
  } val;
};
struct cudaLaunchConfig_t {
  cudaLaunchAttribute* attrs;
  unsigned numAttrs;
  twin::Index gridDim, blockDim;
  size_t dynamicSmemBytes;
  cudaStream_t stream;
};

inline const char* cudaGetErrorString(cudaError_t) { return "the kernel failed"; }
inline cudaError_t cudaGetDevice(int* device) { return *device = 0, cudaSuccess; }
inline cudaError_t cudaDeviceGetAttribute(int* value, int attribute, int) {
  *value = attribute == cudaDevAttrMultiProcessorCount ? twin::kProcessors : twin::kSharedBytes;
  return cudaSuccess;
}
template <class Kernel>
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Kernel, int, size_t) {
  return *blocks = 1, cudaSuccess;
}
inline cudaError_t cudaGetDriverEntryPointByVersion(const char*, void** entry, int, int) {
  return *entry = reinterpret_cast<void*>(cuTensorMapEncodeTiled), cudaSuccess;
}
template <class Kernel>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, Kernel) {
  return attributes->maxThreadsPerBlock = 1024, cudaSuccess;
}
template <class Kernel>
cudaError_t cudaFuncSetAttribute(Kernel, int, int) {
  return cudaSuccess;
}
inline cudaError_t cudaMallocAsync(void** memory, size_t bytes, cudaStream_t) {
  return *memory = memset(malloc(bytes), 0xFF, bytes), cudaSuccess;
}
inline cudaError_t cudaFreeAsync(void* memory, cudaStream_t) { return free(memory), cudaSuccess; }
inline cudaError_t cudaMalloc(void** memory, size_t bytes) {
  return cudaMallocAsync(memory, bytes, {});
}
inline cudaError_t cudaFree(void* memory) { return cudaFreeAsync(memory, {}); }
inline cudaError_t cudaMemsetAsync(void* memory, int byte, size_t bytes, cudaStream_t) {
  return memset(memory, byte, bytes), cudaSuccess;
}
inline cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, int, cudaStream_t) {
  return memcpy(to, from, bytes), cudaSuccess;
}
inline cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaSuccess; }

// What host functions use besides.
enum {
  cudaDevAttrComputeCapabilityMajor = 100,
  cudaDevAttrComputeCapabilityMinor,
  cudaMemcpyDefault,
  cudaMemAllocationTypePinned,
  cudaMemLocationTypeDevice,
  cudaMemPoolAttrReleaseThreshold
};
enum cudaStreamCaptureMode { cudaStreamCaptureModeRelaxed };
enum cudaStreamCaptureStatus { cudaStreamCaptureStatusNone };
using cudaDeviceAttr = int;
using cudaMemPool_t = void*;
struct cudaMemPoolProps {
  int allocType;
  struct {
    int type, id;
  } location;
};
inline cudaError_t cudaGetLastError() { return cudaSuccess; }
inline void cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode*) {}
inline cudaError_t cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus* status) {
  return *status = cudaStreamCaptureStatusNone, cudaSuccess;
}
inline cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long* id) {
  return *id = reinterpret_cast<uintptr_t>(stream), cudaSuccess;
}
inline cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps*) {
  return *pool = pool, cudaSuccess;
}
inline void cudaMemPoolSetAttribute(cudaMemPool_t, int, void*) {}
inline void cudaMemPoolDestroy(cudaMemPool_t) {}
inline cudaError_t cudaMallocFromPoolAsync(void** memory, size_t bytes, cudaMemPool_t,
                                           cudaStream_t) {
  bytes = (bytes / 256 + 1) * 256;
  return *memory = memset(aligned_alloc(256, bytes), 0xFF, bytes), cudaSuccess;
}

template <class... Parameters>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               const Parameters&... parameters) {
  auto call = [&] { kernel(parameters...); };
  const auto body = [](void* closure) { (*static_cast<decltype(call)*>(closure))(); };
  gridDim = config->gridDim;
  blockDim = config->blockDim;
  const bool ended =
      twin::run_grid(config->gridDim.x, config->blockDim.x, config->dynamicSmemBytes, body, &call);
  fflush(stdout);
  return ended ? cudaSuccess : cudaErrorLaunchFailure;
}
// NOLINTEND
