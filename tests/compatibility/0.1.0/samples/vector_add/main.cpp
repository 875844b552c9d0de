#include "../common/sample.hpp"
#include "vector_add.hpp"

int main() {
  const int n = 1'000'003;
  const auto x = sample::random_values<float>(n);
  const auto y = sample::random_values<float>(n);
  std::vector<double> expected(n);
  for (int i = 0; i < n; ++i) expected[i] = x[i] + y[i];

  const auto compute = [&](auto target) {
    sample::Buffer left(target, x);
    sample::Buffer right(target, y);
    sample::Buffer out(target, sample::not_a_number<float>(n));
    vector_add::add(target, {sample::cdiv(n, vector_add::add_TILE)}, tilec::view(left.data(), {n}),
                    tilec::view(right.data(), {n}), tilec::view(out.data(), {n}));
    return out.read();
  };
  return sample::run(compute, expected, 0);
}
