#include <algorithm>
#include <map>

#include "analysis/divergence.hpp"
#include "analysis/integers.hpp"
#include "codegen/cuda/analysis/needs.hpp"
#include "codegen/cuda/analysis/products.hpp"
#include "codegen/cuda/analysis/runs.hpp"
#include "codegen/cuda/analysis/slices.hpp"
#include "codegen/cuda/analysis/structure.hpp"
#include "codegen/cuda/passes/gpu_passes.hpp"

namespace tilec::codegen::cuda {
namespace {

using ir::Op;
using ir::OpKind;

constexpr int kMostThreads = 1024;

/// About 64 bytes a thread keep enough of them in flight, and outweigh the work on addresses; in a
/// small tile, each still has a whole vector. Every
/// warp pays for a reduction, so a large tile that has one gets fewer.
int64_t threads_for_tiles(int64_t elements, int element_bytes, bool reduces) {
  const int64_t each = element_bytes <= 2 ? 32 : 16;
  const int64_t usual = std::clamp<int64_t>(
      elements / each, std::min<int64_t>(elements * element_bytes / kVectorBytes, 128), 256);
  return std::max(usual, elements / (reduces ? 64 : 32));
}

/// Work on several tiles has as many bytes in flight with half the elements, and so needs fewer
/// registers. Two tiles that must outlast a reduction need as many as three that just stream.
int64_t threads_for_streams(const ir::Kernel& kernel, int64_t elements, bool reduces) {
  const analysis::Integers integers(kernel);
  const auto streams = [&](const Op* load) {
    return padded_count(load->result()->shape()) == elements &&
           (!reduces || (enclosing_loop(*load) == nullptr && !integers.has_fixed_place(*load)));
  };
  const int64_t tiles = std::ranges::count_if(ir::find_ops(*kernel.body, OpKind::Load), streams);
  return tiles < (reduces ? 2 : 3) ? 0 : std::min<int64_t>(elements / 16, reduces ? 256 : 512);
}

/// A product of few rows has few accumulators, and still a large factor to move, or to make.
int64_t threads_for_factors(const Op& op) {
  const Mma product = Mma::of(op);
  const int64_t warps =
      std::max<int64_t>(product.m / kBand, 1) * std::max<int64_t>(product.n / kStrip, 1);
  const int64_t moving =
      std::min<int64_t>(std::max(product.m, product.n) * product.k / 16, kWarpgroup);
  const int64_t making = Source::of(op.operands[1]).is_loaded() ? 0 : product.n * product.k / 64;
  return std::min({std::max(moving, making), warps * kWarpSize, int64_t{2} * kWarpgroup});
}

int64_t threads_for_products(const ir::Kernel& kernel, const std::vector<Op*>& products) {
  std::map<const ir::Region*, int64_t> accumulators;
  int64_t most = 0;
  int64_t rows = 0;
  int64_t least = 0;
  bool tensor = false;
  for (const Op* op : products) {
    const ir::Value* result = op->result();
    int64_t size = padded_count(result->shape());
    if (needs_promotion(*op) && size < int64_t{128} * 256) size *= 2;  // larger ones go by halves
    most = std::max(most, accumulators[op->parent] += size * ir::byte_size(result->dtype()) / 4);
    rows = std::max(rows, padded(result->shape().end()[-2]));
    tensor = tensor || fits_tensor_cores(*op);
    least = std::max(least, threads_for_factors(*op));
    // A persistent block has no second one beside it, to work through its epilogues.
    const Op* loop = enclosing_loop(*op);
    loop = loop != nullptr ? enclosing_loop(*loop) : nullptr;
    if (kernel.gpu->tier == ir::Tier::Hopper && loop != nullptr && is_persistent(kernel, *loop) &&
        size >= int64_t{128} * 128)
      least = int64_t{2} * kWarpgroup;
  }
  // A thread holds up to 128 accumulators of tensor cores, or 64 that it works on itself.
  if (!tensor) return std::clamp<int64_t>(most / 64, std::min<int64_t>(most / 16, 128), 512);
  if (has_chained_products(kernel)) return std::clamp<int64_t>(rows * 2, 128, 256);
  return std::clamp<int64_t>(padded(most) / 128, std::max(least, std::min<int64_t>(most / 16, 128)),
                             512);
}

/// A factorisation has work for a thread a row, and a solve for a warp to every few columns. More
/// would only take the room of other blocks.
int64_t most_threads_for_triangles(const ir::Kernel& kernel) {
  int64_t most = 0;
  ir::walk(*kernel.body, [&](const Op& op) {
    if (op.kind == OpKind::Cholesky) most = std::max(most, op.result()->shape()[0]);
    if (op.kind == OpKind::TriangularSolve)
      most = std::max(most, op.result()->shape()[1] * kWarpSize / 4);
  });
  return most > 0 ? most : kMostThreads;
}

/// The tiles that go from memory to the tensor cores with no stop in registers.
std::unordered_set<const ir::Value*> loaded_factors(const std::vector<Op*>& products) {
  std::unordered_set<const ir::Value*> found;
  for (const Op* op : products) {
    for (ir::Value* factor : {op->operands[0], op->operands[1]}) {
      if (!fits_tensor_cores(*op) || ir::byte_size(factor->dtype()) != 2 ||
          !Source::of(factor).is_loaded())
        continue;
      for (found.insert(factor); factor->op->is(ir::Rearranges); found.insert(factor))
        factor = factor->op->operands[0];
    }
  }
  return found;
}

/// A snippet with a barrier. Threads that are no lanes would never get to it.
const Op* find_native_barrier(const ir::Kernel& kernel) {
  for (const Op* op : ir::find_ops(*kernel.body, OpKind::Native)) {
    const std::string& code = op->attributes.text;
    if (code.find("__syncthreads") != code.npos || code.find("WP_TILE_SYNC") != code.npos)
      return op;
  }
  return nullptr;
}

}  // namespace

void choose_threads(ir::Kernel& kernel) {
  const int lanes = kernel.launch.block_dim;
  if (lanes > kMostThreads) {
    throw CompileError(ErrorKind::Limit, kernel.location,
                       cat("a block has at most ", kMostThreads, " lanes on CUDA, not ", lanes));
  }
  const std::vector<Op*> products = ir::find_ops(*kernel.body, OpKind::MatMul);
  const auto unheld =
      loaded_factors(kernel.gpu->tier == ir::Tier::Hopper ? products : std::vector<Op*>());
  int64_t largest = 1;
  int widest_loaded = 0;
  bool together = lanes == 0;
  bool uses_lanes = false;
  ir::walk(*kernel.body, [&](const Op& op) {
    for (const auto& result : op.results) {
      if (result->type.is_tile() && !unheld.contains(result.get()))
        largest = std::max(largest, padded_count(result->shape()));
    }
    if (op.kind == OpKind::Load || (op.kind == OpKind::Gather && may_have_runs(op)))
      widest_loaded = std::max(widest_loaded, ir::byte_size(op.result()->dtype()));
    uses_lanes = uses_lanes || op.attributes.per_lane || op.kind == OpKind::LaneId ||
                 op.kind == OpKind::ThreadId || op.kind == OpKind::LanesToTile;
    together = together || (op.kind == OpKind::Alloc && !op.attributes.per_lane) ||
               (!op.is(ir::Control) && analysis::is_collective(op));
  });
  kernel.gpu->lanes_are_independent = !together;
  const bool reduces = !ir::find_ops(*kernel.body, OpKind::Reduce).empty();
  int64_t wanted = lanes > 0
                       ? largest / 64
                       : threads_for_tiles(largest, widest_loaded > 0 ? widest_loaded : 4, reduces);
  wanted = std::min(wanted, std::max(most_threads_for_triangles(kernel), largest / 64));
  if (lanes == 0) wanted = std::max(wanted, threads_for_streams(kernel, largest, reduces));
  if (!products.empty())
    wanted =
        std::max(threads_for_products(kernel, products), std::min<int64_t>(largest / 128, 256));
  // Lanes that only keep a product company take no threads.
  const int least = products.empty() || uses_lanes ? std::max(kWarpSize, lanes) : kWarpSize;
  wanted = std::clamp<int64_t>(wanted, least, kMostThreads);
  const Op* barrier = find_native_barrier(kernel);
  kernel.gpu->threads =
      together ? static_cast<int>(padded(barrier != nullptr ? least : wanted)) : lanes;
  if (barrier != nullptr && kernel.gpu->threads != lanes) {
    throw CompileError(
        ErrorKind::Unsupported, barrier->location,
        cat("on CUDA, a kernel that has both tiles and a snippet with a barrier needs a "
            "`block_dim` that is a power of two, at least 32, and not ",
            lanes));
  }
}

void pack_warps(ir::Kernel& kernel) {
  ir::GpuVariant& gpu = *kernel.gpu;
  const Needs needs(kernel);
  gpu.packs_warps = kernel.launch.block_dim == 0 && needs.threads == kWarpSize && !gpu.checked &&
                    needs.shared_bytes == 0 && needs.workspace_bytes == 0 && !gpu.is_persistent &&
                    ir::find_ops(*kernel.body, OpKind::Routine).empty();
}

}  // namespace tilec::codegen::cuda
