#include "passes/gradient_schedules/rewriting.hpp"

#include <algorithm>

#include "analysis/memory.hpp"
#include "ir/control.hpp"

namespace tilec::passes::schedules {

using ir::Op;
using ir::OpKind;
using ir::Value;

Count Count::apply(OpKind kind, Operand other) const {
  Value* right = other.value != nullptr ? build->cast(other.value, value->dtype())
                                        : build->integer(other.number, value->dtype());
  return {build, build->apply(kind, {value, right})};
}

Count Count::named(const std::string& name) const {
  if (value->name.empty() && !value->constant()) value->name = name;
  return *this;
}

Count Count::only_if(Count condition) const {
  return {build,
          build->apply(OpKind::Select, {condition.value, value, build->filled(value->type, 0)})};
}

Count number(ir::Builder& build, int64_t value, ir::DType dtype) {
  return {&build, build.integer(value, dtype)};
}

Count grid_value(ir::Builder& build, OpKind kind, int axis) {
  return {&build, build.value(kind, {}, ir::Type::scalar(ir::DType::I32), {.axis = axis})};
}

ir::Values digits(Count position, const ir::Values& extents) {
  ir::Values all;
  for (size_t i = 0; i + 1 < extents.size(); ++i) {
    all.push_back((position % extents[i]).value);
    position = position / extents[i];
  }
  if (!extents.empty()) all.push_back(position.value);
  return all;
}

bool counts_from_zero(const Op& loop) {
  const auto is = [&](size_t i, int number) {
    const auto constant = loop.operands[i]->constant();
    return constant && constant->is(number);
  };
  return loop.kind == OpKind::For && is(0, 0) && is(2, 1);
}

bool suits_host(const Value* value, int depth) {
  if (!value->type.is_scalar() || ir::is_float(value->dtype()) || depth == 0) return false;
  const Op* op = value->op;
  if (op == nullptr) return value->region->parent == nullptr;
  if (op->kind == OpKind::Extent) return op->operands[0]->op == nullptr;
  return op->kind == OpKind::Constant || op->kind == OpKind::BlockId ||
         op->kind == OpKind::GridExtent ||
         (op->is(ir::Elementwise) && std::ranges::all_of(op->operands, [&](const Value* x) {
            return suits_host(x, depth - 1);
          }));
}

bool is_inside(const Value* value, const Op& op) {
  return std::ranges::any_of(op.regions,
                             [&](const auto& region) { return region->encloses(value->home()); });
}

ir::Values inputs_of(Op& op) {
  ir::Values inputs;
  ir::for_each_use(op, [&](Value*& use) {
    if (!is_inside(use, op)) inputs.push_back(use);
  });
  return inputs;
}

bool reads_an_input(const Op& op, const std::vector<bool>& written) {
  if (op.kind != OpKind::Load && op.kind != OpKind::Gather) return false;
  const ir::Values roots = analysis::memory_roots(op.operands[0]);
  return !roots.empty() && std::ranges::all_of(roots, [&](const Value* root) {
    return root->op == nullptr && !written[root->index()];
  });
}

bool is_repeatable(const Op& op, const std::vector<bool>& written) {
  if (op.kind >= OpKind::ThreadId && op.kind <= OpKind::LaunchFact) return false;
  if (op.kind == OpKind::LanesToTile || op.kind == OpKind::Uniform) return false;
  return reads_an_input(op, written) ||
         ((op.is(ir::Pure) || op.is(ir::Control)) &&
          std::ranges::all_of(op.regions, [&](const auto& region) {
            return std::ranges::all_of(
                region->ops, [&](const auto& inner) { return is_repeatable(*inner, written); });
          }));
}

bool multiplies(const Op& op) {
  return op.kind == OpKind::MatMul || std::ranges::any_of(op.regions, [](const auto& region) {
           return !ir::find_ops(*region, OpKind::MatMul).empty();
         });
}

Value* transposed_product(ir::Builder& build, const Op& product) {
  ir::Values turned;
  for (const size_t i : {1, 0, 2}) turned.push_back(build.transpose(product.operands[i]));
  return build.matmul(turned[0], turned[1], turned[2]);
}

void hoist_before(Op& anchor, const Value* value) {
  if (!is_inside(value, anchor)) return;
  for (const Value* input : inputs_of(*value->op)) hoist_before(anchor, input);
  value->op->move_before(*anchor.parent, anchor.position);
}

Value* carry_into(ir::Region& inner, const ir::Region& outer, Value* initial,
                  const std::function<Value*(Value*)>& update) {
  if (&inner == &outer) return update(initial);
  Op& op = *inner.parent;
  return carry_into(*op.parent, outer, initial, [&](Value* before) {
    if (op.kind == OpKind::If) {
      for (const auto& arm : op.regions)
        arm->yields.push_back(arm.get() == &inner ? update(before) : before);
      return op.add_result(before->type);
    }
    const ir::Loop loop(op);
    const size_t slot = loop.add_carried(before);
    for (Value* alias : loop.aliases(slot)) alias->name = "sum";
    loop.next(slot) = update(loop.carried(slot));
    return op.result(slot);
  });
}

}  // namespace tilec::passes::schedules
