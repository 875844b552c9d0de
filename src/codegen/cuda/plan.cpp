#include "codegen/cuda/plan.hpp"

#include <algorithm>

#include "ir/control.hpp"

namespace tilec::codegen::cuda {

using ir::Op;
using ir::Value;

SharedTile SharedTile::of(const Value* tile) {
  const int64_t width = padded(tile->shape().back());
  return {tile->dtype(), padded_count(tile->shape()) / width, width};
}

Layout Plan::layout(const Value* value) const {
  return value->rank() > 0 ? layouts.at(value) : coalesced_layout(0, 0, threads);
}

bool Plan::converts(const Op& op) const {
  return op.kind == ir::OpKind::Reshape && in_registers(op.result()) &&
         layout(op.result()) != layout(op.operands[0]);
}

void Plan::remark(const Op& op, std::string message, std::vector<std::string> notes) {
  remarks.push_back({Severity::Remark, ErrorKind::Unsupported, op.location, std::move(message),
                     std::move(notes)});
}

const Value* shared_source(const Value* operand) {
  return operand->made_by(ir::OpKind::Permute) != nullptr ? operand->op->operands[0] : operand;
}

const Op* direct_load(const Plan& plan, const Op& staging) {
  const Op* op = &staging;
  while (op->kind != ir::OpKind::Load && plan.shared.contains(op->operands[0]))
    op = op->operands[0]->op;
  return op == &staging ? nullptr : op;
}

int row_axis(const Op& load) {
  const ir::Shape& box = load.result()->shape();
  return static_cast<int>(std::ranges::find_if(box, [](int64_t extent) { return extent > 1; }) -
                          box.begin());
}

Op& intrinsic(ir::Builder& build, std::string text, ir::Values operands,
              const std::vector<ir::Type>& result) {
  return build.create(ir::OpKind::Intrinsic, std::move(operands), result,
                      {.text = std::move(text)});
}

void make_conditional(Op& op, Value* condition, ir::Values otherwise) {
  Op& branch = ir::Builder::before(op).branch(condition);
  op.move_before(branch.region(0), branch.region(0).ops.end());
  std::swap(op.results, branch.results);
  for (const auto& result : branch.results) {
    result->op = &branch;
    branch.region(0).yields.push_back(op.add_result(result->type));
    op.results.back()->name = result->name;
  }
  branch.region(1).yields = std::move(otherwise);
}

ir::Builder after_definition(const Value* value) {
  if (value->op != nullptr) return ir::Builder::after(*value->op);
  ir::Region& region = *value->region;
  return region.ops.empty() ? ir::Builder(region, region.parent->location)
                            : ir::Builder::before(*region.ops.front());
}

Users find_users(const ir::Region& root) {
  Users users;
  ir::walk(root, [&](Op& op) {
    for (const Value* operand : op.operands) users[operand].push_back(&op);
    for (const auto& region : op.regions) {
      for (const Value* yielded : region->yields) users[yielded].push_back(&op);
    }
  });
  return users;
}

Op* ancestor_in(const ir::Region& region, Op* op) {
  while (op != nullptr && op->parent != &region) op = op->parent->parent;
  return op;
}

Op* enclosing_loop(const Op& op) {
  Op* outer = op.parent->parent;
  return outer == nullptr || ir::Loop::matches(*outer) ? outer : enclosing_loop(*outer);
}

}  // namespace tilec::codegen::cuda
