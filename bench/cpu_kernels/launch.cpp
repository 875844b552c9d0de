// Prints the nanoseconds that a launch of one block takes, and how many allocations all of them
// made.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>

#include "vector_add.hpp"

namespace {
long allocations = 0;
}

// glibc's own names for what a program may replace.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" void* __libc_malloc(size_t bytes);
extern "C" void* __libc_memalign(size_t alignment, size_t bytes);
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

extern "C" void* malloc(size_t bytes) noexcept {
  ++allocations;
  return __libc_malloc(bytes);
}

extern "C" void* aligned_alloc(size_t alignment, size_t bytes) noexcept {
  ++allocations;
  return __libc_memalign(alignment, bytes);
}

int main() {
  constexpr int kLength = 16;
  constexpr int kLaunches = 10000;
  std::array<float, kLength> x{};
  std::array<float, kLength> out{};
  x.fill(2);
  const auto launch = [&] {
    const auto in = tilec::view(x.data(), {kLength});
    vector_add::add(tilec::cpu, {1}, in, in, tilec::view(out.data(), {kLength}));
  };
  launch();
  if (out.back() != 4) return 1;
  allocations = 0;
  std::chrono::duration<double, std::nano> best = std::chrono::hours(1);
  for (int round = 0; round < 100; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < kLaunches; ++i) launch();
    best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
  }
  const long counted = allocations;
  std::printf("%.0f %ld\n", best.count() / kLaunches, counted);
}
