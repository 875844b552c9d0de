#include "codegen/cpu/rewrites.hpp"

#include "codegen/cpu/terms.hpp"
#include "ir/access.hpp"
#include "ir/builder.hpp"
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

Value* cast_under_views(ir::Builder& build, Value* tile, DType dtype) {
  const Op* view = tile->op;
  if (tile->dtype() == dtype || view == nullptr ||
      (view->kind != OpKind::Permute && view->kind != OpKind::Reshape))
    return build.cast(tile, dtype);
  return build.value(view->kind, {cast_under_views(build, view->operands[0], dtype)},
                     ir::Type::tile(dtype, tile->shape()), view->attributes);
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
  });
  passes::remove_dead_code(kernel);
}

void unify_products(ir::Kernel& kernel) {
  ir::ValueMap replaced;
  for (Op* op : ir::find_ops(*kernel.body, OpKind::MatMul)) {
    const DType wanted = op->result()->dtype();
    const DType dtype = ir::byte_size(wanted) < 4 ? DType::I32 : wanted;
    ir::Builder build = ir::Builder::before(*op);
    Value* a = cast_under_views(build, op->operands[0], dtype);
    Value* b = cast_under_views(build, op->operands[1], dtype);
    Value* product = build.cast(build.matmul(a, b, build.cast(op->operands[2], dtype)), wanted);
    product->name = op->result()->name;
    replaced[op->result()] = product;
  }
  ir::replace_uses(*kernel.body, replaced);
  passes::remove_dead_code(kernel);
}

}  // namespace tilec::codegen::cpu
