#include "analysis/memory.hpp"

#include <algorithm>

#include "ir/access.hpp"
#include "ir/control.hpp"

namespace tilec::analysis {
namespace {

bool share_memory(const ir::Kernel& kernel, const ir::Value* a, const ir::Value* b) {
  if (a == b) return true;
  if (a->op == nullptr || b->op == nullptr) return kernel.arrays_may_alias && a->op == b->op;
  const ir::Attributes& first = a->op->attributes;
  const ir::Attributes& second = b->op->attributes;
  return first.bytes > 0 && second.bytes > 0 && !first.in_workspace && !second.in_workspace &&
         first.offset < second.offset + second.bytes && second.offset < first.offset + first.bytes;
}

}  // namespace

ir::Values memory_roots(ir::Value* array) {
  ir::Values seen = {array};
  ir::Values roots;
  for (size_t next = 0; next < seen.size(); ++next) {
    ir::Value* value = seen[next];
    if (value->made_by(ir::OpKind::ArrayAt) != nullptr) continue;
    ir::Values sources = ir::incoming_values(value);
    if (sources.empty() && value->op != nullptr && !value->op->operands.empty())
      sources = {value->op->operands[0]};
    if (sources.empty() && value->made_by(ir::OpKind::NoArray) == nullptr) roots.push_back(value);
    for (ir::Value* source : sources) {
      if (std::ranges::count(seen, source) == 0) seen.push_back(source);
    }
  }
  return roots;
}

bool may_alias(const ir::Kernel& kernel, ir::Value* a, ir::Value* b) {
  const auto overlap = [&](const ir::Value* x, const ir::Value* y) {
    return share_memory(kernel, x, y);
  };
  const ir::Values first = memory_roots(a);
  const ir::Values second = memory_roots(b);
  return (kernel.arrays_may_alias && (first.empty() || second.empty())) ||
         std::ranges::find_first_of(first, second, overlap) != first.end();
}

ir::Values exposed_arrays(const ir::Op& op) {
  if (op.kind == ir::OpKind::Routine) return op.operands;
  if (op.kind != ir::OpKind::Native && op.kind != ir::OpKind::AddressOf) return {};
  ir::Values arrays = op.operands;
  std::erase_if(arrays, [](const ir::Value* operand) { return !operand->type.is_array(); });
  return arrays;
}

std::vector<bool> written_parameters(const ir::Kernel& kernel) {
  std::vector<bool> written(kernel.parameters.size());
  ir::walk(*kernel.body, [&](const ir::Op& op) {
    for (const auto [kind, root] : effects_of(op)) {
      if (kind != Effect::Kind::Read && root->op == nullptr) written[root->index()] = true;
    }
  });
  return written;
}

std::vector<Effect> effects_of(const ir::Op& op, bool result_is_used) {
  std::vector<Effect> effects;
  for (ir::Value* array : exposed_arrays(op)) {
    for (const ir::Value* root : memory_roots(array))
      effects.push_back({Effect::Kind::Write, root});
  }
  if (!ir::Access::matches(op)) return effects;
  const bool adds = op.kind == ir::OpKind::Atomic && op.attributes.atomic == ir::AtomicKind::Add;
  Effect::Kind kind = op.is(ir::Writes) ? Effect::Kind::Write : Effect::Kind::Read;
  if (op.attributes.accumulates || (adds && !result_is_used)) kind = Effect::Kind::Accumulate;
  for (const ir::Value* root : memory_roots(ir::Access(op).array()))
    effects.push_back({kind, root});
  return effects;
}

bool conflict(const ir::Kernel& kernel, Effect a, Effect b) {
  return (a.kind != b.kind || a.kind == Effect::Kind::Write) &&
         share_memory(kernel, a.root, b.root);
}

}  // namespace tilec::analysis
