#include <bit>

#include "codegen/cuda/passes/gpu_passes.hpp"
#include "passes/passes.hpp"

// Makes the arithmetic on indices and addresses cheaper, once no analysis needs to follow it.

namespace tilec::codegen::cuda {

using ir::OpKind;

void shift_quotients(ir::Kernel& kernel) {
  ir::walk(*kernel.body, [&](ir::Op& op) {
    if (op.kind != OpKind::FloorDiv && op.kind != OpKind::Mod) return;
    ir::Value*& divisor = op.operands[1];
    const auto constant = divisor->constant();
    if (!constant || !ir::is_integer(divisor->dtype()) || constant->as_int() <= 0) return;
    const auto size = static_cast<uint64_t>(constant->as_int());
    if (!std::has_single_bit(size)) return;
    const bool remains = op.kind == OpKind::Mod;
    const auto bits =
        ir::Scalar::of_int(divisor->dtype(), remains ? size - 1 : std::countr_zero(size));
    divisor = ir::Builder::before(op)
                  .create(OpKind::Constant, {}, {divisor->type}, {.value = bits})
                  .result();
    op.kind = remains ? OpKind::And : OpKind::Shr;
  });
  passes::remove_dead_code(kernel);
}

void narrow_strides(ir::Kernel& kernel) {
  if (kernel.launch.block_dim == 0 && kernel.gpu->tier != ir::Tier::Pipelined &&
      ir::find_ops(*kernel.body, OpKind::AsyncGather).empty())
    return;
  for (int i = 0; i < std::ssize(kernel.parameters); ++i) {
    if (kernel.parameters[i].type.is_array() && !kernel.parameters[i].wide_indices)
      kernel.gpu->narrow_strides.insert(i);
  }
}

}  // namespace tilec::codegen::cuda
