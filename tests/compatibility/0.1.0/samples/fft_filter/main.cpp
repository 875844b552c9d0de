// Takes a whine out of some low tones.
#include "../common/sample.hpp"
#include "fft_filter.hpp"

int main() {
  const int count = 200;
  const int length = fft_filter::apply_LENGTH;
  const int cutoff = 20;  // in cycles a signal
  std::vector<float> noisy;
  std::vector<double> clean;
  for (int signal = 0; signal < count; ++signal) {
    for (int i = 0; i < length; ++i) {
      const auto tone = [&](int cycles) {
        return std::sin(2 * M_PI * cycles * i / length + signal);
      };
      clean.push_back(tone(signal % cutoff));
      noisy.push_back(static_cast<float>(clean.back() + 0.5 * tone(cutoff + signal % 100)));
    }
  }
  std::vector<float> low_pass(length);
  for (int i = 0; i < length; ++i) low_pass[i] = std::min(i, length - i) < cutoff ? 1 : 0;

  const auto compute = [&](auto target) {
    sample::Buffer signals(target, noisy);
    sample::Buffer gains(target, low_pass);
    fft_filter::apply(target, {count}, tilec::view(signals.data(), {count, length}),
                      tilec::view(gains.data(), {length}));
    return signals.read();
  };
  return sample::run(compute, clean, 1e-5);
}
