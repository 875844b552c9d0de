// The host's time for one launch from C++, beside a bare one. docs/performance.md has the command.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <functional>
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

struct Way {
  const char* name;
  std::function<void()> launch;
  std::vector<double> samples = {};
};

/// Over a batch that is too short to fill the queue of launches.
double microseconds(const std::function<void()>& launch) {
  constexpr int kBatch = 200;
  cudaDeviceSynchronize();
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < kBatch; ++i) launch();
  const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
  return time.count() / kBatch;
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
  Way ways[] = {
      {"bare", [&] { bare<<<1, 32, 0, stream>>>(floats); }},
      {"one array", [&] { timed::touch(tilec::cuda(stream), {1}, tilec::view(floats, {1})); }},
      {"bare, with 512 bytes of parameters",
       [&] {
         laden<<<1, 32, 0, stream>>>({floats, {}});
       }},
      {"a product with two tensor maps",
       [&] {
         timed::product(tilec::cuda(stream), {1, 1}, matrix(0), matrix(1), matrix(2));
       }},
  };
  constexpr int kRounds = 501;
  for (int round = 0; round < kRounds; ++round) {
    for (Way& way : ways) way.samples.push_back(microseconds(way.launch));
  }
  for (Way& way : ways) {
    std::sort(way.samples.begin(), way.samples.end());
    std::printf("%5.2f us  %s\n", way.samples[kRounds / 2], way.name);
  }
  return cudaDeviceSynchronize() == cudaSuccess ? 0 : 1;
}
