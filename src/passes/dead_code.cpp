#include <unordered_set>

#include "ir/control.hpp"
#include "passes/passes.hpp"

namespace tilec::passes {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

/// Marks outward from the effects. A control operation's results are marked one by one.
class Liveness {
 public:
  explicit Liveness(ir::Region& root) {
    ir::walk(root, [&](Op& op) {
      if (op.regions.empty() && ir::has_effects(op)) mark(op);
    });
    while (!pending_.empty()) {
      const Value* value = pending_.back();
      pending_.pop_back();
      follow(value);
    }
  }

  void sweep(ir::Region& region) const {
    for (auto next = region.ops.begin(); next != region.ops.end();) {
      Op& op = **next++;
      if (!ops_.contains(&op)) {
        op.erase();
        continue;
      }
      for (size_t i = op.results.size(); i-- > 0;) {
        if (values_.contains(op.result(i))) continue;
        if (op.kind == OpKind::If) ir::remove_branch_result(op, i);
        if (ir::Loop::matches(op)) ir::Loop(op).remove_carried(i);
      }
      for (const auto& inner : op.regions) sweep(*inner);
    }
  }

 private:
  void mark(const Value* value) {
    if (values_.insert(value).second) pending_.push_back(value);
  }

  void mark(const ir::Values& values) {
    for (const Value* value : values) mark(value);
  }

  void mark(Op& op) {
    if (!ops_.insert(&op).second) return;
    if (op.parent->parent != nullptr) mark(*op.parent->parent);
    if (op.kind == OpKind::For) return mark({op.operands[0], op.operands[1], op.operands[2]});
    if (op.kind == OpKind::While) return mark(op.region().yields);
    mark(op.operands);
    if (op.kind == OpKind::If) return;
    for (const auto& region : op.regions) mark(region->yields);
  }

  void follow(const Value* value) {
    Op* owner = value->op != nullptr ? value->op : value->region->parent;
    if (owner == nullptr) return;
    mark(*owner);
    const ir::Values incoming = ir::incoming_values(value);
    mark(incoming);
    if (ir::Loop::matches(*owner) && !incoming.empty()) {
      mark(owner->result(value->index() -
                         (owner->kind == OpKind::For && value->op == nullptr ? 1 : 0)));
    }
  }

  std::unordered_set<const Op*> ops_;
  std::unordered_set<const Value*> values_;
  std::vector<const Value*> pending_;
};

}  // namespace

void remove_dead_code(ir::Kernel& kernel) {
  for (ir::Region* root : {kernel.body.get(), kernel.requirements.get()})
    Liveness(*root).sweep(*root);
}

}  // namespace tilec::passes
