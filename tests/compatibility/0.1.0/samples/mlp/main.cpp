// Trains the network of mlp.py on a drawn picture, and writes that above the learnt one in mlp.ppm.
#include <algorithm>
#include <complex>
#include <numeric>

#include "../common/picture.hpp"
#include "../common/sample.hpp"
#include "mlp.hpp"

namespace {

// As in mlp.py.
constexpr int kWidth = 32;
constexpr int kBlockPixels = 64;
constexpr int kLayers = 4;

constexpr int kSide = 128;
constexpr int kPixels = kSide * kSide;
constexpr int kBatch = 512;
constexpr int kSteps = 600;

using Picture = std::vector<float>;

/// A five-petalled flower on a sky.
Picture draw() {
  Picture picture;
  for (int pixel = 0; pixel < kPixels; ++pixel) {
    const auto [row, column] = std::div(pixel, kSide);
    const std::complex<double> at(2.0 * column / kSide - 1, 2.0 * row / kSide - 1);
    const auto within = [&](double radius) {
      return 1 / (1 + std::exp(50 * (std::abs(at) - radius)));
    };
    const double petal = within(0.62 + 0.24 * std::cos(5 * std::arg(at)));
    const double heart = within(0.18);
    const auto mix = [&](double sky, double on_petal, double on_heart) {
      const double outer = sky + petal * (on_petal - sky);
      picture.push_back(static_cast<float>(outer + heart * (on_heart - outer)));
    };
    mix(0.25 + 0.2 * at.imag(), 0.95, 0.95);
    mix(0.55 + 0.2 * at.imag(), 0.1 + 0.7 * std::abs(at), 0.8);
    mix(0.9, 0.55, 0.1);
  }
  return picture;
}

/// Rows of learnt values, with what Adam keeps about them.
template <class Target>
class Parameters {
 public:
  Parameters(Target target, const std::vector<float>& start)
      : target_(target),
        rows_(static_cast<int>(start.size()) / kWidth),
        values_(target, start),
        gradient_(target, std::vector<float>(start.size())),
        moments_(target, std::vector<float>(2 * start.size())) {}

  auto values() { return tilec::view(values_.data(), {rows_, kWidth}); }
  auto gradient() { return tilec::view(gradient_.data(), {rows_, kWidth}); }
  void descend(float rate, int step) {
    mlp::descend(target_, {rows_}, values(), gradient(),
                 tilec::view(moments_.data(), {rows_, 2 * kWidth}), rate, step);
  }

 private:
  Target target_;
  int rows_;
  sample::Buffer<Target, float> values_;
  sample::Buffer<Target, float> gradient_;
  sample::Buffer<Target, float> moments_;
};

template <class Target>
Picture learn(Target target, const Picture& wanted) {
  std::vector<float> start = sample::random_values<float>(kLayers * kWidth * kWidth);
  for (float& weight : start) weight *= std::sqrt(3.0F / kWidth);
  Parameters weights(target, start);
  Parameters biases(target, std::vector<float>(kLayers * kWidth));

  std::vector<int32_t> shuffled(kPixels);
  std::iota(shuffled.begin(), shuffled.end(), 0);
  std::shuffle(shuffled.begin(), shuffled.end(), std::mt19937());
  sample::Buffer order(target, shuffled);
  sample::Buffer colours(target, wanted);
  sample::Buffer losses(target, std::vector<float>(kSteps));
  sample::Buffer one(target, std::vector<float>{1});
  const auto picture = tilec::view(colours.data(), {kPixels, 3});

  for (int step = 1; step <= kSteps; ++step) {
    const tilec::Grid grid = {kBatch / kBlockPixels};
    const auto batch = tilec::view(order.data() + step * kBatch % kPixels, {kBatch});
    const auto loss = tilec::view(losses.data() + step - 1, {1});
    mlp::measure(target, grid, weights.values(), biases.values(), picture, kSide, batch, loss);
    mlp::measure_backward(target, grid, weights.values(), biases.values(), picture, kSide, batch,
                          loss, weights.gradient(), biases.gradient(), nullptr,
                          tilec::view(one.data(), {1}));
    const float rate = 0.02F * static_cast<float>(kSteps - step) / kSteps;
    weights.descend(rate, step);
    biases.descend(rate, step);
    if (step == 1 || step % 100 == 0)
      std::printf("step %4d  loss %.5f\n", step, losses.read()[step - 1]);
  }
  mlp::paint(target, {kPixels / kBlockPixels}, weights.values(), biases.values(), picture, kSide);
  return colours.read();
}

Picture learn_anywhere(const Picture& wanted) {
#ifdef TILEC_HAS_CUDA
  if (sample::has_gpu()) return learn(tilec::cuda(), wanted);
#endif
  return learn(tilec::cpu, wanted);
}

}  // namespace

int main() {
  const Picture wanted = draw();
  const Picture learnt = learn_anywhere(wanted);
  double squares = 0;
  for (size_t i = 0; i < wanted.size(); ++i) squares += std::pow(learnt[i] - wanted[i], 2);
  const double decibels = -10 * std::log10(squares / static_cast<double>(wanted.size()));
  std::printf("PSNR %.1f dB\n", decibels);
  Picture both = wanted;
  both.insert(both.end(), learnt.begin(), learnt.end());
  return sample::write_picture("mlp.ppm", kSide, both) && decibels > 28 ? 0 : 1;
}
