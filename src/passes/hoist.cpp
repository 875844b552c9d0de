#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "ir/control.hpp"
#include "passes/passes.hpp"

namespace tilec::passes {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

bool is_heavy(const Op& op) {
  return op.is(ir::Costly) || op.kind == OpKind::Reduce || op.kind == OpKind::Scan ||
         (op.kind >= OpKind::MatMul && op.kind <= OpKind::SortOrder);
}

void hoist_from(Op& loop) {
  ir::Region& body = ir::Loop(loop).body();
  std::vector<Op*> invariants;
  std::unordered_set<const Op*> unchanging;
  std::unordered_set<const Op*> wanted;
  for (const auto& op : body.ops) {
    bool same = op->is(ir::Pure);
    if (same) {
      ir::for_each_use(*op, [&](Value*& use) {
        same = same && (use->home() != &body || unchanging.contains(use->op));
      });
    }
    if (same) {
      unchanging.insert(op.get());
      invariants.push_back(op.get());
    }
    if (is_heavy(*op)) wanted.insert(op.get());
    // A product reads its factors many times over, transposed or not.
    for (size_t i = 0; op->kind == OpKind::MatMul && i < 2; ++i) {
      const Op* turned = op->operands[i]->made_by(OpKind::Permute);
      wanted.insert((turned != nullptr ? turned->operands[0] : op->operands[i])->op);
    }
  }
  for (Op* op : std::views::reverse(invariants)) {
    if (wanted.contains(op)) ir::for_each_use(*op, [&](Value*& use) { wanted.insert(use->op); });
  }
  for (Op* op : invariants) {
    if (wanted.contains(op)) op->move_before(*loop.parent, loop.position);
  }
}

}  // namespace

void hoist_invariants(ir::Kernel& kernel) {
  std::vector<Op*> loops;
  ir::walk(*kernel.body, [&](Op& op) {
    if (ir::Loop::matches(op)) loops.push_back(&op);
  });
  for (Op* loop : std::views::reverse(loops)) hoist_from(*loop);
}

}  // namespace tilec::passes
