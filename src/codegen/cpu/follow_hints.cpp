#include <set>

#include "analysis/integers.hpp"
#include "codegen/cpu/passes.hpp"
#include "codegen/cpu/split_lanes.hpp"
#include "codegen/cpu/terms.hpp"
#include "ir/access.hpp"
#include "ir/builder.hpp"
#include "passes/passes.hpp"

namespace tilec::codegen::cpu {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

bool names_array(const Op& hint) { return hint.operands[1]->type.is_array(); }

/// Asks in front of `op` for the array at each of the hint's later indices.
void prefetch(Op& op, Value* array, const Op& hint) {
  for (size_t i = names_array(hint) ? 2 : 1; i < hint.operands.size(); ++i)
    ir::Builder::before(op).create(OpKind::Prefetch, {array, hint.operands[i]}, {},
                                   {.per_lane = true});
}

/// The Foresee that gave an index, or null.
const Op* hint_for(const Value* index) {
  if (const Value* plain = analysis::before_wrapping(index)) index = plain;
  while (index->made_by(OpKind::Cast) != nullptr) index = index->op->operands[0];
  return index->made_by(OpKind::Foresee);
}

void add_prefetches(Op& lane_loop) {
  std::set<std::pair<const Op*, const Value*>> followed;
  ir::walk(lane_loop.region(), [&](Op& op) {
    if (op.kind == OpKind::Foresee && names_array(op)) prefetch(op, op.operands[1], op);
    if (!ir::Access::matches(op) || ir::Access(op).is_box() || op.operands[0]->rank() == 0) return;
    const Op* hint = hint_for(op.operands[kFirstIndex]);
    Value* array = op.operands[0];
    if (array->made_by(OpKind::Field) != nullptr) array = array->op->operands[0];
    if (hint != nullptr && !names_array(*hint) && followed.emplace(hint, array).second)
      prefetch(op, array, *hint);
  });
}

}  // namespace

void follow_hints(ir::Kernel& kernel) {
  for (Op* loop : ir::find_ops(*kernel.body, OpKind::For)) {
    if (is_lane_loop(*loop) && loop->attributes.lane_bytes == 0) add_prefetches(*loop);
  }
  passes::drop_hints(kernel);
}

}  // namespace tilec::codegen::cpu
