#include "codegen/cuda/analysis/runs.hpp"

#include <algorithm>

#include "ir/access.hpp"

namespace tilec::codegen::cuda {
namespace {

using ir::OpKind;
using ir::Value;

/// What an integer tile adds with each step along its last axis, if that is known to be 0 or 1.
std::optional<int> last_step(const Value* tile, int depth = 8) {
  if (tile->rank() == 0 || tile->shape().back() == 1 || tile->constant()) return 0;
  const ir::Op* op = tile->op;
  if (op == nullptr || depth == 0) return std::nullopt;
  if (op->kind == OpKind::Iota && ir::bit_width(tile->dtype()) >= 32) return 1;
  if (op->kind == OpKind::Broadcast ||
      (op->kind == OpKind::Reshape && op->operands[0]->shape().back() == tile->shape().back()))
    return last_step(op->operands[0], depth - 1);
  if (!op->is(ir::Elementwise)) return std::nullopt;
  int total = 0;
  for (const Value* operand : op->operands) total += last_step(operand, depth - 1).value_or(2);
  if (total > 0 && ir::bit_width(tile->dtype()) < 32) return std::nullopt;  // it could wrap unseen
  const bool keeps = op->kind == OpKind::Add ||
                     (op->kind == OpKind::Cast && op->operands[0]->dtype() == ir::DType::I32 &&
                      tile->dtype() == ir::DType::I64);
  return total == 0 || (total == 1 && keeps) ? std::optional(total) : std::nullopt;
}

}  // namespace

bool has_runs(const ir::Op& op) {
  if (!ir::Access::matches(op)) return false;
  const ir::Access access(op);
  const ir::Values indices = access.indices();
  return access.is_box() ||
         (op.kind != OpKind::Atomic && op.attributes.order == ir::MemoryOrder::Weak &&
          !indices.empty() && last_step(indices.back()) == 1 &&
          std::all_of(indices.begin(), indices.end() - 1,
                      [](const Value* index) { return last_step(index) == 0; }));
}

}  // namespace tilec::codegen::cuda
