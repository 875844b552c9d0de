#include "analysis/divergence.hpp"

#include <algorithm>

#include "ir/control.hpp"

namespace tilec::analysis {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

constexpr auto is_real_tile = [](const auto& value) {
  return value->type.is_tile() && value->rank() > 0;
};

/// Apart from what a control operation holds.
bool is_collective_itself(const Op& op) {
  if (std::ranges::any_of(op.results, is_real_tile) || op.kind == OpKind::Uniform ||
      op.kind == OpKind::FirstOf)
    return true;
  if (op.is(ir::Control) || op.kind == OpKind::Extract || op.kind == OpKind::Element)
    return false;  // each lane may read its own
  return std::ranges::any_of(op.operands, is_real_tile) ||
         (op.is(ir::Writes) && !op.attributes.per_lane);
}

}  // namespace

bool is_collective(const Op& op) {
  const auto holds_one = [](const auto& region) {
    return std::ranges::any_of(region->ops,
                               [](const auto& inner) { return is_collective(*inner); });
  };
  return is_collective_itself(op) ||
         (op.is(ir::Control) && std::ranges::any_of(op.regions, holds_one));
}

Divergence::Divergence(const ir::Kernel& kernel) {
  if (kernel.launch.block_dim > 0) solve(*kernel.body);
}

void Divergence::solve(const ir::Region& region) {
  visit(region, false);
  waiting_.clear();
  ir::walk(region, [&](const Op& op) {
    for (const auto& inner : op.regions) {
      if (is_divergent(op) || diverges(op)) divergent_.insert(inner.get());
    }
  });
}

bool Divergence::diverges(const Op& control) const {
  return !is_collective(control) &&
         std::ranges::any_of(ir::conditions_of(const_cast<Op&>(control)),
                             [&](const Value* value) { return varies(value); });
}

bool Divergence::is_by_lane(const Op& access) const {
  if (access.is(ir::Writes)) return access.attributes.per_lane;
  return is_divergent(access) || varies(access.result());
}

bool Divergence::visit(const ir::Region& region, bool in_loop) {
  bool any = false;
  for (const auto& op : region.ops) {
    bool collective = is_collective_itself(*op);
    // The arguments of a region are settled only after it.
    const bool may_change = in_loop || ir::Loop::matches(*op) || op->kind == OpKind::Custom;
    for (const auto& inner : op->regions)
      collective = (visit(*inner, may_change) && op->is(ir::Control)) || collective;
    if (collective) collective_.insert(op.get());
    any = any || collective;
    if (op->is(ir::Control)) {
      visit_control(*op, may_change);
    } else if (!collective) {
      const bool is_source =
          op->kind == OpKind::LaneId || op->kind == OpKind::ThreadId ||
          op->kind == OpKind::Native ||
          (op->attributes.per_lane && (op->kind == OpKind::Alloc || op->kind == OpKind::Atomic));
      for (const auto& result : op->results) {
        if (is_source) mark(result.get());
        for (const Value* operand : op->operands) depend(result.get(), operand, in_loop);
      }
    }
  }
  return any;
}

void Divergence::visit_control(Op& op, bool in_loop) {
  for (const Value* value : ir::merged_values(op)) {
    if (is_real_tile(value)) continue;
    for (const Value* incoming : ir::incoming_values(value)) depend(value, incoming, in_loop);
    if (is_collective(op)) continue;
    for (const Value* condition : ir::conditions_of(op)) depend(value, condition, in_loop);
  }
}

void Divergence::depend(const Value* value, const Value* source, bool may_change) {
  if (varies(source)) return mark(value);
  if (may_change && source->made_by(OpKind::Constant) == nullptr) waiting_.emplace(source, value);
}

void Divergence::mark(const Value* value) {
  for (std::vector pending = {value}; !pending.empty();) {
    value = pending.back();
    pending.pop_back();
    if (!varying_.insert(value).second) continue;
    for (auto [next, end] = waiting_.equal_range(value); next != end; ++next)
      pending.push_back(next->second);
  }
}

}  // namespace tilec::analysis
