#include <algorithm>
#include <set>
#include <utility>

#include "analysis/divergence.hpp"
#include "analysis/memory.hpp"
#include "codegen/cuda/analysis/shared_memory.hpp"
#include "codegen/cuda/analysis/structure.hpp"
#include "codegen/cuda/passes/gpu_passes.hpp"
#include "ir/access.hpp"
#include "ir/control.hpp"

namespace tilec::codegen::cuda {
namespace {

using ir::Builder;
using ir::MemoryOrder;
using ir::Op;
using ir::OpKind;
using ir::Value;

using analysis::Effect;

/// An effect that no barrier has followed yet.
struct Pending {
  Effect effect;
  /// Made by a lane for itself since the block last acted as one, and so in no order with others'.
  bool unordered = false;

  auto operator<=>(const Pending&) const = default;
};
using PendingSet = std::set<Pending>;

bool is_collective(const Op& op) { return analysis::is_collective(op) || is_staging(op); }

/// Whether an operation passes values between threads through memory of its own.
bool has_scratch(const Op& op) { return op.attributes.bytes > 0 && op.result()->type.is_tile(); }

class BarrierInserter {
 public:
  explicit BarrierInserter(ir::Kernel& kernel)
      : kernel_(kernel), divergence_(kernel), users_(find_users(*kernel.body)) {}

  /// `pending` is what has been touched since the last barrier.
  void visit(ir::Region& region, PendingSet& pending) {
    for (const auto& op : region.ops) {
      if (op->kind == OpKind::Producer) continue;
      if (op->kind == OpKind::Barrier) {
        pending.clear();
      } else if (op->is(ir::Control) && !divergence_.diverges(*op)) {
        visit_control(*op, pending);
      } else {
        visit_step(*op, pending);
      }
    }
  }

 private:
  void visit_control(Op& op, PendingSet& pending) {
    if (op.kind == OpKind::If) {
      PendingSet other = pending;
      visit(op.region(0), pending);
      visit(op.region(1), other);
      return pending.merge(other);
    }
    PendingSet at_exit;
    for (size_t known = SIZE_MAX; known != pending.size();) {
      known = pending.size();
      PendingSet trip = pending;
      if (op.kind == OpKind::While) visit(op.region(0), trip);
      at_exit = trip;
      visit(*op.regions.back(), trip);
      pending.merge(trip);
    }
    pending = at_exit;
  }

  void visit_step(Op& op, PendingSet& pending) {
    PendingSet own;
    collect(op, own);
    for (const auto& region : op.regions)
      ir::walk(*region, [&](const Op& inner) { collect(inner, own); });
    const auto clashes = [&](const Pending& earlier) {
      return std::ranges::any_of(own,
                                 [&](const Pending& later) { return conflict(earlier, later); });
    };
    if (std::ranges::any_of(pending, clashes)) {
      Builder::before(op).create(OpKind::Barrier, {});
      pending.clear();
    }
    if (has_scratch(op)) {  // its own barrier lies between its writes and its reads
      pending = {Pending{{Effect::Kind::Read, op.result()}}};
      return;
    }
    if (kernel_.launch.block_dim > 0 && is_collective(op)) {
      for (Pending earlier : std::exchange(pending, {})) {
        earlier.unordered = false;
        pending.insert(earlier);
      }
    }
    pending.merge(own);
  }

  void collect(const Op& op, PendingSet& found) const {
    if (has_scratch(op) || is_staging(op))
      found.insert(Pending{{Effect::Kind::Write, op.result()}});
    for (const Value* operand : op.operands) {
      if (op.is(ir::Gpu) && operand->type.is_shared() && is_staging(owner_of(operand)))
        found.insert(Pending{{Effect::Kind::Read, owner_of(operand).result()}});
    }
    const bool is_used = !op.results.empty() && users_.contains(op.result());
    for (const Effect effect : analysis::effects_of(op, is_used)) {
      const Op* buffer = effect.root->op;
      if (buffer == nullptr) {
        found.insert(Pending{effect, kernel_.launch.block_dim > 0 && !is_collective(op)});
      } else if (buffer->attributes.bytes > 0) {
        found.insert(Pending{effect});
      }
    }
  }

  bool conflict(const Pending& a, const Pending& b) const {
    return !(a.unordered && b.unordered) && analysis::conflict(kernel_, a.effect, b.effect);
  }

  ir::Kernel& kernel_;
  analysis::Divergence divergence_;
  Users users_;
};

/// The whole block releases or acquires when one of its threads does.
void insert_fences(const ir::Kernel& kernel, Op& op) {
  const MemoryOrder order = op.attributes.order;
  for (const bool before : {true, false}) {
    if (order != MemoryOrder::AcquireRelease &&
        order != (before ? MemoryOrder::Release : MemoryOrder::Acquire))
      continue;
    Builder build = before ? Builder::before(op) : Builder::after(op);
    if (before && elects_leader(kernel, op)) build.create(OpKind::Barrier, {});
    build.create(OpKind::Fence, {}, {}, {.scope = op.attributes.scope, .per_lane = true});
    if (!before && elects_leader(kernel, op)) build.create(OpKind::Barrier, {});
  }
}

}  // namespace

void insert_barriers(ir::Kernel& kernel) {
  std::unordered_set<const Op*> read_by_wgmma;
  for (const Op* product : ir::find_ops(*kernel.body, OpKind::WarpgroupMma)) {
    for (const Value* operand : product->operands) {
      if (operand->type.is_shared()) read_by_wgmma.insert(&owner_of(operand));
    }
  }
  ir::walk(*kernel.body, [&](Op& op) {
    insert_fences(kernel, op);
    if (is_staging(op) && read_by_wgmma.contains(&op))
      Builder::after(op).create(OpKind::ProxyFence, {});
  });
  PendingSet pending;
  if (!kernel.gpu->lanes_are_independent) BarrierInserter(kernel).visit(*kernel.body, pending);
}

}  // namespace tilec::codegen::cuda
