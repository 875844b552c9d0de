#include "codegen/cuda/analysis/structure.hpp"

#include <algorithm>

#include "ir/control.hpp"
#include "ir/queries.hpp"

namespace tilec::codegen::cuda {

using ir::Op;
using ir::Value;

ir::Value* splatted(const ir::Value* tile) {
  const ir::Op* view = tile->made_by(ir::OpKind::Broadcast);
  return view != nullptr && ir::element_count(view->operands[0]->shape()) == 1 ? view->operands[0]
                                                                               : nullptr;
}

ir::Value* guarded_slope(const ir::Op& select) {
  const ir::Op* test = select.operands[0]->made_by(ir::OpKind::Eq);
  const ir::Op* product = select.operands[2]->made_by(ir::OpKind::Mul);
  const bool guards = test != nullptr && product != nullptr &&
                      test->operands[0] == product->operands[0] && ir::is_zero(test->operands[1]) &&
                      ir::is_zero(select.operands[1]);
  return guards ? product->operands[1] : nullptr;
}

Users find_users(const ir::Region& root) {
  Users users;
  ir::walk(root, [&](Op& op) {
    for (const Value* operand : op.operands) users[operand].push_back(&op);
    for (const auto& region : op.regions) {
      for (const Value* yielded : region->yields) users[yielded].push_back(&op);
    }
  });
  return users;
}

Op* ancestor_in(const ir::Region& region, Op* op) {
  while (op != nullptr && op->parent != &region) op = op->parent->parent;
  return op;
}

bool precedes(const ir::Op& a, const ir::Op& b) {
  return std::any_of(std::next(a.position), a.parent->ops.end(),
                     [&](const auto& op) { return op.get() == &b; });
}

bool is_inside(const Op& op, const Op& outer) {
  const Op* next = op.parent->parent;
  return next != nullptr && (next == &outer || is_inside(*next, outer));
}

Op* enclosing_loop(const Op& op) {
  Op* outer = op.parent->parent;
  return outer == nullptr || ir::Loop::matches(*outer) ? outer : enclosing_loop(*outer);
}

Op* find_producer(const ir::Region& body) {
  const auto found = std::ranges::find(body.ops, ir::OpKind::Producer, &Op::kind);
  return found == body.ops.end() ? nullptr : found->get();
}

std::vector<Op*> find_partial_sums(const ir::Region& body) {
  std::vector<Op*> sums = ir::find_ops(body, ir::OpKind::Atomic);
  std::erase_if(sums, [](const Op* op) { return !op->attributes.accumulates; });
  return sums;
}

}  // namespace tilec::codegen::cuda
