#include "ir/fold.hpp"

#include <algorithm>

namespace tilec::ir {
namespace {

bool equals(const Value* value, int number) {
  const auto constant = value->constant();
  return constant && constant->is(number);
}

Value* fold_constants(Builder& builder, OpKind kind, const Values& operands, const Type& type) {
  std::vector<Scalar> constants;
  for (const Value* operand : operands) {
    const auto constant = operand->constant();
    if (!constant) return nullptr;
    constants.push_back(*constant);
  }
  const auto result = evaluate(kind, constants, type.dtype);
  return result ? builder.constant(*result, type.shape) : nullptr;
}

/// `a` combined with a constant `b` that leaves it alone or absorbs it. Floats have few of these:
/// x + 0 is not x for x = -0, and x * 0 is not 0 for an infinity.
Value* fold_identity(OpKind kind, Value* a, Value* b) {
  const bool exact = !is_float(a->dtype());
  const bool logical = a->dtype() == DType::Bool;
  switch (kind) {
    case OpKind::Add:
    case OpKind::Sub:
    case OpKind::Xor:
    case OpKind::Shl:
    case OpKind::Shr: return exact && equals(b, 0) ? a : nullptr;
    case OpKind::Mul: return exact && equals(b, 0) ? b : (equals(b, 1) ? a : nullptr);
    case OpKind::Div:
    case OpKind::FloorDiv:
    case OpKind::CeilDiv: return equals(b, 1) ? a : nullptr;
    case OpKind::And: return equals(b, 0) ? b : (logical && equals(b, 1) ? a : nullptr);
    case OpKind::Or: return equals(b, 0) ? a : (logical && equals(b, 1) ? b : nullptr);
    default: return nullptr;
  }
}

/// Whether a cast keeps every value, so that a second cast may start from its operand.
bool is_exact_cast(DType from, DType to) {
  if (is_float(from)) return to == DType::F64 || (to == DType::F32 && from != DType::F64);
  if (is_integer(from) && byte_size(from) == 1 && is_float(to)) return byte_size(to) > 1;
  return is_integer(to) && fits(Scalar::lowest(from).as_int(), to) &&
         fits(Scalar::highest(from).as_int(), to);
}

Value* fold_elementwise(Builder& builder, OpKind kind, const Values& operands, const Type& type) {
  if (Value* folded = fold_constants(builder, kind, operands, type)) return folded;
  Value* a = operands.front();
  Value* b = operands.back();
  if (kind == OpKind::Cast) {
    const Op* inner = a->made_by(OpKind::Cast);
    const bool skips = inner != nullptr && is_exact_cast(inner->operands[0]->dtype(), a->dtype());
    return skips ? builder.cast(inner->operands[0], type.dtype) : nullptr;
  }
  if (kind == OpKind::Not && a->made_by(OpKind::Not) != nullptr) return a->op->operands[0];
  if (kind == OpKind::Select) {
    if (equals(a, 0) || operands[1] == b) return b;
    if (equals(a, 1)) return operands[1];
    return type.dtype == DType::Bool && equals(operands[1], 1) && equals(b, 0) ? a : nullptr;
  }
  if (operands.size() != 2) return nullptr;
  if (a == b && !is_float(a->dtype())) {
    if (kind == OpKind::Eq || kind == OpKind::Le) return builder.filled(type, 1);
    if (kind == OpKind::Ne || kind == OpKind::Lt) return builder.filled(type, 0);
  }
  if ((kind == OpKind::Rem || kind == OpKind::Mod) && is_integer(a->dtype()) && equals(b, 1))
    return builder.filled(type, 0);
  Value* folded = fold_identity(kind, a, b);
  return folded == nullptr && has_trait(kind, Commutative) ? fold_identity(kind, b, a) : folded;
}

Value* fold_permute(Builder& builder, Value* tile, const Type& type, const std::vector<int>& axes) {
  std::vector<int> moved = axes;
  std::erase_if(moved, [&](int axis) { return tile->shape()[axis] == 1; });
  if (std::ranges::is_sorted(moved)) return builder.reshape(tile, type.shape);
  const Op* inner = tile->made_by(OpKind::Permute);
  if (inner == nullptr) return nullptr;
  std::vector<int> composed = axes;
  for (int& axis : composed) axis = inner->attributes.axes[axis];
  return builder.permute(inner->operands[0], composed);
}

/// A broadcast, reshape, permutation or part of a tile.
Value* fold_view(Builder& builder, OpKind kind, Value* tile, const Type& type,
                 const Attributes& attributes) {
  if (kind != OpKind::Permute && tile->type == type) return tile;
  if (const auto constant = tile->constant()) return builder.constant(*constant, type.shape);
  const Op* spread = tile->made_by(OpKind::Broadcast);
  if (spread != nullptr && (kind == OpKind::Broadcast || spread->operands[0]->type.is_scalar())) {
    return builder.broadcast(spread->operands[0], type.shape);
  }
  if (kind == OpKind::Permute) return fold_permute(builder, tile, type, attributes.axes);
  if (kind != OpKind::Reshape) return nullptr;
  if (tile->type.is_scalar()) return builder.broadcast(tile, type.shape);
  if (tile->made_by(OpKind::Reshape) != nullptr)
    return builder.reshape(tile->op->operands[0], type.shape);
  return nullptr;
}

Value* fold_extent(Builder& builder, Value* array, int axis) {
  const Op* source = array->op;
  if (source == nullptr) return nullptr;
  const int along = source->attributes.axis;
  switch (source->kind) {
    case OpKind::Alloc: return builder.integer(source->attributes.extents[axis], DType::I64);
    case OpKind::Slice:
      return axis == along ? source->operands[2] : builder.extent(source->operands[0], axis);
    case OpKind::SubArray:
      return builder.extent(source->operands[0], axis < along ? axis : axis + 1);
    case OpKind::Field: return builder.extent(source->operands[0], axis);
    default: return nullptr;
  }
}

}  // namespace

Value* fold(Builder& builder, OpKind kind, const Values& operands, const Type& type,
            const Attributes& attributes) {
  switch (kind) {
    case OpKind::Iota: return type.shape[0] == 1 ? builder.filled(type, 0) : nullptr;
    case OpKind::Broadcast:
    case OpKind::Reshape:
    case OpKind::Permute:
    case OpKind::Extract: return fold_view(builder, kind, operands[0], type, attributes);
    case OpKind::Insert: return operands[1]->type == type ? operands[1] : nullptr;
    case OpKind::Uniform: return operands[0]->constant() ? operands[0] : nullptr;
    case OpKind::Extent: return fold_extent(builder, operands[0], attributes.axis);
    case OpKind::Cast:
    case OpKind::Bitcast:
      if (operands[0]->type == type) return operands[0];
      break;
    default: break;
  }
  const bool plain = has_trait(kind, Elementwise) && attributes == Attributes{};
  return plain ? fold_elementwise(builder, kind, operands, type) : nullptr;
}

}  // namespace tilec::ir
