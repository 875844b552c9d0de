#include "passes/passes.hpp"

namespace tilec::passes {

void drop_hints(ir::Kernel& kernel) {
  ir::ValueMap indices;
  for (const ir::Op* hint : ir::find_ops(*kernel.body, ir::OpKind::Foresee))
    indices[hint->result()] = hint->operands[0];
  if (indices.empty()) return;
  ir::replace_uses(*kernel.body, indices);
  remove_dead_code(kernel);
}

}  // namespace tilec::passes
