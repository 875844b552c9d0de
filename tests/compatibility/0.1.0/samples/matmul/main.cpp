#include "../common/sample.hpp"
#include "matmul.hpp"

int main() {
  const int m = 300;
  const int n = 520;
  const int k = 200;
  const auto a = sample::random_values<tilec::half>(m * k);
  const auto b = sample::random_values<tilec::half>(k * n);
  std::vector<double> expected(m * n);
  for (int i = 0; i < m; ++i) {
    for (int p = 0; p < k; ++p) {
      const double factor = tilec::cast<float>(a[i * k + p]);
      for (int j = 0; j < n; ++j) expected[i * n + j] += factor * tilec::cast<float>(b[p * n + j]);
    }
  }

  const auto compute = [&](auto target) {
    sample::Buffer left(target, a);
    sample::Buffer right(target, b);
    sample::Buffer product(target, sample::not_a_number<tilec::half>(m * n));
    matmul::f16(target, {sample::cdiv(m, matmul::f16_TM), sample::cdiv(n, matmul::f16_TN)},
                tilec::view(left.data(), {m, k}), tilec::view(right.data(), {k, n}),
                tilec::view(product.data(), {m, n}));
    return product.read();
  };
  return sample::run(compute, expected, 0.02);  // float16 steps by 1/64 from 16 to 32
}
