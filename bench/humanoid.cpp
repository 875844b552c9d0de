// Times a recorded step, for simulators.py: `humanoid STEPS RUNS FILE`. Prints the least seconds
// that the steps took, and writes the joints' positions after them to the file. On a GPU it first
// calls the step, and then replays it as a CUDA graph.
#include "humanoid.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <fstream>
#include <string>
#include <vector>

#ifdef TILEC_HAS_CUDA
#include <cuda_runtime_api.h>

const auto kTarget = tilec::cuda(cudaStreamPerThread);
void fetch(void* to, const void* from, size_t bytes) {
  cudaMemcpy(to, from, bytes, cudaMemcpyDeviceToHost);
}
double now() {
  cudaDeviceSynchronize();
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}
#else
const auto kTarget = tilec::cpu;
void fetch(void* to, const void* from, size_t bytes) { std::memcpy(to, from, bytes); }
double now() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }
#endif

int main(int /*count*/, char** arguments) {
  humanoid::step_state state(kTarget);
  const auto time = [&](const auto& step) {
    double least = INFINITY;
    for (int run = 0; run < std::stoi(arguments[2]); ++run) {
      state.reset();
      const double start = now();
      for (int i = 0, steps = std::stoi(arguments[1]); i < steps; ++i) step();
      least = std::min(least, now() - start);
    }
    std::printf("seconds: %g\n", least);
  };
  time([&] { humanoid::step(kTarget, state); });
#ifdef TILEC_HAS_CUDA
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal);
  humanoid::step(kTarget, state);
  cudaStreamEndCapture(cudaStreamPerThread, &graph);
  if (cudaGraphInstantiate(&replay, graph, 0) != cudaSuccess) return 1;
  time([&] { cudaGraphLaunch(replay, cudaStreamPerThread); });
#endif
  std::vector<char> poses(state.qpos.size() * sizeof(float));
  fetch(poses.data(), state.qpos.data(), poses.size());
  std::ofstream(arguments[3], std::ios::binary).write(poses.data(), poses.size());
}
