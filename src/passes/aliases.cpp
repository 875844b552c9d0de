#include "passes/aliases.hpp"

#include <algorithm>

#include "ir/access.hpp"
#include "ir/control.hpp"

namespace tilec::passes {

ir::Values memory_roots(ir::Value* array) {
  ir::Values seen = {array};
  ir::Values roots;
  for (size_t next = 0; next < seen.size(); ++next) {
    ir::Value* value = seen[next];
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
    return x == y || (kernel.arrays_may_alias && x->op == nullptr && y->op == nullptr);
  };
  const ir::Values first = memory_roots(a);
  return std::ranges::find_first_of(first, memory_roots(b), overlap) != first.end();
}

std::vector<bool> written_parameters(const ir::Kernel& kernel) {
  std::vector<bool> written(kernel.parameters.size());
  ir::walk(*kernel.body, [&](const ir::Op& op) {
    if (!ir::Access::matches(op) || !op.is(ir::Writes)) return;
    for (const ir::Value* root : memory_roots(ir::Access(op).array())) {
      if (root->op == nullptr) written[root->index()] = true;
    }
  });
  return written;
}

}  // namespace tilec::passes
