// The host's time for a call of a host function, beside the same launches written by hand, whose
// temporaries are allocated beforehand. On a GPU it also replays a call from a graph.
#include <algorithm>
#include <chrono>
#include <functional>

#include "../../samples/common/sample.hpp"
#include "functions.hpp"

namespace {

constexpr int kLength = 64;

template <class Target>
struct Vector : sample::Buffer<Target, float> {
  Vector(Target target, float value)
      : sample::Buffer<Target, float>(target, std::vector<float>(kLength, value)) {}
  tilec::View<float, 1> view = tilec::view(this->data(), {kLength});
};

double median(std::vector<double> samples) {
  std::sort(samples.begin(), samples.end());
  return samples[samples.size() / 2];
}

/// The two take turns, in batches that are too short to fill a GPU's queue of launches.
void compare(const char* device, const char* name, const std::function<void()>& wait,
             const std::function<void()>& call, const std::function<void()>& by_hand) {
  constexpr int kBatch = 100;
  constexpr int kRounds = 1001;
  const auto microseconds = [&](const std::function<void()>& work) {
    wait();
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < kBatch; ++i) work();
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    return time.count() / kBatch;
  };
  std::vector<double> calls(kRounds);
  std::vector<double> launches(kRounds);
  for (int round = 0; round < kRounds; ++round) {
    calls[round] = microseconds(call);
    launches[round] = microseconds(by_hand);
  }
  std::printf("%s, %s: %.3f us a call, %.3f us by hand, %+.3f us\n", device, name, median(calls),
              median(launches), median(calls) - median(launches));
}

template <class Target>
bool time_calls(const char* device, Target target, const std::function<void()>& wait) {
  Vector x(target, 1);
  Vector y(target, 2);
  Vector first(target, NAN);
  Vector second(target, NAN);
  Vector out(target, NAN);
  Vector ours(target, NAN);
  const auto add = [&](const auto& from, const auto& to) {
    functions::add(target, {1}, from.view, y.view, to.view);
  };
  compare(
      device, "one launch", wait, [&] { functions::once(target, x.view, y.view, ours.view); },
      [&] { add(x, out); });
  compare(
      device, "three launches and two temporaries", wait,
      [&] { functions::thrice(target, x.view, y.view, ours.view); },
      [&] {
        add(x, first);
        add(first, second);
        add(second, out);
      });
  wait();
  return sample::report(device, ours.read(), std::vector<double>(kLength, 7), 0);
}

#ifdef TILEC_HAS_CUDA
/// Each replay adds 3 y to what the last one left. Plain calls run between them.
bool replay(cudaStream_t stream) {
  using sample::check;
  constexpr int kReplays = 10;
  const tilec::Cuda gpu = tilec::cuda(stream);
  Vector x(gpu, 1);
  Vector y(gpu, 2);
  Vector between(gpu, NAN);
  cudaGraph_t graph = nullptr;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  functions::thrice(gpu, x.view, y.view, x.view);
  check(cudaStreamEndCapture(stream, &graph));
  cudaGraphExec_t executable = nullptr;
  check(cudaGraphInstantiateWithFlags(&executable, graph, 0));
  for (int i = 0; i < kReplays; ++i) {
    check(cudaGraphLaunch(executable, stream));
    functions::thrice(gpu, y.view, y.view, between.view);
  }
  check(cudaStreamSynchronize(stream));
  check(cudaGraphExecDestroy(executable));
  check(cudaGraphDestroy(graph));
  return sample::report("cuda graph", x.read(), std::vector<double>(kLength, 1 + 6 * kReplays), 0);
}
#endif

}  // namespace

int main() {
  bool right = time_calls("cpu", tilec::cpu, [] {});
#ifdef TILEC_HAS_CUDA
  if (sample::has_gpu()) {
    cudaStream_t stream = nullptr;
    sample::check(cudaStreamCreate(&stream));
    right = replay(stream) && right;  // captures the very first call
    right = time_calls("cuda", tilec::cuda(stream), cudaDeviceSynchronize) && right;
    right = replay(stream) && right;
  }
#endif
  return right ? 0 : 1;
}
