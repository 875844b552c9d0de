#include <algorithm>
#include <unordered_set>

#include "analysis/divergence.hpp"
#include "codegen/cpu/passes.hpp"
#include "codegen/cpu/split_lanes.hpp"
#include "ir/builder.hpp"
#include "ir/control.hpp"
#include "passes/passes.hpp"

// A launch is often as large as a list could grow, and each thread then compares its id with the
// list's length. If one finds nothing to do, neither will those after it.

namespace tilec::codegen::cpu {
namespace {

using ir::Builder;
using ir::Op;
using ir::OpKind;
using ir::Value;

/// A branch or a loop that has effects only if `id < bound`, or if `id <= bound`.
struct Guard {
  Value* id;
  Value* bound;
  OpKind order;
};

class IdleLanes {
 public:
  IdleLanes(const Op& lane_loop, int block_dim)
      : divergence_(lane_loop.region()), block_dim_(block_dim) {}

  /// Whether each effect is under a Guard, and the lanes agree on the way there.
  bool is_guarded(const ir::Region& region) const {
    return std::ranges::all_of(region.ops, [&](const auto& op) {
      if (!ir::has_effects(*op)) return true;
      if (!op->is(ir::Control)) return false;
      if (divergence_.diverges(*op)) return guard_of(*op).has_value();
      return op->kind != OpKind::While && std::ranges::all_of(op->regions, [&](const auto& inner) {
               return is_guarded(*inner);
             });
    });
  }

  /// A bool at the end of such a region, which is false only if this lane had no effect there, and
  /// no later one would have.
  Value* is_busy(ir::Region& region) const {
    std::vector<Op*> effects;
    for (const auto& op : region.ops) {
      if (ir::has_effects(*op)) effects.push_back(op.get());
    }
    Builder build(region, region.parent->location);
    Value* busy = build.boolean(false);
    for (Op* op : effects) {
      Value* own = divergence_.diverges(*op) ? passes_guard(build, *op) : carry_out(*op);
      busy = build.apply(OpKind::Or, {busy, own});
    }
    return busy;
  }

 private:
  /// Whether a value is the same in all lanes, or is one more in each than in the last.
  bool counts_up(const Value* value, std::unordered_set<const Value*>& seen) const {
    if (!divergence_.varies(value) || !seen.insert(value).second) return true;
    const Op& op = value->op != nullptr ? *value->op : *value->region->parent;
    if (op.is(ir::Control)) {
      return !divergence_.diverges(op) &&
             std::ranges::all_of(ir::incoming_values(value),
                                 [&](const Value* from) { return counts_up(from, seen); });
    }
    if (op.kind != OpKind::Add) return op.kind == OpKind::LaneId;
    const size_t own = divergence_.varies(op.operands[0]) ? 0 : 1;
    return !divergence_.varies(op.operands[1 - own]) && counts_up(op.operands[own], seen);
  }

  static std::optional<Guard> comparison_of(const Op& branch) {
    const auto has_effects = [&](size_t arm) {
      return std::ranges::any_of(branch.region(arm).ops,
                                 [](const auto& op) { return ir::has_effects(*op); });
    };
    bool holds = has_effects(0);
    if (holds && has_effects(1)) return std::nullopt;
    const Op* test = branch.operands[0]->op;
    for (; test != nullptr && test->kind == OpKind::Not; test = test->operands[0]->op)
      holds = !holds;
    if (test == nullptr || (test->kind != OpKind::Lt && test->kind != OpKind::Le))
      return std::nullopt;
    if (holds) return Guard{test->operands[0], test->operands[1], test->kind};
    return Guard{test->operands[1], test->operands[0],
                 test->kind == OpKind::Lt ? OpKind::Le : OpKind::Lt};
  }

  std::optional<Guard> guard_of(const Op& op) const {
    std::optional<Guard> guard;
    if (op.kind == OpKind::If) guard = comparison_of(op);
    if (op.kind == OpKind::For && !divergence_.varies(op.operands[2]))
      guard = {op.operands[0], op.operands[1], OpKind::Lt};
    std::unordered_set<const Value*> seen;
    const bool fits = guard && guard->id->dtype() == ir::DType::I32 &&
                      !divergence_.varies(guard->bound) && counts_up(guard->id, seen);
    return fits ? guard : std::nullopt;
  }

  /// A later lane may also pass because its id wraps around, or because its loop counts down.
  Value* passes_guard(Builder& build, const Op& op) const {
    const Guard guard = guard_of(op).value();
    Value* passes = build.apply(guard.order, {guard.id, guard.bound});
    Value* wraps = build.apply(OpKind::Lt, {build.integer(INT32_MAX - block_dim_), guard.id});
    passes = build.apply(OpKind::Or, {passes, wraps});
    if (op.kind != OpKind::For) return passes;
    return build.apply(OpKind::Or,
                       {passes, build.apply(OpKind::Lt, {op.operands[2], build.integer(0)})});
  }

  Value* carry_out(Op& control) const {
    if (control.kind == OpKind::If) {
      for (const auto& arm : control.regions) arm->yields.push_back(is_busy(*arm));
      return control.add_result(ir::Type::scalar(ir::DType::Bool));
    }
    const ir::Loop loop(control);
    const size_t slot = loop.add_carried(Builder::before(control).boolean(false));
    Value* now = is_busy(loop.body());
    loop.next(slot) =
        Builder(loop.body(), control.location).apply(OpKind::Or, {loop.carried(slot), now});
    return control.result(slot);
  }

  analysis::Divergence divergence_;
  int block_dim_;
};

}  // namespace

void skip_idle_lanes(ir::Kernel& kernel) {
  if (kernel.launch.block_dim == 1) return;
  bool has_changed = false;
  for (Op* loop : ir::find_ops(*kernel.body, OpKind::For)) {
    if (!is_lane_loop(*loop) || loop->attributes.lane_bytes > 0) continue;
    const IdleLanes lanes(*loop, kernel.launch.block_dim);
    if (!lanes.is_guarded(loop->region())) continue;
    Value* busy = lanes.is_busy(loop->region());
    busy->name = "is_busy";
    Builder(loop->region(), loop->location)
        .create(OpKind::NextLaneIf, {busy}, {}, {.per_lane = true});
    has_changed = true;
  }
  if (has_changed) passes::remove_dead_code(kernel);
}

}  // namespace tilec::codegen::cpu
