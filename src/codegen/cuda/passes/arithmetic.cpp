#include <algorithm>
#include <array>

#include "codegen/cuda/analysis/products.hpp"
#include "codegen/cuda/passes/gpu_passes.hpp"
#include "ir/access.hpp"
#include "passes/passes.hpp"

// Chooses the hardware's own instructions for arithmetic, exact or approximate.

namespace tilec::codegen::cuda {

using ir::DType;
using ir::Op;
using ir::OpKind;
using ir::Value;

namespace {

bool gives_narrow_gradients(const ir::Kernel& kernel) {
  bool all = is_backward(kernel);
  ir::walk(*kernel.body, [&](const Op& op) {
    if (ir::Access::matches(op) && op.is(ir::Writes) && !ir::Access(op).values()->constant())
      all = all && ir::is_narrow_float(op.operands[0]->dtype());
  });
  return all;
}

bool is_exact(const Op* op) {
  return op != nullptr && op->is(ir::Elementwise) && op->result()->dtype() == DType::F32 &&
         op->attributes == ir::Attributes{};
}

/// The tile of a 16-bit dtype that a float32 one is just the widening of, or null.
Value* narrowed(Value* tile, DType dtype) {
  if (tile->op == nullptr) return nullptr;
  ir::Builder build = ir::Builder::before(*tile->op);
  if (const auto number = tile->constant()) {
    const ir::Scalar narrow = number->cast(dtype);
    return narrow.cast(DType::F32) == *number ? build.constant(narrow, tile->shape()) : nullptr;
  }
  const Op& op = *tile->op;
  if (op.kind == OpKind::Cast) return op.operands[0]->dtype() == dtype ? op.operands[0] : nullptr;
  Value* source = op.is(ir::Rearranges) ? narrowed(op.operands[0], dtype) : nullptr;
  if (source == nullptr) return nullptr;
  return build.value(op.kind, {source}, ir::Type::tile(dtype, tile->shape()), op.attributes);
}

}  // namespace

void pair_arithmetic(ir::Kernel& kernel) {
  constexpr std::array kKinds = {OpKind::Add, OpKind::Sub, OpKind::Mul,
                                 OpKind::Fma, OpKind::Neg, OpKind::Div};
  for (Op* cast : ir::find_ops(*kernel.body, OpKind::Cast)) {
    const ir::Type& type = cast->result()->type;
    const Op* op = cast->operands[0]->op;
    if ((type.dtype != DType::F16 && type.dtype != DType::BF16) ||
        cast->attributes != ir::Attributes{} || !is_exact(op) ||
        std::ranges::count(kKinds, op->kind) == 0 ||
        padded_count(type.shape) < int64_t{2} * kernel.gpu->threads)
      continue;
    ir::Values operands = op->operands;
    for (Value*& operand : operands) operand = narrowed(operand, type.dtype);
    if (std::ranges::count(operands, nullptr) > 0) continue;
    ir::Builder build = ir::Builder::before(*cast);
    if (op->kind == OpKind::Neg) operands.push_back(build.filled(type, -1));
    if (op->kind != OpKind::Div) {
      cast->kind = op->kind == OpKind::Neg ? OpKind::Mul : op->kind;
      cast->operands = operands;
    } else if (type.dtype == DType::BF16) {
      // No quotient of two such numbers is so near a tie that the approximation would show.
      cast->operands[0] =
          build.apply(OpKind::Div, op->operands, {.rounding = ir::Rounding::Approximate});
    }
  }
  passes::remove_dead_code(kernel);
}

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
