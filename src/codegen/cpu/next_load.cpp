#include "codegen/cpu/next_load.hpp"

#include "ir/access.hpp"

namespace tilec::codegen::cpu {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

/// 1 if the value rises from trip to trip, -1 if it falls, and 0 if it seems to stay.
int direction(const Value* value, const Op* loop, int depth) {
  const Op* op = value->op;
  if (loop != nullptr && value == loop->region().argument(0)) {
    const auto step = loop->operands[2]->constant();
    return step && step->as_int() < 0 ? -1 : 1;
  }
  if (op == nullptr) return 0;
  if (op->kind == OpKind::BlockId) return loop == nullptr && op->attributes.axis == 0 ? 1 : 0;
  for (size_t i = 0; depth > 0 && i < op->operands.size(); ++i) {
    const bool negates = op->kind == OpKind::Neg || (op->kind == OpKind::Sub && i == 1);
    if (const int found = direction(op->operands[i], loop, depth - 1))
      return negates ? -found : found;
  }
  return 0;
}

}  // namespace

std::optional<NextLoad> guess_next_load(const Op& load) {
  constexpr int kDeepest = 6;
  const Op* loop = load.parent->parent;
  while (loop != nullptr && loop->kind != OpKind::For) loop = loop->parent->parent;
  const ir::Values offsets = ir::Access(load).indices();
  for (int axis = 0; axis < std::ssize(offsets); ++axis) {
    if (const int sign = direction(offsets[axis], loop, kDeepest))
      return NextLoad{axis, sign * load.result()->shape()[axis]};
  }
  return std::nullopt;
}

}  // namespace tilec::codegen::cpu
