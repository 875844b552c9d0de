#include <algorithm>

#include "codegen/cuda/analysis/layout.hpp"
#include "codegen/cuda/analysis/products.hpp"
#include "codegen/cuda/analysis/structure.hpp"
#include "codegen/cuda/architectures.hpp"
#include "codegen/cuda/passes/gpu_passes.hpp"
#include "ir/control.hpp"
#include "passes/passes.hpp"
#include "support/text.hpp"

// A gradient has `g == 0 ? 0 : g * slope`, lest the slope be infinite. If a sum is finite, so is
// each of its terms, and one test of a sum that the kernel has anyway then stands for all of those.

namespace tilec::codegen::cuda {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

/// The sum of all the elements of a tile, if the kernel's body has that in front of `place`.
Value* total_of(const Value* tile, const Op& place, const Users& users) {
  if (ir::element_count(tile->shape()) == 1) return nullptr;
  for (const Op* user : users.at(tile)) {
    if (user->parent != place.parent || !precedes(*user, place)) continue;
    const bool sums = user->kind == OpKind::Reduce && ir::simple_combiner(*user) == OpKind::Add;
    if (sums && ir::element_count(user->result()->shape()) == 1) return user->result();
    if ((!sums && user->kind != OpKind::Reshape) || !users.contains(user->result())) continue;
    if (Value* total = total_of(user->result(), place, users)) return total;
  }
  return nullptr;
}

/// One number, known in front of `place`, that is finite only if all of a guard's slopes are.
Value* witness_of(const Op& guard, const Op& place, const Users& users) {
  Value* slope = guarded_slope(guard);
  if (slope == nullptr || slope->rank() == 0) return nullptr;
  Value* one = splatted(slope);
  if (one == nullptr) return total_of(slope, place, users);
  const bool is_known = one->op != nullptr && one->op->results.size() == 1 &&
                        one->home() == place.parent && precedes(*one->op, place);
  return is_known ? one : nullptr;
}

/// The most registers that tiles take in a thread while it waits for a reduction, if it takes the
/// first arm of `branch`.
int64_t registers_over_reductions(const ir::Kernel& kernel, const Op& branch) {
  std::vector<const Op*> order;
  const std::function<void(const ir::Region&)> visit = [&](const ir::Region& region) {
    for (const auto& op : region.ops) {
      order.push_back(op.get());
      for (const auto& inner : op->regions) {
        if (inner.get() != &branch.region(1)) visit(*inner);
      }
    }
  };
  visit(*kernel.body);
  std::unordered_set<const Value*> live;
  int64_t most = 0;
  for (auto op = order.rbegin(); op != order.rend(); ++op) {
    for (const auto& result : (*op)->results) live.erase(result.get());
    if ((*op)->kind == OpKind::Reduce) {
      int64_t bytes = 0;
      for (const Value* tile : live)
        bytes += padded_count(tile->shape()) * ir::byte_size(tile->dtype());
      most = std::max(most, bytes / 4 / kernel.gpu->threads);
    }
    for (Value* operand : (*op)->operands) {
      if (in_registers(operand) && !operand->constant() && splatted(operand) == nullptr)
        live.insert(operand);
    }
  }
  return most;
}

/// Whether some function of floats takes more than one instruction, and so registers of its own.
/// The two arms would then spill, or leave room for fewer blocks than one did.
bool has_exact_functions(const ir::Region& body) {
  bool found = false;
  ir::walk(body, [&](const Op& op) {
    found = found ||
            ((op.is(ir::Costly) || op.kind == OpKind::Div) && ir::is_float(op.result()->dtype()) &&
             op.attributes.rounding != ir::Rounding::Approximate);
  });
  return found;
}

/// Left to itself, ptxas would give every block the registers that the guarded arm needs.
void bound_registers(ir::Kernel& kernel, const Op& branch) {
  constexpr int64_t kMostBlocks = 16;
  constexpr int64_t kSpare = 16;  // for addresses, and for the element at hand
  ir::GpuVariant& gpu = *kernel.gpu;
  const int64_t each = (registers_over_reductions(kernel, branch) + kSpare + 7) / 8 * 8;
  const int registers = architecture(cat(gpu.architecture)).registers;
  const int64_t resident = std::min<int64_t>(registers / each, gpu.architecture < 80 ? 1024 : 1536);
  gpu.blocks_per_processor =
      static_cast<int>(std::clamp<int64_t>(resident / gpu.threads, 1, kMostBlocks));
}

}  // namespace

void skip_slope_guards(ir::Kernel& kernel) {
  constexpr int kLeastPerThread = 8;
  ir::Region& body = *kernel.body;
  bool is_straight = ir::is_backward(kernel) && kernel.launch.block_dim == 0 &&
                     kernel.gpu->tier == ir::Tier::Aligned && !kernel.gpu->is_persistent &&
                     find_products(body).empty();
  ir::walk(body, [&](const Op& op) { is_straight = is_straight && !ir::Loop::matches(op); });
  if (!is_straight || has_exact_functions(body)) return;
  const Users users = find_users(body);
  std::vector<Op*> guards = ir::find_ops(body, OpKind::Select);
  const auto first = std::ranges::find_if(guards, [&](Op* guard) {
    return witness_of(*guard, *ancestor_in(body, guard), users) != nullptr &&
           splatted(guarded_slope(*guard)) == nullptr &&
           padded_count(guard->result()->shape()) >= int64_t{kLeastPerThread} * kernel.gpu->threads;
  });
  if (first == guards.end()) return;

  std::unordered_set<const Value*> witnesses;
  ir::ValueMap unguarded;
  for (auto guard = first; guard != guards.end(); ++guard) {
    if (const Value* witness = witness_of(**guard, *ancestor_in(body, *first), users)) {
      witnesses.insert(witness);
      unguarded[(*guard)->result()] = (*guard)->operands[2];
    }
  }
  // The arms part as early as they can, since whatever they share stays in registers.
  ir::Values tested;
  for (const auto& op : body.ops) {
    if (op->results.size() == 1 && witnesses.contains(op->result())) tested.push_back(op->result());
  }
  ir::Builder build = ir::Builder::after(*tested.back()->op);
  Value* finite = build.boolean(true);
  for (Value* witness : tested)
    finite = build.apply(OpKind::And, {finite, build.is_finite(build.reshape(witness, {}))});
  finite->name = "slopes_are_finite";
  Op& branch = build.branch(finite);
  ir::Region& usual = branch.region(0);
  while (body.ops.back().get() != &branch)
    (*std::next(branch.position))->move_before(usual, usual.ops.end());
  ir::ValueMap copies;
  ir::copy_region(usual, branch.region(1), copies);
  ir::replace_uses(usual, unguarded);
  passes::remove_dead_code(kernel);
  bound_registers(kernel, branch);
}

}  // namespace tilec::codegen::cuda
