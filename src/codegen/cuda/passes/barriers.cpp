#include <algorithm>
#include <set>
#include <utility>

#include "codegen/cuda/analysis/shared_memory.hpp"
#include "codegen/cuda/analysis/structure.hpp"
#include "codegen/cuda/passes/gpu_passes.hpp"
#include "ir/access.hpp"
#include "ir/control.hpp"
#include "passes/aliases.hpp"
#include "passes/lanes.hpp"

namespace tilec::codegen::cuda {
namespace {

using ir::Builder;
using ir::MemoryOrder;
using ir::Op;
using ir::OpKind;
using ir::Value;

/// An access to a span of shared memory, or to all of a parameter or a buffer outside it.
struct Touch {
  enum class Kind : uint8_t { Read, Write, Accumulate };

  Kind kind;
  const Value* root = nullptr;
  int64_t begin = 0;
  int64_t end = 0;
  /// Made by a lane for itself since the block last acted as one, and so in no order with others'.
  bool unordered = false;

  auto operator<=>(const Touch&) const = default;
};
using Touches = std::set<Touch>;

bool is_collective(const Op& op) { return passes::is_collective(op) || is_staging(op); }

/// Whether an operation passes values between threads through memory of its own.
bool has_scratch(const Op& op) { return op.attributes.bytes > 0 && op.result()->type.is_tile(); }

class BarrierInserter {
 public:
  explicit BarrierInserter(ir::Kernel& kernel)
      : kernel_(kernel), variation_(kernel), users_(find_users(*kernel.body)) {}

  /// `pending` is what has been touched since the last barrier.
  void visit(ir::Region& region, Touches& pending) {
    for (const auto& op : region.ops) {
      if (op->kind == OpKind::Producer) continue;
      if (op->kind == OpKind::Barrier) {
        pending.clear();
      } else if (op->is(ir::Control) && !variation_.diverges(*op)) {
        visit_control(*op, pending);
      } else {
        visit_step(*op, pending);
      }
    }
  }

 private:
  void visit_control(Op& op, Touches& pending) {
    if (op.kind == OpKind::If) {
      Touches other = pending;
      visit(op.region(0), pending);
      visit(op.region(1), other);
      return pending.merge(other);
    }
    Touches at_exit;
    for (size_t known = SIZE_MAX; known != pending.size();) {
      known = pending.size();
      Touches trip = pending;
      if (op.kind == OpKind::While) visit(op.region(0), trip);
      at_exit = trip;
      visit(*op.regions.back(), trip);
      pending.merge(trip);
    }
    pending = at_exit;
  }

  void visit_step(Op& op, Touches& pending) {
    Touches own;
    collect(op, own);
    for (const auto& region : op.regions)
      ir::walk(*region, [&](const Op& inner) { collect(inner, own); });
    const auto clashes = [&](const Touch& earlier) {
      return std::ranges::any_of(own, [&](const Touch& later) { return conflict(earlier, later); });
    };
    if (std::ranges::any_of(pending, clashes)) {
      Builder::before(op).create(OpKind::Barrier, {});
      pending.clear();
    }
    if (has_scratch(op)) {  // its own barrier lies between its writes and its reads
      pending = {span(op, Touch::Kind::Read)};
      return;
    }
    if (kernel_.launch.block_dim > 0 && is_collective(op)) {
      for (Touch touch : std::exchange(pending, {})) {
        touch.unordered = false;
        pending.insert(touch);
      }
    }
    pending.merge(own);
  }

  static Touch span(const Op& owner, Touch::Kind kind) {
    const ir::Attributes& place = owner.attributes;
    if (place.in_workspace) return {kind, owner.result()};
    return {kind, nullptr, place.offset, place.offset + place.bytes};
  }

  void collect(const Op& op, Touches& touches) const {
    if (has_scratch(op) || is_staging(op)) touches.insert(span(op, Touch::Kind::Write));
    for (const Value* operand : op.operands) {
      if (op.is(ir::Gpu) && operand->type.is_shared() && is_staging(owner_of(operand)))
        touches.insert(span(owner_of(operand), Touch::Kind::Read));
    }
    if (!ir::Access::matches(op)) return;
    Touch::Kind kind = op.is(ir::Writes) ? Touch::Kind::Write : Touch::Kind::Read;
    if (op.kind == OpKind::Atomic && op.attributes.atomic == ir::AtomicKind::Add &&
        !users_.contains(op.result()))
      kind = Touch::Kind::Accumulate;
    if (op.attributes.accumulates) kind = Touch::Kind::Accumulate;
    const bool own = kernel_.launch.block_dim > 0 && !is_collective(op);
    for (const Value* root : passes::memory_roots(ir::Access(op).array())) {
      if (root->op == nullptr) {
        touches.insert({kind, root, 0, 0, own});
      } else if (root->op->attributes.bytes > 0) {
        touches.insert(span(*root->op, kind));
      }
    }
  }

  bool conflict(const Touch& a, const Touch& b) const {
    if ((a.kind == b.kind && a.kind != Touch::Kind::Write) || (a.unordered && b.unordered))
      return false;
    if (a.root == nullptr || b.root == nullptr) return a.begin < b.end && b.begin < a.end;
    return a.root == b.root ||
           (kernel_.arrays_may_alias && a.root->op == nullptr && b.root->op == nullptr);
  }

  ir::Kernel& kernel_;
  passes::Variation variation_;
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
  ir::walk(*kernel.body, [&](Op& op) {
    insert_fences(kernel, op);
    if (kernel.gpu->tier == ir::Tier::Hopper && is_staging(op))
      Builder::after(op).create(OpKind::ProxyFence, {});
  });
  Touches pending;
  if (!kernel.gpu->lanes_are_independent) BarrierInserter(kernel).visit(*kernel.body, pending);
}

}  // namespace tilec::codegen::cuda
