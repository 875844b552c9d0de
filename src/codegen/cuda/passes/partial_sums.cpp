#include <algorithm>

#include "analysis/integers.hpp"
#include "analysis/memory.hpp"
#include "codegen/cuda/analysis/products.hpp"
#include "codegen/cuda/analysis/structure.hpp"
#include "codegen/cuda/passes/gpu_passes.hpp"
#include "ir/access.hpp"
#include "ir/queries.hpp"

// A GPU takes some nanoseconds for each atomic addition to one address, however many threads wait.

namespace tilec::codegen::cuda {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

/// Whether blocks may tell each other how far they are, which makes the time of an addition matter.
bool may_synchronise(const ir::Kernel& kernel) {
  const ir::UseCounts uses = ir::count_uses(*kernel.body);
  bool found = false;
  ir::walk(*kernel.body, [&](const Op& op) {
    const ir::MemoryOrder plain =
        op.kind == OpKind::Atomic ? ir::MemoryOrder::Relaxed : ir::MemoryOrder::Weak;
    found = found || op.kind == OpKind::Native || op.attributes.order > plain ||
            (op.kind == OpKind::Atomic && uses.contains(op.result()));
  });
  return found;
}

/// Whether it adds one number, to the same element of a parameter throughout the launch.
bool adds_to_a_total(const Op& op, const analysis::Integers& integers) {
  if (op.kind != OpKind::Atomic) return false;
  const std::function<bool(const Value*)> is_fixed = [&](const Value* index) {
    if (index->rank() == 0) return integers.is_fixed(index);
    return index->op != nullptr && index->op->is(ir::Pure) &&
           std::ranges::all_of(index->op->operands, is_fixed);
  };
  const ir::Access access(op);
  return op.attributes.atomic == ir::AtomicKind::Add &&
         op.attributes.scope != ir::MemoryScope::System &&
         ir::element_count(access.tile().shape) == 1 && ir::byte_size(access.tile().dtype) >= 4 &&
         is_parameter(access.array()) && std::ranges::all_of(access.indices(), is_fixed);
}

/// Why no thread of this kernel may hold back its additions, or nothing.
std::string obstacle_to_sums(const ir::Kernel& kernel) {
  const int threads = kernel.gpu->threads;
  if (threads < kWarpSize || padded(threads) != threads)
    return cat("a block has ", threads, " threads, and not a power of two from 32 on");
  if (!find_products(*kernel.body).empty()) return "the kernel has a matrix product";
  if (may_synchronise(kernel))
    return "blocks may watch each other, through an atomic's result, a memory order or a snippet";
  return "";
}

}  // namespace

void keep_partial_sums(ir::Kernel& kernel, Remarks& remarks) {
  constexpr size_t kMostSums = 16;
  ir::GpuVariant& gpu = *kernel.gpu;
  if (gpu.tier != ir::Tier::Aligned || gpu.checked) return;
  const analysis::Integers integers(kernel);
  std::vector<Op*> sums;
  std::set<int> others;  // the parameters that are used in any other way
  ir::walk(*kernel.body, [&](Op& op) {
    if (sums.size() < kMostSums && adds_to_a_total(op, integers)) return sums.push_back(&op);
    for (const analysis::Effect effect : analysis::effects_of(op)) {
      if (is_parameter(effect.root)) others.insert(effect.root->index());
    }
  });
  const std::string obstacle = sums.empty() ? "" : obstacle_to_sums(kernel);
  std::set<int> totals;
  for (Op* sum : sums) {
    const int total = sum->operands[0]->index();
    if (!obstacle.empty() || others.contains(total)) {
      remark(remarks, *sum, "these additions to one element are not summed in registers first",
             {obstacle.empty() ? "the kernel uses this array in another way too" : obstacle});
      continue;
    }
    sum->attributes.accumulates = gpu.is_persistent = true;
    totals.insert(total);
  }
  if (!kernel.arrays_may_alias) return;
  ir::Builder build = ir::Builder::at_start(*kernel.body);
  for (const int total : totals) {
    for (const int other : others)
      build.create(OpKind::AssumeApart,
                   {kernel.body->argument(total), kernel.body->argument(other)});
  }
}

}  // namespace tilec::codegen::cuda
