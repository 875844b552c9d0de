#include "passes/lanes.hpp"

#include <algorithm>
#include <span>

#include "ir/builder.hpp"
#include "ir/control.hpp"
#include "passes/passes.hpp"

namespace tilec::passes {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

bool is_real_tile(const Value* value) { return value->type.is_tile() && value->rank() > 0; }

/// The values that decide a control operation's path.
std::span<Value*> conditions_of(Op& op) {
  if (op.kind == OpKind::While) return op.region().yields;
  return std::span(op.operands).first(op.kind == OpKind::For ? 3 : (op.kind == OpKind::If ? 1 : 0));
}

}  // namespace

bool is_collective(const Op& op) {
  if (std::ranges::any_of(op.result_values(), is_real_tile) || op.kind == OpKind::Uniform)
    return true;
  if (op.is(ir::Control)) {
    return std::ranges::any_of(op.regions, [](const auto& region) {
      return std::ranges::any_of(region->ops,
                                 [](const auto& inner) { return is_collective(*inner); });
    });
  }
  if (op.kind == OpKind::Extract) return false;  // each lane may read its own element
  return std::ranges::any_of(op.operands, is_real_tile) ||
         (op.is(ir::Writes) && !op.attributes.per_lane);
}

Variation::Variation(const ir::Kernel& kernel) {
  if (kernel.launch.block_dim > 0) solve(*kernel.body);
}

void Variation::solve(const ir::Region& region) {
  ir::walk(region, [&](Op& op) {
    if (is_collective(op)) collective_.insert(&op);
  });
  do {
    grew_ = false;
    ir::walk(region, [&](Op& op) { visit(op); });
  } while (grew_);
}

bool Variation::diverges(const Op& control) const {
  return !collective_.contains(&control) &&
         std::ranges::any_of(conditions_of(const_cast<Op&>(control)),
                             [&](const Value* value) { return varies(value); });
}

void Variation::visit(Op& op) {
  const auto any_varies = [&](const ir::Values& values) {
    return std::ranges::any_of(values, [&](const Value* value) { return varies(value); });
  };
  if (!op.is(ir::Control)) {
    const bool is_source =
        op.kind == OpKind::LaneId || op.kind == OpKind::ThreadId ||
        (op.attributes.per_lane && (op.kind == OpKind::Alloc || op.kind == OpKind::Atomic));
    if (!op.results.empty() && !collective_.contains(&op) && (is_source || any_varies(op.operands)))
      mark(op.result());
    return;
  }
  const bool split = diverges(op);
  ir::Values merged = op.result_values();
  for (const auto& region : op.regions)
    std::ranges::copy(region->argument_values(), std::back_inserter(merged));
  for (const Value* value : merged) {
    if (!is_real_tile(value) && (split || any_varies(ir::incoming_values(value)))) mark(value);
  }
}

void settle_lanes(ir::Kernel& kernel) {
  if (kernel.launch.block_dim == 0) return;
  const Variation variation(kernel);
  const std::function<Value*(ir::Builder&, Value*)> settled = [&](ir::Builder& build,
                                                                  Value* value) -> Value* {
    if (!variation.varies(value)) return value;
    if (value->type.is_scalar()) return build.value(OpKind::Uniform, {value}, value->type);
    const Op* view = value->op;
    if (view == nullptr || !view->is(ir::Pure)) {
      throw CompileError(ErrorKind::Unsupported, build.location,
                         "the lanes of a block must agree on the array that a tile operation uses");
    }
    ir::Values operands = view->operands;
    for (Value*& operand : operands) operand = settled(build, operand);
    return build.value(view->kind, operands, value->type, view->attributes);
  };
  ir::walk(*kernel.body, [&](Op& op) {
    if (op.kind == OpKind::Uniform || op.kind == OpKind::LanesToTile || !is_collective(op)) return;
    ir::Builder build =
        op.kind == OpKind::While ? ir::Builder(op.region(), op.location) : ir::Builder::before(op);
    for (Value*& operand : op.is(ir::Control) ? conditions_of(op) : op.operands)
      operand = settled(build, operand);
  });
}

}  // namespace tilec::passes
