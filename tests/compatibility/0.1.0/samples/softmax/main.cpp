#include "../common/sample.hpp"
#include "softmax.hpp"

int main() {
  const int rows = 100;
  const int columns = 3000;
  const auto x = sample::random_values<float>(rows * columns);
  std::vector<double> expected(x.size());
  for (int row = 0; row < rows; ++row) {
    double sum = 0;
    for (int i = row * columns; i < (row + 1) * columns; ++i) sum += expected[i] = std::exp(x[i]);
    for (int i = row * columns; i < (row + 1) * columns; ++i) expected[i] /= sum;
  }

  const auto compute = [&](auto target) {
    sample::Buffer in(target, x);
    sample::Buffer out(target, sample::not_a_number<float>(x.size()));
    softmax::rows(target, {rows}, tilec::view(in.data(), {rows, columns}),
                  tilec::view(out.data(), {rows, columns}));
    return out.read();
  };
  return sample::run(compute, expected, 1e-8);
}
