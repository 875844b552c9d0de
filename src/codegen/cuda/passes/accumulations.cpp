#include <algorithm>

#include "codegen/cuda/analysis/structure.hpp"
#include "codegen/cuda/passes/gpu_passes.hpp"
#include "ir/queries.hpp"
#include "passes/passes.hpp"

namespace tilec::codegen::cuda {

using ir::Op;
using ir::OpKind;
using ir::Value;

void fold_accumulations(ir::Kernel& kernel) {
  Users users = find_users(*kernel.body);
  for (Op* product : ir::find_ops(*kernel.body, OpKind::MatMul)) {
    const Value* result = product->result();
    if (!ir::is_zero(product->operands[2]) || users[result].size() != 1) continue;
    Op& sum = *users[result][0];
    const bool adds =
        sum.kind == OpKind::Add || (sum.kind == OpKind::Fma && sum.operands[2] == result);
    if (!adds || sum.attributes != ir::Attributes{} || sum.parent != product->parent ||
        enclosing_loop(sum) != sum.parent->parent ||
        std::ranges::count(sum.parent->yields, sum.result()) == 0)
      continue;
    Value* addend = sum.kind == OpKind::Add ? sum.operands[sum.operands[0] == result ? 1 : 0]
                                            : ir::Builder::before(sum).apply(
                                                  OpKind::Mul, {sum.operands[0], sum.operands[1]});
    sum.kind = OpKind::MatMul;
    sum.operands = {product->operands[0], product->operands[1], addend};
    sum.location = product->location;
  }
  passes::remove_dead_code(kernel);
}

}  // namespace tilec::codegen::cuda
