// The host's time for one launch from C++, beside a bare one. docs/performance.md has the command.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <vector>

#include "timed.hpp"

namespace {

__global__ void bare(float* x) { x[0] = 0; }

/// As large as the parameters of the product.
struct Parameters {
  float* x;
  char rest[504];
};

__global__ void laden(const __grid_constant__ Parameters parameters) { parameters.x[0] = 0; }

/// The median over batches that are too short to fill the queue of launches.
template <class Launch>
double microseconds(Launch launch) {
  constexpr int kBatch = 200;
  std::vector<double> samples(101);
  for (double& sample : samples) {
    cudaDeviceSynchronize();
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < kBatch; ++i) launch();
    sample =
        std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
  }
  std::sort(samples.begin(), samples.end());
  return samples[samples.size() / 2] / kBatch;
}

}  // namespace

int main() {
  constexpr int64_t kSide = 64;
  tilec::half* memory = nullptr;
  cudaStream_t stream = nullptr;
  if (cudaMalloc(&memory, 3 * kSide * kSide * sizeof *memory) != cudaSuccess) return 1;
  cudaStreamCreate(&stream);
  auto* floats = reinterpret_cast<float*>(memory);
  const auto matrix = [&](int i) {
    return tilec::view(memory + i * kSide * kSide, {kSide, kSide});
  };
  for (int round = 0; round < 5; ++round) {
    const double plain = microseconds([&] { bare<<<1, 32, 0, stream>>>(floats); });
    const double small =
        microseconds([&] { timed::touch(tilec::cuda(stream), {1}, tilec::view(floats, {1})); });
    const double mapped = microseconds([&] {
      timed::product(tilec::cuda(stream), {1, 1}, matrix(0), matrix(1), matrix(2));
    });
    const double large = microseconds([&] { laden<<<1, 32, 0, stream>>>({floats, {}}); });
    std::printf("bare %.2f us, one array %.2f us; ", plain, small);
    std::printf("bare with 512 bytes %.2f us, a product with two tensor maps %.2f us\n", large,
                mapped);
  }
  return cudaDeviceSynchronize() == cudaSuccess ? 0 : 1;
}
