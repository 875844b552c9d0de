#include "../common/sample.hpp"
#include "attention.hpp"

namespace {

constexpr int kHeads = 2;
constexpr int kLength = 200;
constexpr int kWidth = attention::causal_D;
constexpr int kCount = kHeads * kLength * kWidth;
constexpr float kScale = 0.5F;

using Values = std::vector<tilec::half>;

std::vector<double> causal_attention(const Values& q, const Values& k, const Values& v) {
  const auto at = [](const Values& values, int row, int column) -> double {
    return tilec::cast<float>(values[row * kWidth + column]);
  };
  std::vector<double> out(kCount);
  for (int query = 0; query < kHeads * kLength; ++query) {
    double sum = 0;
    for (int key = query / kLength * kLength; key <= query; ++key) {
      double score = 0;
      for (int d = 0; d < kWidth; ++d) score += at(q, query, d) * at(k, key, d);
      const double weight = std::exp(kScale * score);
      sum += weight;
      for (int d = 0; d < kWidth; ++d) out[query * kWidth + d] += weight * at(v, key, d);
    }
    for (int d = 0; d < kWidth; ++d) out[query * kWidth + d] /= sum;
  }
  return out;
}

}  // namespace

int main() {
  const auto q = sample::random_values<tilec::half>(kCount);
  const auto k = sample::random_values<tilec::half>(kCount);
  const auto v = sample::random_values<tilec::half>(kCount);

  const auto compute = [&](auto target) {
    sample::Buffer queries(target, q);
    sample::Buffer keys(target, k);
    sample::Buffer values(target, v);
    sample::Buffer out(target, sample::not_a_number<tilec::half>(kCount));
    const auto view = [](auto& buffer) {
      return tilec::view(buffer.data(), {kHeads, kLength, kWidth});
    };
    attention::causal(target, {sample::cdiv(kLength, attention::causal_TM), kHeads}, view(queries),
                      view(keys), view(values), view(out), kScale);
    return out.read();
  };
  return sample::run(compute, causal_attention(q, k, v), 2e-3);
}
