#include <algorithm>
#include <utility>

#include "codegen/cuda/steps.hpp"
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

bool is_barrier(const Op& op) {
  return op.kind == OpKind::Intrinsic && op.attributes.text == kBarrier;
}

class BarrierInserter {
 public:
  explicit BarrierInserter(Plan& plan)
      : plan_(plan), variation_(plan.kernel), users_(find_users(*plan.kernel.body)) {}

  /// `pending` is what has been touched since the last barrier.
  void visit(ir::Region& region, Touches& pending) {
    for (const auto& op : region.ops) {
      if (is_barrier(*op)) {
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
    const bool meets = plan_.places.contains(&op) && op.kind != OpKind::Alloc &&
                       !plan_.shared.contains(op.result());
    const auto clashes = [&](const Touch& earlier) {
      return std::ranges::any_of(own, [&](const Touch& later) { return conflict(earlier, later); });
    };
    if (std::ranges::any_of(pending, clashes)) {
      Builder build = Builder::before(op);
      intrinsic(build, std::string(kBarrier));
      pending.clear();
    }
    if (meets) {  // its own barrier lies between its writes and its reads
      pending = {span(op, Touch::Kind::Read)};
      return;
    }
    if (plan_.kernel.launch.block_dim > 0 && passes::is_collective(op)) {
      for (Touch touch : std::exchange(pending, {})) {
        touch.unordered = false;
        pending.insert(touch);
      }
    }
    pending.merge(own);
  }

  Touch span(const Op& owner, Touch::Kind kind) const {
    const Place& place = plan_.places.at(&owner);
    if (place.in_workspace) return {kind, owner.result()};
    return {kind, nullptr, place.offset, place.offset + place.bytes};
  }

  void collect(const Op& op, Touches& touches) const {
    if (op.kind != OpKind::Alloc && plan_.places.contains(&op))
      touches.insert(span(op, Touch::Kind::Write));
    for (const Value* operand : op.operands) {
      if (op.kind == OpKind::MatMul && plan_.shared.contains(operand) &&
          plan_.places.contains(shared_source(operand)->op))
        touches.insert(span(*shared_source(operand)->op, Touch::Kind::Read));
    }
    if (const Op* load = plan_.stagings.contains(&op) ? direct_load(plan_, op) : nullptr)
      collect(*load, touches);
    if (!ir::Access::matches(op)) return;
    Touch::Kind kind = op.is(ir::Writes) ? Touch::Kind::Write : Touch::Kind::Read;
    if (op.kind == OpKind::Atomic && op.attributes.atomic == ir::AtomicKind::Add &&
        !users_.contains(op.result()))
      kind = Touch::Kind::Accumulate;
    if (plan_.accumulations.contains(&op)) kind = Touch::Kind::Accumulate;
    const bool own = plan_.kernel.launch.block_dim > 0 && !passes::is_collective(op);
    for (const Value* root : passes::memory_roots(ir::Access(op).array())) {
      if (root->op == nullptr) {
        touches.insert({kind, root, 0, 0, own});
      } else if (plan_.places.contains(root->op)) {
        touches.insert(span(*root->op, kind));
      }
    }
  }

  bool conflict(const Touch& a, const Touch& b) const {
    if ((a.kind == b.kind && a.kind != Touch::Kind::Write) || (a.unordered && b.unordered))
      return false;
    if (a.root == nullptr || b.root == nullptr) return a.begin < b.end && b.begin < a.end;
    return a.root == b.root ||
           (plan_.kernel.arrays_may_alias && a.root->op == nullptr && b.root->op == nullptr);
  }

  Plan& plan_;
  passes::Variation variation_;
  Users users_;
};

/// The whole block releases or acquires when one of its threads does.
void insert_fences(const Plan& plan, Op& op) {
  constexpr std::array kFences = {"__threadfence_block()", "__threadfence()",
                                  "__threadfence_system()"};
  const MemoryOrder order = op.attributes.order;
  for (const bool before : {true, false}) {
    if (order != MemoryOrder::AcquireRelease &&
        order != (before ? MemoryOrder::Release : MemoryOrder::Acquire))
      continue;
    Builder build = before ? Builder::before(op) : Builder::after(op);
    if (before && is_led(plan, op)) intrinsic(build, std::string(kBarrier));
    intrinsic(build, kFences[static_cast<size_t>(op.attributes.scope)]).attributes.per_lane = true;
    if (!before && is_led(plan, op)) intrinsic(build, std::string(kBarrier));
  }
}

}  // namespace

void insert_barriers(Plan& plan) {
  ir::walk(*plan.kernel.body, [&](Op& op) { insert_fences(plan, op); });
  Touches pending;
  if (!plan.lanes_are_independent) BarrierInserter(plan).visit(*plan.kernel.body, pending);
}

}  // namespace tilec::codegen::cuda
