#include "passes/resizer.hpp"

#include <algorithm>

namespace tilec::passes {
namespace {

using ir::Builder;
using ir::Op;
using ir::OpKind;
using ir::Value;

constexpr int kWhole = -1;

/// The axis of an operand that an axis of the operation's result runs along, or kWhole.
std::optional<int> operand_axis(const Op& op, size_t index, int axis) {
  const Value* operand = op.operands[index];
  if (!operand->type.is_tile() || operand->rank() == 0) return kWhole;
  switch (op.kind) {
    case OpKind::Broadcast: return operand->shape()[axis] == 1 ? kWhole : axis;
    case OpKind::Permute: return op.attributes.axes[axis];
    case OpKind::Reshape: return ir::matching_axis(op.result()->shape(), axis, operand->shape());
    case OpKind::MatMul: {
      const int factor = axis - (op.result()->rank() - 2);
      if (factor < 0) return std::nullopt;
      return static_cast<int>(index) == 1 - factor ? kWhole : axis;
    }
    default: return axis;
  }
}

}  // namespace

bool Resizer::may_repeat(const Op& op, int axis) const {
  switch (op.kind) {
    case OpKind::Constant: return true;
    case OpKind::Iota:
      return ir::is_integer(op.result()->dtype()) && extent_ <= op.result()->shape()[axis];
    case OpKind::Load:
    case OpKind::Gather:
      return op.attributes.order == ir::MemoryOrder::Weak && rules_.may_reload(op, axis);
    case OpKind::MatMul: return rules_.repeats_products;
    default: return op.is(ir::Elementwise) || op.is(ir::Rearranges);
  }
}

bool Resizer::can_make(const Value* tile, int axis) {
  const Key key(tile, axis);
  if (possible_.contains(key)) return possible_.at(key);
  const Op* op = tile->op;
  bool can = op != nullptr && may_repeat(*op, axis);
  for (size_t i = 0; can && i < op->operands.size(); ++i) {
    if (op->kind == OpKind::Load && static_cast<int>(i) == 2 + axis) continue;
    const std::optional<int> along = operand_axis(*op, i, axis);
    can = along && (*along == kWhole ? rules_.serves_all(op->operands[i])
                                     : can_make(op->operands[i], *along));
  }
  return possible_[key] = can;
}

Value* Resizer::make(Value* tile, int axis, Value* offset, const Builder* build) {
  const Key key(tile, axis);
  if (made_.contains(key)) return made_.at(key);
  Op& op = *tile->op;
  ir::Values operands = op.operands;
  for (size_t i = 0; i < operands.size(); ++i) {
    const int along = operand_axis(op, i, axis).value_or(kWhole);
    if (along != kWhole) operands[i] = make(operands[i], along, offset, build);
  }
  Builder here = build != nullptr ? *build : Builder::before(op);
  here.location = op.location;
  if (op.kind == OpKind::Load && offset != nullptr) {
    Value*& start = operands[2 + axis];
    start = here.apply(OpKind::Add, {start, here.cast(offset, ir::DType::I64)});
  }
  ir::Type type = tile->type;
  type.shape[axis] = extent_;
  Value* part = here.create(op.kind, operands, {type}, op.attributes).result();
  if (op.kind == OpKind::Iota && offset != nullptr)
    part = here.apply(OpKind::Add, {part, here.cast(offset, type.dtype)});
  part->name = tile->name;
  return made_[key] = part;
}

}  // namespace tilec::passes
