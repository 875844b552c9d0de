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

void add_prefetches(Op& lane_loop) {
  std::set<std::pair<const Op*, const Value*>> followed;
  ir::walk(lane_loop.region(), [&](Op& op) {
    if (!ir::Access::matches(op) || ir::Access(op).is_box() || op.operands[0]->rank() == 0) return;
    const Op* hint = analysis::plain_index(op.operands[kFirstIndex])->made_by(OpKind::Foresee);
    Value* array = op.operands[0];
    if (array->made_by(OpKind::Field) != nullptr) array = array->op->operands[0];
    if (hint == nullptr || !followed.emplace(hint, array).second) return;
    for (size_t i = 1; i < hint->operands.size(); ++i)
      ir::Builder::before(op).create(OpKind::Prefetch, {array, hint->operands[i]}, {},
                                     {.per_lane = true});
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
