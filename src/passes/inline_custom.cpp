#include <ranges>

#include "passes/passes.hpp"

namespace tilec::passes {

void inline_custom(ir::Kernel& kernel) {
  const std::vector<ir::Op*> calls = ir::find_ops(*kernel.body, ir::OpKind::Custom);
  ir::ValueMap replacements;
  for (ir::Op* call : calls) {
    ir::Region& body = call->region();
    for (size_t i = 0; i < call->operands.size(); ++i)
      replacements[body.argument(i)] = call->operands[i];
    for (size_t i = 0; i < call->results.size(); ++i)
      replacements[call->result(i)] = body.yields[i];
    while (!body.ops.empty()) body.ops.front()->move_before(*call->parent, call->position);
  }
  ir::replace_uses(*kernel.body, replacements);
  for (ir::Op* call : std::views::reverse(calls)) call->erase();
}

}  // namespace tilec::passes
