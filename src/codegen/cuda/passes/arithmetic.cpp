#include "codegen/cuda/analysis/products.hpp"
#include "codegen/cuda/passes/gpu_passes.hpp"
#include "ir/access.hpp"
#include "passes/passes.hpp"

// Chooses between exact arithmetic and the hardware's approximations.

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

void choose_divisions(ir::Kernel& kernel) {
  const bool all_are_coarse = gives_narrow_gradients(kernel);
  const auto is_exact = [](const Op* op) {
    return op != nullptr && op->result()->dtype() == DType::F32 &&
           op->attributes == ir::Attributes{};
  };
  for (Op* op : ir::find_ops(*kernel.body, OpKind::Rsqrt))
    op->attributes.rounding = ir::Rounding::Approximate;
  for (Op* op : ir::find_ops(*kernel.body, OpKind::Div)) {
    if (!is_exact(op)) continue;
    const Op* root = op->operands[1]->made_by(OpKind::Sqrt);
    if (is_exact(root) && op->operands[0]->constant() == ir::Scalar::of_int(DType::F32, 1)) {
      op->kind = OpKind::Rsqrt;
      op->operands = root->operands;
    } else if (all_are_coarse) {
      op->attributes.rounding = ir::Rounding::Approximate;
    }
  }
  passes::remove_dead_code(kernel);
}

}  // namespace tilec::codegen::cuda
