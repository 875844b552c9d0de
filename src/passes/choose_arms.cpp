#include "ir/builder.hpp"
#include "passes/passes.hpp"

namespace tilec::passes {

void choose_arms(ir::Kernel& kernel) {
  ir::ValueMap known;
  for (ir::Op* test : ir::find_ops(*kernel.body, ir::OpKind::OnCpu))
    known[test->result()] = ir::Builder::before(*test).boolean(!kernel.gpu);
  if (known.empty()) return;
  ir::replace_uses(*kernel.body, known);
  simplify_keeping_branches(kernel);
}

}  // namespace tilec::passes
