#include "codegen/cuda/analysis/products.hpp"
#include "codegen/cuda/passes/gpu_passes.hpp"

namespace tilec::codegen::cuda {

using ir::DType;
using ir::Op;
using ir::OpKind;

void relax_exponentials(ir::Kernel& kernel) {
  const auto coarse = after_products(
      kernel, [](const Op& product) { return ir::is_narrow_float(product.operands[0]->dtype()); });
  ir::walk(*kernel.body, [&](Op& op) {
    if ((op.kind == OpKind::Exp || op.kind == OpKind::Exp2) && op.result()->dtype() == DType::F32 &&
        coarse.contains(op.operands[0])) {
      op.attributes.rounding = ir::Rounding::Approximate;
      op.attributes.flush_to_zero = true;
    }
  });
}

}  // namespace tilec::codegen::cuda
