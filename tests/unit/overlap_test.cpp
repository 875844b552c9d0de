#include "runtime/overlap.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <random>
#include <set>

namespace {

using Matrix = tilec::Array<float, 2>;

std::set<const float*> elements_of(const Matrix& array) {
  std::set<const float*> all;
  for (int64_t i = 0; i < array.shape[0] * array.shape[1]; ++i)
    all.insert(&tilec::at(array, i / array.shape[1], i % array.shape[1]));
  return all;
}

}  // namespace

TEST_CASE("arrays that are said to lie apart do") {
  std::array<float, 200> memory{};
  std::mt19937 engine;  // NOLINT(bugprone-random-generator-seed): runs should repeat
  const auto pick = [&](int low, int high) {
    return std::uniform_int_distribution(low, high)(engine);
  };
  const auto any_matrix = [&] {
    return Matrix{
        &memory.at(pick(90, 110)), {pick(0, 4), pick(1, 4)}, {pick(-12, 12), pick(-4, 4)}};
  };
  for (int trial = 0; trial < 20000; ++trial) {
    const Matrix a = any_matrix();
    const Matrix b = any_matrix();
    const std::set<const float*> own = elements_of(a);
    if (!tilec::overlaps(a)) REQUIRE(std::ssize(own) == a.shape[0] * a.shape[1]);
    if (tilec::overlaps(a, b)) continue;
    REQUIRE(
        std::ranges::none_of(elements_of(b), [&](const float* at) { return own.contains(at); }));
  }
}

TEST_CASE("the two halves of each row lie apart") {
  std::array<float, 24> memory{};
  const Matrix left = {memory.data(), {3, 4}, {8, 1}};
  CHECK(!tilec::overlaps(left));
  CHECK(!tilec::overlaps(left, Matrix{&memory[4], {3, 4}, {8, 1}}));
  CHECK(tilec::overlaps(left, Matrix{&memory[3], {3, 4}, {8, 1}}));
}
