#include "codegen/cuda/passes/gpu_passes.hpp"
#include "passes/passes.hpp"

namespace tilec::codegen::cuda {

using ir::DType;
using ir::Op;
using ir::OpKind;

void shorten_casts(ir::Kernel& kernel) {
  for (Op* op : ir::find_ops(*kernel.body, OpKind::Cast)) {
    const Op* inner = op->operands[0]->made_by(OpKind::Cast);
    if (inner == nullptr || op->result()->dtype() != DType::F32) continue;
    const DType from = inner->operands[0]->dtype();
    const DType between = inner->result()->dtype();
    if ((from == DType::I8 || from == DType::U8) &&
        (between == DType::F16 || between == DType::BF16))
      op->operands = inner->operands;
  }
  passes::remove_dead_code(kernel);
}

}  // namespace tilec::codegen::cuda
