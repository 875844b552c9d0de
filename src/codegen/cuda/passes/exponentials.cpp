#include "codegen/cuda/analysis/products.hpp"
#include "codegen/cuda/passes/gpu_passes.hpp"
#include "ir/access.hpp"

namespace tilec::codegen::cuda {

using ir::DType;
using ir::Op;
using ir::OpKind;

namespace {

bool gives_narrow_gradients(const ir::Kernel& kernel) {
  bool all = is_backward(kernel);
  ir::walk(*kernel.body, [&](const Op& op) {
    if (ir::Access::matches(op) && op.is(ir::Writes) && !ir::Access(op).values()->constant())
      all = all && ir::is_narrow_float(op.operands[0]->dtype());
  });
  return all;
}

}  // namespace

void relax_exponentials(ir::Kernel& kernel) {
  const bool all_are_coarse = gives_narrow_gradients(kernel);
  const auto coarse = after_products(
      kernel, [](const Op& product) { return ir::is_narrow_float(product.operands[0]->dtype()); });
  ir::walk(*kernel.body, [&](Op& op) {
    if ((op.kind == OpKind::Exp || op.kind == OpKind::Exp2) && op.result()->dtype() == DType::F32 &&
        (all_are_coarse || coarse.contains(op.operands[0]))) {
      op.attributes.rounding = ir::Rounding::Approximate;
      op.attributes.flush_to_zero = true;
    }
  });
}

}  // namespace tilec::codegen::cuda
