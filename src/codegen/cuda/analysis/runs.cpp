#include "codegen/cuda/analysis/runs.hpp"

#include <algorithm>

#include "codegen/cuda/analysis/structure.hpp"
#include "ir/access.hpp"
#include "ir/control.hpp"

namespace tilec::codegen::cuda {
namespace {

using ir::OpKind;
using ir::Value;

/// What an integer tile adds with each step along an axis, if that is known to be 0 or 1.
std::optional<int> step_along(const Value* tile, int axis, int depth = 10);

/// A loop may move all of a tile's elements by one amount.
std::optional<int> carried_step(const Value* tile, int axis, int depth) {
  const ir::Values incoming = ir::incoming_values(tile);
  const ir::Op* next = incoming.size() == 2 ? incoming[1]->made_by(OpKind::Add) : nullptr;
  if (next == nullptr || ir::bit_width(tile->dtype()) < 32) return std::nullopt;
  for (const size_t side : {0, 1}) {
    if (next->operands[side] == tile && step_along(next->operands[1 - side], axis, depth / 2) == 0)
      return step_along(incoming[0], axis, depth - 1);
  }
  return std::nullopt;
}

std::optional<int> step_along(const Value* tile, int axis, int depth) {
  if (tile->rank() == 0 || tile->shape()[axis] == 1 || tile->constant()) return 0;
  if (depth == 0) return std::nullopt;
  const ir::Op* op = tile->op;
  if (op == nullptr) return carried_step(tile, axis, depth);
  if (op->kind == OpKind::Iota && ir::bit_width(tile->dtype()) >= 32) return 1;
  if (is_view(*op)) {
    const Value* source = op->operands[0];
    std::optional<int> along = op->kind == OpKind::Permute ? op->attributes.axes[axis] : axis;
    if (op->kind == OpKind::Reshape) along = matching_axis(tile->shape(), axis, source->shape());
    return along ? step_along(source, *along, depth - 1) : std::nullopt;
  }
  if (!op->is(ir::Elementwise)) return std::nullopt;
  int total = 0;
  for (const Value* operand : op->operands)
    total += step_along(operand, axis, depth - 1).value_or(2);
  if (total > 0 && ir::bit_width(tile->dtype()) < 32) return std::nullopt;  // it could wrap unseen
  const bool keeps = op->kind == OpKind::Add ||
                     (op->kind == OpKind::Cast && op->operands[0]->dtype() == ir::DType::I32 &&
                      tile->dtype() == ir::DType::I64);
  return total == 0 || (total == 1 && keeps) ? std::optional(total) : std::nullopt;
}

}  // namespace

bool has_runs_along(const ir::Op& op, int axis) {
  const ir::Values indices = ir::Access(op).indices();
  return op.kind != OpKind::Atomic && op.attributes.order == ir::MemoryOrder::Weak &&
         !indices.empty() && step_along(indices.back(), axis) == 1 &&
         std::all_of(indices.begin(), indices.end() - 1,
                     [&](const Value* index) { return step_along(index, axis) == 0; });
}

bool has_runs(const ir::Op& op) {
  return ir::Access::matches(op) &&
         (ir::Access(op).is_box() || has_runs_along(op, ir::Access(op).tile().rank() - 1));
}

}  // namespace tilec::codegen::cuda
