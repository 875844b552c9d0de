#include "../common/sample.hpp"
#include "cholesky.hpp"

int main() {
  const int systems = 500;
  const int n = cholesky::solve_N;
  // Each b comes from a known x, and each A is symmetric with a dominant diagonal.
  const auto known = sample::random_values<float>(systems * n);
  const auto noise = sample::random_values<float>(systems * n * n);
  std::vector<float> a(noise.size());
  std::vector<float> b(known.size());
  for (int first = 0; first < systems * n; first += n) {
    for (int i = 0; i < n; ++i) {
      for (int j = 0; j < n; ++j) {
        float& entry = a[(first + i) * n + j];
        entry = i == j ? n : noise[(first + std::max(i, j)) * n + std::min(i, j)];
        b[first + i] += entry * known[first + j];
      }
    }
  }

  const auto compute = [&](auto target) {
    sample::Buffer matrices(target, a);
    sample::Buffer sides(target, b);
    sample::Buffer solutions(target, sample::not_a_number<float>(b.size()));
    cholesky::solve(target, {systems}, tilec::view(matrices.data(), {systems, n, n}),
                    tilec::view(sides.data(), {systems, n}),
                    tilec::view(solutions.data(), {systems, n}));
    return solutions.read();
  };
  return sample::run(compute, {known.begin(), known.end()}, 1e-5);
}
