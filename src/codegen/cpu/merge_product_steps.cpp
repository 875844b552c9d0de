#include <algorithm>

#include "codegen/cpu/passes.hpp"
#include "codegen/cpu/tiles.hpp"
#include "ir/access.hpp"
#include "ir/control.hpp"
#include "ir/queries.hpp"

namespace tilec::codegen::cpu {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

bool follows(const Value* value, const Value* index, int depth = 6) {
  if (value->op == nullptr || depth == 0) return value == index;
  return std::ranges::any_of(value->op->operands,
                             [&](const Value* input) { return follows(input, index, depth - 1); });
}

/// Whether each trip's right factor seems to be the next along the depth of one array, and nothing
/// in the loop writes to that.
bool continues_columns(const Op& product, const Op& loop) {
  const Value* b = product.operands[1];
  while (b->made_by(OpKind::Permute) != nullptr ||
         (b->made_by(OpKind::Reshape) != nullptr && followed_axes(*b->op)))
    b = b->op->operands[0];
  if (b->made_by(OpKind::Load) == nullptr || ir::has_effects(loop)) return false;
  const ir::Values offsets = ir::Access(*b->op).indices();
  int moving = 0;
  for (size_t axis = 0; axis < offsets.size(); ++axis) {
    if (!follows(offsets[axis], loop.region().argument(0))) continue;
    if (b->shape()[axis] != ProductSizes(product).k) return false;
    ++moving;
  }
  return moving == 1;
}

void drop_copy(Value*& factor) {
  Op* copy = factor->op;
  if (factor->made_by(OpKind::Copy) == nullptr) return;
  factor = copy->operands[0];
  copy->erase();
}

}  // namespace

void merge_product_steps(ir::Kernel& kernel) {
  ir::UseCounts uses = ir::count_uses(*kernel.body);
  for (Op* op : ir::find_ops(*kernel.body, OpKind::For)) {
    const ir::Loop loop(*op);
    for (size_t i = 0; i < loop.carried_count(); ++i) {
      Op* product = loop.next(i)->op;
      if (product == nullptr || !is_product(*product) || product->parent != &loop.body() ||
          loop.next(i)->rank() != 2 || product->operands[2] != loop.carried(i) ||
          uses[loop.carried(i)] != 1 || uses[loop.next(i)] != 1)
        continue;
      ir::Attributes& attributes = product->attributes;
      if (product->kind == OpKind::NarrowMma) {
        attributes.accumulates = true;
        attributes.from_zero =
            loop.initial(i)->constant() == ir::Scalar::of_int(loop.initial(i)->dtype(), 0);
      } else if (product->kind == OpKind::StreamedMma && continues_columns(*product, *op)) {
        attributes.accumulates = true;
        if (uses[product->operands[0]] == 1)
          drop_copy(product->operands[0]);  // the product keeps a copy of its own
      }
    }
  }
}

}  // namespace tilec::codegen::cpu
