// What the samples share: memory on either device, random inputs, and the verdict.
#pragma once

#include <cmath>
#include <cstdio>
#include <random>
#include <stdexcept>
#include <utility>
#include <vector>

#include "tilec_runtime/tilec.hpp"

#ifdef TILEC_HAS_CUDA
#include <cuda_runtime_api.h>
#endif

namespace sample {

inline int cdiv(int a, int b) { return (a + b - 1) / b; }

template <class T>
std::vector<T> random_values(size_t count) {
  static std::mt19937 engine;
  std::uniform_real_distribution<float> uniform(-1, 1);
  std::vector<T> values(count);
  for (T& value : values) value = tilec::cast<T>(uniform(engine));
  return values;
}

/// The values where kernels on `Target` can reach them.
template <class Target, class T>
class Buffer {
 public:
  Buffer(Target /*target*/, std::vector<T> values) : values_(std::move(values)) {}
  T* data() { return values_.data(); }
  std::vector<T> read() { return values_; }

 private:
  std::vector<T> values_;
};

#ifdef TILEC_HAS_CUDA
inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

inline bool has_gpu() {
  int devices = 0;
  return cudaGetDeviceCount(&devices) == cudaSuccess && devices > 0;
}

template <class T>
class Buffer<tilec::Cuda, T> {
 public:
  Buffer(tilec::Cuda /*target*/, const std::vector<T>& values) : count_(values.size()) {
    check(cudaMalloc(&memory_, count_ * sizeof(T)));
    check(cudaMemcpy(memory_, values.data(), count_ * sizeof(T), cudaMemcpyHostToDevice));
  }
  Buffer(const Buffer&) = delete;
  ~Buffer() { cudaFree(memory_); }

  T* data() { return static_cast<T*>(memory_); }
  std::vector<T> read() {
    std::vector<T> values(count_);
    check(cudaMemcpy(values.data(), memory_, count_ * sizeof(T), cudaMemcpyDeviceToHost));
    return values;
  }

 private:
  size_t count_;
  void* memory_ = nullptr;
};
#endif

/// An output that is wrong wherever the kernel fails to write it.
template <class T>
std::vector<T> not_a_number(size_t count) {
  return std::vector<T>(count, tilec::cast<T>(NAN));
}

template <class T>
bool report(const char* device, const std::vector<T>& found, const std::vector<double>& expected,
            double tolerance) {
  double worst = 0;
  for (size_t i = 0; i < expected.size() && !std::isnan(worst); ++i)
    worst = std::max(std::abs(tilec::cast<float>(found[i]) - expected[i]), worst);
  const bool right = worst <= tolerance;
  std::printf("%s: %zu values, largest error %.2g: %s\n", device, found.size(), worst,
              right ? "ok" : "WRONG");
  return right;
}

/// Checks what `compute(target)` gives on the CPU and, if there is one, on the GPU. Gives the exit
/// status.
template <class Compute>
int run(const Compute& compute, const std::vector<double>& expected, double tolerance) {
  bool right = report("cpu", compute(tilec::cpu), expected, tolerance);
#ifdef TILEC_HAS_CUDA
  if (has_gpu()) right = report("cuda", compute(tilec::cuda()), expected, tolerance) && right;
#endif
  return right ? 0 : 1;
}

}  // namespace sample
