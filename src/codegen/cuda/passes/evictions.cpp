#include <algorithm>
#include <utility>

#include "analysis/integers.hpp"
#include "codegen/cuda/analysis/products.hpp"
#include "codegen/cuda/analysis/runs.hpp"
#include "codegen/cuda/analysis/structure.hpp"
#include "codegen/cuda/passes/gpu_passes.hpp"

namespace tilec::codegen::cuda {
namespace {

using ir::Eviction;
using ir::Op;
using ir::OpKind;

/// The Loads or the Stores that move a block's own box of a parameter, in the widest vectors.
std::vector<Op*> find_streams(const ir::Region& body, OpKind kind,
                              const analysis::Integers& integers) {
  std::vector<Op*> found = ir::find_ops(body, kind);
  std::erase_if(found, [&](const Op* op) {
    const ir::Attributes& form = op->attributes;
    return !form.aligned || form.accumulates || !is_parameter(op->operands[0]) ||
           form.count * ir::byte_size(op->operands[0]->dtype()) != kVectorBytes ||
           integers.has_fixed_place(*op);
  });
  return found;
}

/// The copies for the last loop that reads an array, if an earlier loop has read it too.
std::vector<Op*> find_last_passes(const ir::Region& body) {
  struct Passes {
    const Op* loop = nullptr;
    int count = 0;
    std::vector<Op*> copies;  ///< for that loop
  };
  std::unordered_map<const ir::Value*, Passes> of_array;
  std::unordered_map<const ir::Value*, std::vector<Op*>> waiting;  // in each pipeline
  ir::walk(body, [&](Op& op) {
    if (op.kind == OpKind::AsyncLoad) waiting[op.operands[0]].push_back(&op);
    if (op.kind != OpKind::TakeStage) return;
    for (Op* copy : std::exchange(waiting[op.operands[0]], {})) {
      Passes& passes = of_array[copy->operands[1]];
      if (passes.loop != enclosing_loop(op)) passes = {enclosing_loop(op), passes.count + 1, {}};
      passes.copies.push_back(copy);
    }
  });
  std::vector<Op*> found;
  for (const auto& [array, passes] : of_array) {
    if (passes.count > 1) std::ranges::copy(passes.copies, std::back_inserter(found));
  }
  return found;
}

/// Left to itself, ptxas reduces one tile, and so waits for it, before it starts to load the next.
void start_together(Op& load) {
  const auto end = load.parent->ops.rend();
  const auto found =
      std::find_if(std::make_reverse_iterator(load.position), end, [](const auto& op) {
        return !op->is(ir::Pure) || std::ranges::any_of(op->result_values(), in_registers);
      });
  if (found == end) return;
  Op& previous = **found;
  const bool has_fence = previous.kind == OpKind::StartLoads;
  if (has_fence || previous.attributes.eviction == Eviction::Last)
    ir::Builder::after(load).create(OpKind::StartLoads, {});
  if (has_fence) previous.erase();
}

}  // namespace

void choose_evictions(ir::Kernel& kernel) {
  const ir::Region& body = *kernel.body;
  if (!ir::is_backward(kernel) || kernel.launch.block_dim > 0 || kernel.gpu->is_persistent ||
      !find_products(body).empty())
    return;
  const bool reduces = !ir::find_ops(body, OpKind::Reduce).empty();
  const auto is_in_loop = [](const Op* op) { return enclosing_loop(*op) != nullptr; };
  const analysis::Integers integers(kernel);
  const std::vector<Op*> stores = find_streams(body, OpKind::Store, integers);
  std::vector<Op*> loads = find_streams(body, OpKind::Load, integers);
  std::erase_if(loads, is_in_loop);  // where a hint would cost registers
  for (Op* load : loads) {
    load->attributes.eviction = Eviction::Last;
    if (reduces) start_together(*load);
  }
  // These and the stores would push out the rows that other blocks have yet to read again.
  const std::vector<Op*> last_passes = find_last_passes(body);
  for (Op* copy : last_passes) copy->attributes.eviction = Eviction::First;
  for (Op* store : stores) {
    if (!last_passes.empty()) {
      store->attributes.eviction = Eviction::First;
    } else if (!loads.empty() && !is_in_loop(store)) {
      store->attributes.eviction = Eviction::Last;
    }
  }
}

}  // namespace tilec::codegen::cuda
