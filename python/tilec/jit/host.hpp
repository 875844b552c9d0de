// What the host's half of generated CUDA needs of nvcc. A kernel is an empty host function there,
// and each CUDA function that is given one gets the kernel's handle in its place.
#include <cuda_runtime.h>

#include <atomic>
#include <cstring>

#define __launch_bounds__(...)  // NOLINT
#define __noinline__            // NOLINT
#undef __grid_constant__
#define __grid_constant__  // NOLINT

namespace tilec::jit {

struct Kernel {
  const char* name;
  const void* function;
  std::atomic<const void*> handle;
};

/// The kernels of this library, and after them one with no name.
static Kernel* kernels();
/// Builds and loads a kernel, or gives null.
static const void* (*resolver)(const char* name);

template <class Function>
static const void* handle_of(Function* function) {
  Kernel* kernel = kernels();
  while (kernel->name != nullptr && kernel->function != reinterpret_cast<void*>(function)) ++kernel;
  if (kernel->name != nullptr && kernel->handle == nullptr) kernel->handle = resolver(kernel->name);
  return kernel->handle;
}

template <class... Parameters>
static cudaError_t launch(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                          const Parameters&... parameters) {
  const void* addresses[] = {&parameters...};
  return cudaLaunchKernelExC(config, handle_of(kernel), const_cast<void**>(addresses));
}

}  // namespace tilec::jit

#define cudaLaunchKernelEx tilec::jit::launch
#define cudaFuncGetAttributes(result, kernel) \
  cudaFuncGetAttributes(result, tilec::jit::handle_of(kernel))
#define cudaFuncSetAttribute(kernel, ...) \
  cudaFuncSetAttribute(tilec::jit::handle_of(kernel), __VA_ARGS__)
#define cudaOccupancyMaxActiveBlocksPerMultiprocessor(result, kernel, ...) \
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(result, tilec::jit::handle_of(kernel), __VA_ARGS__)

#include "cuda/kernel.hpp"

#define TILEC_KERNEL(name) \
  { #name, reinterpret_cast < void*>(::name), nullptr }
#define TILEC_KERNELS(...)                                                \
  tilec::jit::Kernel* tilec::jit::kernels() {                             \
    static Kernel all[] = {__VA_ARGS__{}};                                \
    return all;                                                           \
  }                                                                       \
  extern "C" void tilec_set_resolver(const void* (*given)(const char*)) { \
    tilec::jit::resolver = given;                                         \
  }
