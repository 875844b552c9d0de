#include "codegen/cpu/tiles.hpp"

#include <cmath>
#include <set>

#include "ir/control.hpp"

namespace tilec::codegen::cpu {

using ir::Op;
using ir::OpKind;
using ir::Scalar;
using ir::Value;

bool is_view(const Op& op) {
  return op.kind == OpKind::Broadcast || op.kind == OpKind::Reshape || op.kind == OpKind::Permute ||
         op.kind == OpKind::Extract;
}

int row_axis(const ir::Shape& shape) {
  int axis = static_cast<int>(shape.size()) - 1;
  while (axis >= 0 && shape[axis] == 1) --axis;
  return axis;
}

bool can_fuse(const Op* op) {
  return op != nullptr && (op->is(ir::Elementwise) || is_view(*op) ||
                           op->kind == OpKind::Constant || op->kind == OpKind::Iota);
}

std::optional<std::vector<int>> followed_axes(const Op& op) {
  if (!is_view(op)) return std::nullopt;
  const ir::Shape& from = op.operands[0]->shape();
  const ir::Shape& to = op.result()->shape();
  std::vector<int> followed(from.size(), -1);
  size_t next = 0;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    if (to[axis] == 1 || from.empty()) continue;
    size_t source = op.kind == OpKind::Permute ? op.attributes.axes[axis] : axis;
    if (op.kind == OpKind::Reshape) {
      while (from[next] == 1) ++next;
      if (from[source = next++] != to[axis]) return std::nullopt;
    }
    if (from[source] > 1) followed[source] = static_cast<int>(axis);
  }
  return followed;
}

Sources sources(const ir::Values& aligned_operands, const ir::Values& other_operands) {
  Sources found;
  std::set<std::pair<const Value*, bool>> seen;
  const std::function<void(const Value*, bool)> visit = [&](const Value* value, bool aligned) {
    if (!is_real_tile(value) || !seen.emplace(value, aligned).second) return;
    found.widest_bytes = std::max(found.widest_bytes, ir::byte_size(value->dtype()));
    if (!is_fused(value)) return (aligned ? found.aligned : found.others).push_back(value);
    for (const Value* operand : value->op->operands)
      visit(operand, aligned && value->op->is(ir::Elementwise));
  };
  for (const Value* operand : aligned_operands) visit(operand, true);
  for (const Value* operand : other_operands) visit(operand, false);
  return found;
}

std::optional<Scalar> identity_of(const Op& collective) {
  const auto combiner = ir::simple_combiner(collective);
  const ir::DType dtype = collective.operands[0]->dtype();
  if (!combiner) return std::nullopt;
  const bool real = ir::is_float(dtype);
  switch (*combiner) {
    case OpKind::Add: return Scalar::of_float(dtype, -0.0);
    case OpKind::Or:
    case OpKind::Xor: return Scalar::of_int(dtype, 0);
    case OpKind::Mul: return Scalar::of_int(dtype, 1);
    case OpKind::And: return Scalar::of_int(dtype, -1);
    case OpKind::Min: return real ? Scalar::of_float(dtype, NAN) : Scalar::highest(dtype);
    case OpKind::Max: return real ? Scalar::of_float(dtype, NAN) : Scalar::lowest(dtype);
    case OpKind::MinNan: return Scalar::highest(dtype);
    case OpKind::MaxNan: return Scalar::lowest(dtype);
    default: return std::nullopt;
  }
}

std::vector<Factors> factors_of(const Op& product) {
  const ir::Values& operands = product.operands;
  std::vector<Factors> factors = {{operands[0], operands[1]}};
  for (size_t i = 3; i < operands.size(); i += 2) factors.push_back({operands[i], operands[i + 1]});
  return factors;
}

}  // namespace tilec::codegen::cpu
