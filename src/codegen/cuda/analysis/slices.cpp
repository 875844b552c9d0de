#include "codegen/cuda/analysis/slices.hpp"

#include <algorithm>

#include "analysis/memory.hpp"
#include "codegen/cuda/analysis/structure.hpp"
#include "ir/control.hpp"

namespace tilec::codegen::cuda {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

bool needs_no_other_thread(const Op& op) {
  if (op.is(ir::Elementwise) || op.is(ir::Rearranges) || op.kind == OpKind::Iota ||
      op.kind == OpKind::Constant)
    return true;
  return op.is(ir::Pure) && !in_registers(op.result()) &&
         std::ranges::none_of(op.operands, in_registers) && op.kind != OpKind::LaneId &&
         op.kind != OpKind::ThreadId && op.kind != OpKind::Uniform;
}

}  // namespace

void BackwardSlice::add(const ir::Values& values) {
  for (Value* value : values) {
    if (repeatable_ && found_.insert(value).second) follow(value);
  }
}

void BackwardSlice::add_conditions(const Op& op) {
  if (op.kind == OpKind::While) return add(op.region().yields);
  add({op.operands.begin(), op.operands.begin() + (op.kind == OpKind::For ? 3 : 1)});
}

void BackwardSlice::add_memory(Value* array) {
  for (const Value* root : analysis::memory_roots(array)) {
    repeatable_ =
        repeatable_ && is_parameter(root) && !root->type.is_tile() && !written_[root->index()];
    arrays_.insert(root->index());
  }
}

bool BackwardSlice::uses_block_id(int axis) const {
  return std::ranges::any_of(found_, [&](const Value* value) {
    return value->made_by(OpKind::BlockId) != nullptr && value->op->attributes.axis == axis;
  });
}

void BackwardSlice::follow(Value* value) {
  const Op* op = value->op != nullptr ? value->op : value->region->parent;
  if (op == nullptr) return;
  if (op->is(ir::Control)) {
    add_conditions(*op);
    return add(ir::incoming_values(value));
  }
  const bool again = loop_ == nullptr || is_inside(*op, *loop_);
  if (again && is_plain_read(*op)) {
    add_memory(op->operands[0]);
  } else if (again && !needs_no_other_thread(*op)) {
    repeatable_ = false;
  }
  add(op->operands);
}

bool is_persistent(const ir::Kernel& kernel, const Op& loop) {
  BackwardSlice start(std::vector<bool>(kernel.parameters.size()));
  loop.kind == OpKind::For ? start.add({loop.operands[0]}) : start.add_conditions(loop);
  return start.uses_block_id(0);
}

}  // namespace tilec::codegen::cuda
