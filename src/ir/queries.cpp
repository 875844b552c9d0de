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

Value* guarded_array(const Op& op) {
  const Op* negation = op.kind == OpKind::If ? op.operands[0]->made_by(OpKind::Not) : nullptr;
  const Op* test = negation != nullptr ? negation->operands[0]->made_by(OpKind::IsNull) : nullptr;
  return test != nullptr ? test->operands[0] : nullptr;
}

}  // namespace tilec::ir
