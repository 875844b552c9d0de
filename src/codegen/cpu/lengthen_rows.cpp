#include <algorithm>
#include <map>

#include "codegen/cpu/passes.hpp"
#include "codegen/cpu/tiles.hpp"
#include "ir/builder.hpp"
#include "passes/passes.hpp"

namespace tilec::codegen::cpu {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Shape;
using ir::Value;

bool has_long_rows(const Shape& shape) {
  return row_axis(shape) >= 0 && shape[row_axis(shape)] >= kWidestVector;
}

/// Rebuilds the factors of one product.
class Lengthener {
 public:
  explicit Lengthener(Op& product) : build_(ir::Builder::before(product)) {}

  Value* factor(Value* tile, int depth = kDeepest) {
    const Op* op = tile->op;
    if (op == nullptr || depth == 0 || !is_real_tile(tile)) return tile;
    if (op->kind == OpKind::Reshape && has_long_rows(tile->shape()) &&
        !has_long_rows(op->operands[0]->shape()))
      return reshaped(op->operands[0], tile->shape(), depth);
    if (!op->is(ir::Elementwise) && op->kind != OpKind::Permute) return tile;
    ir::Values operands = op->operands;
    for (Value*& operand : operands) operand = factor(operand, depth - 1);
    return operands == op->operands ? tile
                                    : build_.value(op->kind, operands, tile->type, op->attributes);
  }

 private:
  static constexpr int kDeepest = 8;

  Value* reshaped(Value* tile, const Shape& shape, int depth) {
    const Op* op = tile->op;
    if (const auto constant = tile->constant()) return build_.constant(*constant, shape);
    if (op == nullptr || depth == 0 || has_long_rows(tile->shape()))
      return build_.reshape(tile, shape);
    if (op->kind == OpKind::Reshape) return reshaped(op->operands[0], shape, depth);
    if (op->kind == OpKind::Broadcast) {
      Value*& shared = spread_[{op->operands[0], tile->shape(), shape}];
      return shared != nullptr ? shared : shared = build_.reshape(tile, shape);
    }
    if (!op->is(ir::Elementwise)) return build_.reshape(tile, shape);
    ir::Values operands = op->operands;
    for (Value*& operand : operands) operand = reshaped(operand, shape, depth - 1);
    return build_.value(op->kind, operands, ir::Type::tile(tile->dtype(), shape), op->attributes);
  }

  ir::Builder build_;
  std::map<std::tuple<const Value*, Shape, Shape>, Value*> spread_;  ///< scales, which parts share
};

}  // namespace

void lengthen_rows(ir::Kernel& kernel) {
  const std::vector<Op*> products = ir::find_ops(*kernel.body, OpKind::FusedMma);
  for (Op* product : products) {
    Lengthener lengthener(*product);
    for (const Factors& factors : factors_of(*product)) {
      Value* longer = lengthener.factor(factors.b);
      std::ranges::replace(product->operands, factors.b, longer);
    }
  }
  if (!products.empty()) passes::remove_dead_code(kernel);
}

}  // namespace tilec::codegen::cpu
