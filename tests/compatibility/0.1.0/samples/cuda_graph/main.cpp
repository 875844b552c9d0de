// An entry point only enqueues work on its stream, so a CUDA graph can capture it.
#include <cuda_runtime_api.h>

#include "../common/sample.hpp"
#include "graph_kernels.hpp"

int main() {
  using sample::check;
  if (!sample::has_gpu()) {
    std::puts("skipped: there is no GPU");
    return 0;
  }
  const int n = 100'000;
  const int replays = 10;
  cudaStream_t stream = nullptr;
  check(cudaStreamCreate(&stream));
  const tilec::Cuda gpu = tilec::cuda(stream);
  sample::Buffer ones(gpu, std::vector<float>(n, 1));
  sample::Buffer even(gpu, std::vector<float>(n, 0));
  sample::Buffer odd(gpu, sample::not_a_number<float>(n));
  const auto add_one = [&](auto& from, auto& to) {
    graph_kernels::add(gpu, {sample::cdiv(n, graph_kernels::add_TILE)},
                       tilec::view(from.data(), {n}), tilec::view(ones.data(), {n}),
                       tilec::view(to.data(), {n}));
  };

  cudaGraph_t graph = nullptr;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  add_one(even, odd);
  add_one(odd, even);
  check(cudaStreamEndCapture(stream, &graph));

  cudaGraphExec_t executable = nullptr;
  check(cudaGraphInstantiateWithFlags(&executable, graph, 0));
  for (int i = 0; i < replays; ++i) check(cudaGraphLaunch(executable, stream));
  check(cudaStreamSynchronize(stream));
  check(cudaGraphExecDestroy(executable));
  check(cudaGraphDestroy(graph));
  check(cudaStreamDestroy(stream));
  return sample::report("cuda graph", even.read(), std::vector<double>(n, 2 * replays), 0) ? 0 : 1;
}
