// Fits the transformer of train.py to a text, and prints its loss at each step. The first weights
// and the batches go to weights.bin and letters.bin, from which follow.py repeats the run.
#include <algorithm>
#include <fstream>
#include <numeric>
#include <string_view>

#include "../common/sample.hpp"
#include "train.hpp"

namespace {

// As in train.py.
constexpr int kContext = 64;
constexpr int kWeights = 120384;

constexpr int kTexts = 8;  // in a batch
constexpr int kBatch = kTexts * kContext;
constexpr int kSteps = 200;
constexpr float kRate = 0.003F;

constexpr std::string_view kText =
    "The tiler begins at the middle of the room and works towards the walls. She lays one tile, "
    "then the tile beside it, then the tile beside that, and she never kneels on one that is wet. "
    "At the walls the tiles no longer fit, so she measures each gap twice and cuts each tile once. "
    "When the last is down she walks back over the floor, from the walls to the middle, and taps "
    "every tile in turn. A tile that rings is sound, and a tile that rattles must come up again. ";

/// The letters of every step's batch, and then the letters that follow those.
std::vector<int32_t> draw_batches() {
  std::mt19937 engine;
  std::vector<int32_t> letters(size_t{2} * kSteps * kBatch);
  for (int first = 0; first < kSteps * kBatch; first += kContext) {
    const std::string_view text = kText.substr(engine() % (kText.size() - kContext));
    std::copy_n(text.begin(), kContext, letters.begin() + first);
    std::copy_n(text.begin() + 1, kContext, letters.begin() + first + letters.size() / 2);
  }
  return letters;
}

template <class T>
bool save(const char* path, const std::vector<T>& values) {
  std::ofstream file(path, std::ios::binary);
  file.write(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
  return file.flush().good();
}

/// Gives the last loss.
template <class Target>
double fit(Target target, const std::vector<float>& start, const std::vector<int32_t>& batches) {
  using Floats = sample::Buffer<Target, float>;
  const std::vector<float> zeros(kWeights);
  Floats weights(target, start);
  Floats gradient(target, zeros);
  Floats means(target, zeros);
  Floats squares(target, zeros);
  Floats losses(target, std::vector<float>(kBatch));
  sample::Buffer letters(target, batches);
  const auto all = [](Floats& values) { return tilec::view(values.data(), {kWeights}); };
  const auto batch = [&](int index) {
    return tilec::view(letters.data() + index * kBatch, {kTexts, kContext});
  };
  const auto each_loss = tilec::view(losses.data(), {kBatch});

  double loss = 0;
  for (int step = 0; step < kSteps; ++step) {
    Floats shares(target, std::vector<float>(kBatch, 1.0F / kBatch));  // the gradient of their mean
    train::losses(target, all(weights), batch(step), batch(kSteps + step), each_loss);
    train::losses_backward(target, all(weights), batch(step), batch(kSteps + step), each_loss,
                           all(gradient), tilec::view(shares.data(), {kBatch}));
    train::descend(target, {sample::cdiv(kWeights, 1024)}, all(weights), all(gradient), all(means),
                   all(squares), kRate, step + 1);
    const std::vector<float> found = losses.read();
    loss = std::accumulate(found.begin(), found.end(), 0.0) / kBatch;
    std::printf("step %3d  loss %.7f\n", step + 1, loss);
  }
  return loss;
}

double fit_anywhere(const std::vector<float>& start, const std::vector<int32_t>& batches) {
#ifdef TILEC_HAS_CUDA
  if (sample::has_gpu()) return fit(tilec::cuda(), start, batches);
#endif
  return fit(tilec::cpu, start, batches);
}

}  // namespace

int main() {
  std::vector<float> start = sample::random_values<float>(kWeights);
  for (float& weight : start) weight *= 0.1F;
  const std::vector<int32_t> batches = draw_batches();
  if (!save("weights.bin", start) || !save("letters.bin", batches)) {
    std::perror("cannot write weights.bin and letters.bin");
    return 1;
  }
  return fit_anywhere(start, batches) < 0.5 ? 0 : 1;
}
