#include "codegen/cpu/passes.hpp"

#include "codegen/cpu/terms.hpp"
#include "ir/access.hpp"
#include "passes/components.hpp"
#include "passes/passes.hpp"

namespace tilec::codegen::cpu {
namespace {

using ir::DType;
using ir::Op;
using ir::OpKind;
using ir::Value;

Value* before_widening(Value* index) {
  const Op* cast = index->made_by(OpKind::Cast);
  const bool widens =
      cast != nullptr && index->dtype() == DType::I64 && cast->operands[0]->dtype() == DType::I32;
  return widens ? cast->operands[0] : index;
}

}  // namespace

void flatten_accesses(ir::Kernel& kernel) {
  ir::walk(*kernel.body, [](Op& op) {
    if (!ir::Access::matches(op) || ir::Access(op).is_box()) return;

    while (ir::Access(op).tile().is_scalar() &&
           op.operands[0]->made_by(OpKind::SubArray) != nullptr) {
      const Op& view = *op.operands[0]->op;
      op.operands[0] = view.operands[0];
      op.operands.insert(op.operands.begin() + kFirstIndex + view.attributes.axis,
                         view.operands[1]);
    }
    for (int axis = 0; axis < op.operands[0]->rank(); ++axis)
      op.operands[kFirstIndex + axis] = before_widening(op.operands[kFirstIndex + axis]);
    if (op.kind == OpKind::Atomic)
      op.attributes.scope =
          passes::is_in_block(op.operands[0]) ? ir::MemoryScope::Block : ir::MemoryScope::Device;
  });
  passes::remove_dead_code(kernel);
}

}  // namespace tilec::codegen::cpu
