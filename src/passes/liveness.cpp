#include "passes/liveness.hpp"

#include <algorithm>

#include "analysis/memory.hpp"
#include "ir/access.hpp"
#include "ir/control.hpp"
#include "passes/passes.hpp"

namespace tilec::passes {

using ir::Op;
using ir::OpKind;
using ir::Value;

Liveness::Liveness(ir::Region& root, const ir::Values& outer_buffers) : root_(root) {
  for (const Value* buffer : outer_buffers) private_writes_[buffer];
  ir::walk(root, [&](Op& op) {
    for (const auto& region : op.regions) inner_regions_.insert(region.get());
    if (op.kind == OpKind::Alloc) private_writes_[op.result()];
    if (!op.regions.empty() || !ir::has_effects(op)) return;
    const ir::Values roots =
        ir::Access::matches(op) ? analysis::memory_roots(op.operands[0]) : ir::Values();
    if (roots.size() == 1 && private_writes_.contains(roots[0])) {
      private_writes_[roots[0]].push_back(&op);
    } else {
      effects_.push_back(&op);
    }
  });
}

void Liveness::need(const Value* value) {
  mark(value);
  mark_read(value);
  finish();
}

void Liveness::need_outcome() {
  for (Op* effect : effects_) mark(*effect);
  mark(root_.yields);
  finish();
}

void Liveness::finish() {
  while (!pending_.empty()) {
    const Value* value = pending_.back();
    pending_.pop_back();
    follow(value);
  }
}

void Liveness::mark(const Value* value) {
  if (values_.insert(value).second) pending_.push_back(value);
}

void Liveness::mark(const ir::Values& values) {
  for (const Value* value : values) mark(value);
}

void Liveness::mark_read(const Value* buffer) {
  const auto writes = private_writes_.find(buffer);
  if (writes == private_writes_.end() || !read_.insert(buffer).second) return;
  for (Op* write : writes->second) mark(*write);
}

void Liveness::mark(Op& op) {
  if (!ops_.insert(&op).second) return;
  if (op.parent != &root_) mark(*op.parent->parent);
  if (op.kind == OpKind::For) return mark({op.operands[0], op.operands[1], op.operands[2]});
  if (op.kind == OpKind::While) return mark(op.region().yields);
  mark(op.operands);
  for (Value* array : analysis::exposed_arrays(op)) {
    for (const Value* buffer : analysis::memory_roots(array)) mark_read(buffer);
  }
  if (op.kind == OpKind::If) return;
  for (const auto& region : op.regions) mark(region->yields);
}

void Liveness::follow(const Value* value) {
  if (value->home() == &root_ ? value->op == nullptr : !inner_regions_.contains(value->home()))
    return;
  Op& owner = value->op != nullptr ? *value->op : *value->region->parent;
  mark(owner);
  if (ir::Access::matches(owner) && owner.is(ir::Reads)) {
    for (const Value* buffer : analysis::memory_roots(owner.operands[0])) mark_read(buffer);
  }
  const ir::Values incoming = ir::incoming_values(value);
  mark(incoming);
  if (ir::Loop::matches(owner) && !incoming.empty()) {
    const bool after_index = owner.kind == OpKind::For && value->op == nullptr;
    mark(owner.result(value->index() - (after_index ? 1 : 0)));
  }
}

void Liveness::sweep(ir::Region& region) const {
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

void remove_dead_code(ir::Kernel& kernel) {
  for (ir::Region* root : {kernel.body.get(), kernel.requirements.get()}) {
    Liveness liveness(*root);
    liveness.need_outcome();
    liveness.sweep();
  }
}

}  // namespace tilec::passes
