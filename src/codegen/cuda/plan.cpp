#include "codegen/cuda/plan.hpp"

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

Op& intrinsic(ir::Builder& build, std::string text, ir::Values operands,
              const std::vector<ir::Type>& result) {
  return build.create(ir::OpKind::Intrinsic, std::move(operands), result,
                      {.text = std::move(text)});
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
