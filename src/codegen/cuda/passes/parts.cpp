#include "codegen/cuda/passes/parts.hpp"

#include <algorithm>

#include "codegen/cuda/analysis/structure.hpp"

namespace tilec::codegen::cuda {
namespace {

using ir::Builder;
using ir::Op;
using ir::OpKind;
using ir::Value;

constexpr int kWhole = -1;

/// The axis along which a part of an operation's result needs a part of this operand, or kWhole.
std::optional<int> operand_axis(const Op& op, const Value* operand, int axis) {
  if (!in_registers(operand)) return kWhole;
  switch (op.kind) {
    case OpKind::Broadcast: return operand->shape()[axis] == 1 ? kWhole : axis;
    case OpKind::Permute: return op.attributes.axes[axis];
    case OpKind::Reshape: return ir::matching_axis(op.result()->shape(), axis, operand->shape());
    default: return axis;
  }
}

}  // namespace

bool Parts::can_make(const Value* tile, int axis) {
  const Key key(tile, axis);
  if (possible_.contains(key)) return possible_.at(key);
  const Op* op = tile->op;
  const bool repeatable =
      op != nullptr &&
      (op->is(ir::Elementwise) || op->is(ir::Rearranges) || op->kind == OpKind::Constant ||
       (op->kind == OpKind::Iota && ir::is_integer(tile->dtype())) ||
       (is_plain_read(*op) && may_reload_(*op)));
  return possible_[key] =
             repeatable && std::ranges::all_of(op->operands, [&](const Value* operand) {
               const std::optional<int> along = operand_axis(*op, operand, axis);
               return along && (*along == kWhole || can_make(operand, *along));
             });
}

Value* Parts::make(Value* tile, int axis, Value* offset, const Builder* build) {
  const Key key(tile, axis);
  if (made_.contains(key)) return made_.at(key);
  Op& op = *tile->op;
  ir::Values operands = op.operands;
  for (Value*& operand : operands) {
    const int along = operand_axis(op, operand, axis).value_or(kWhole);
    if (along != kWhole) operand = make(operand, along, offset, build);
  }
  Builder here = build != nullptr ? *build : Builder::before(op);
  here.location = op.location;
  if (op.kind == OpKind::Load) {
    Value*& start = operands[2 + axis];
    start = here.apply(OpKind::Add, {start, here.cast(offset, ir::DType::I64)});
  }
  ir::Type type = tile->type;
  type.shape[axis] = extent_;
  Value* part = here.create(op.kind, operands, {type}, op.attributes).result();
  if (op.kind == OpKind::Iota)
    part = here.apply(OpKind::Add, {part, here.cast(offset, type.dtype)});
  part->name = tile->name;
  return made_[key] = part;
}

}  // namespace tilec::codegen::cuda
