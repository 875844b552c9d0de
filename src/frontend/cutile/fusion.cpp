#include "frontend/cutile/fusion.hpp"

#include "ir/builder.hpp"
#include "ir/queries.hpp"

namespace tilec::cutile {

using ir::OpKind;
using ir::Value;

void fuse_multiply_adds(ir::Region& body) {
  ir::UseCounts uses = ir::count_uses(body);
  ir::walk(body, [&](ir::Op& op) {
    if ((op.kind != OpKind::Add && op.kind != OpKind::Sub) || !ir::is_float(op.result()->dtype()))
      return;
    for (size_t side = 0; side < 2; ++side) {
      const ir::Op* product = op.operands[side]->made_by(OpKind::Mul);
      if (product == nullptr || uses[product->result()] != 1 || product->parent != op.parent ||
          product->attributes != op.attributes)
        continue;
      op.operands = {product->operands[0], product->operands[1], op.operands[1 - side]};
      if (op.kind == OpKind::Sub) {
        Value*& subtracted = op.operands[side == 0 ? 2 : 1];
        subtracted = ir::Builder::before(op).apply(OpKind::Neg, {subtracted});
      }
      op.kind = OpKind::Fma;
      return;
    }
  });
}

}  // namespace tilec::cutile
