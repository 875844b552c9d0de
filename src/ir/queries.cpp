#include "ir/queries.hpp"

namespace tilec::ir {

UseCounts count_uses(Region& region) {
  UseCounts counts;
  for_each_use(region, [&](Value*& use) { ++counts[use]; });
  return counts;
}

bool is_zero(const Value* value) {
  const std::optional<Scalar> constant = value->constant();
  return constant && constant->is(0);
}

bool computes_on_narrow_floats(const Op& op) {
  const bool moves =
      op.kind == OpKind::Select || op.kind == OpKind::Cast || op.kind == OpKind::Bitcast;
  return op.is(Elementwise) && !moves && is_narrow_float(op.operands[0]->dtype());
}

Value* guarded_array(const Op& op) {
  const Op* negation = op.kind == OpKind::If ? op.operands[0]->made_by(OpKind::Not) : nullptr;
  const Op* test = negation != nullptr ? negation->operands[0]->made_by(OpKind::IsNull) : nullptr;
  return test != nullptr ? test->operands[0] : nullptr;
}

}  // namespace tilec::ir
