#include "analysis/divergence.hpp"
#include "codegen/cpu/lane_costs.hpp"
#include "codegen/cpu/passes.hpp"
#include "codegen/cpu/split_lanes.hpp"
#include "codegen/cpu/terms.hpp"
#include "ir/access.hpp"
#include "passes/components.hpp"

namespace tilec::codegen::cpu {
namespace {

using ir::Op;
using ir::OpKind;

bool takes_lock(const Op& op) {
  return passes::is_relaxed_float_atomic(op) && op.attributes.scope != ir::MemoryScope::Block;
}

/// Whether only a few cheap operations lie between this atomic operation and another.
bool can_pass_lock_on(const Op& atomic) {
  constexpr int kFurthest = 12;
  auto next = std::next(atomic.position);
  for (int i = 0; i < kFurthest && next != atomic.parent->ops.end(); ++i, ++next) {
    if (!(*next)->is(ir::Pure) || (*next)->is(ir::Costly) || analysis::is_collective(**next))
      return takes_lock(**next);
  }
  return false;
}

void plan_vectors(const ir::Region& region, const ir::Values& varying) {
  const analysis::Divergence divergence(region, varying);
  ir::walk(region, [&](Op& op) {
    op.attributes.picks = static_cast<int>(picked_row(op, divergence));
    if (!ir::Access::matches(op)) return;
    for (int axis = 0; axis < op.operands[0]->rank(); ++axis) {
      if (counts_lanes(op.operands[kFirstIndex + axis], divergence) ||
          (axis == 0 && op.attributes.by_columns))
        op.attributes.axes.push_back(axis);
    }
  });
}

void plan(const ir::Region& body) {
  ir::walk(body, [](Op& op) {
    op.attributes.keeps_lock = takes_lock(op) && can_pass_lock_on(op);
    if (op.attributes.lane_bytes == 0) return;
    if (is_lane_loop(op)) plan_vectors(op.region(), {});
    if (op.kind == OpKind::ForElements || op.kind == OpKind::ReduceRow ||
        op.kind == OpKind::StreamFactor)
      plan_vectors(op.region(), {op.region().arguments.back().get()});
  });
}

}  // namespace

void plan_accesses(ir::Kernel& kernel) {
  plan(*kernel.body);
  for (const ir::Function& function : kernel.functions) {
    plan(*function.body);
    ir::Values varying;
    for (const int i : function.vectors) varying.push_back(function.body->argument(i));
    if (!varying.empty()) plan_vectors(*function.body, varying);
  }
}

}  // namespace tilec::codegen::cpu
