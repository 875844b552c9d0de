#include "codegen/cpu/halves.hpp"

#include <algorithm>

#include "codegen/cpu/tiles.hpp"

namespace tilec::codegen::cpu {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Shape;
using ir::Value;

/// A bit of the index along one axis.
struct AxisBit {
  int axis;
  int64_t bit;

  static AxisBit of(const Shape& shape, int64_t bit) {
    int axis = static_cast<int>(shape.size()) - 1;
    for (; bit >= shape[axis]; --axis) bit /= shape[axis];
    return {axis, bit};
  }
  int64_t in(const Shape& shape) const { return bit * ir::row_major_strides(shape)[axis]; }
};

Shape halved(Shape shape, int64_t bit) {
  shape[AxisBit::of(shape, bit).axis] /= 2;
  return shape;
}

bool joins_halves(const Op& op) {
  return op.kind == OpKind::Concat && op.operands[0]->type == op.operands[1]->type;
}

std::optional<int64_t> find_seam(const Value* tile, int& budget) {
  constexpr int64_t kMostRepeats = 8;
  const Op* op = tile->op;
  if (op == nullptr || --budget < 0) return std::nullopt;
  const Shape& shape = tile->shape();
  if (joins_halves(*op))
    return AxisBit{op->attributes.axis, shape[op->attributes.axis] / 2}.in(shape);
  if (op->kind == OpKind::Broadcast && is_real_tile(op->operands[0])) {
    const int row = row_axis(shape);
    if (op->operands[0]->shape()[row] == 1 && shape[row] <= kMostRepeats) return 1;
  }
  if (!op->is(ir::Elementwise) && op->kind != OpKind::Reshape && op->kind != OpKind::Permute)
    return std::nullopt;
  for (const Value* operand : op->operands) {
    const auto seam = find_seam(operand, budget);
    if (!seam) continue;
    if (op->kind != OpKind::Permute) return seam;
    const AxisBit inner = AxisBit::of(operand->shape(), *seam);
    const auto& axes = op->attributes.axes;
    return AxisBit{static_cast<int>(std::ranges::find(axes, inner.axis) - axes.begin()), inner.bit}
        .in(shape);
  }
  return std::nullopt;
}

}  // namespace

std::optional<int64_t> find_seam(const Value* tile) {
  int budget = 64;
  return find_seam(tile, budget);
}

Value* Halver::half(Value* tile, int64_t bit) {
  Value*& known = built_[{tile, bit}];
  if (known == nullptr) known = computed(tile, bit);
  if (known == nullptr) known = extracted(tile, bit);
  return known;
}

Value* Halver::computed(Value* tile, int64_t bit) {
  const Op* op = tile->op;
  if (op == nullptr) return nullptr;
  const Shape shape = halved(tile->shape(), bit);
  const AxisBit along = AxisBit::of(tile->shape(), bit);
  if (const auto constant = tile->constant()) return build_.constant(*constant, shape);
  if (op->is(ir::Elementwise)) {
    ir::Values operands;
    for (Value* operand : op->operands) operands.push_back(half(operand, bit));
    return build_.value(op->kind, operands, ir::Type::tile(tile->dtype(), shape), op->attributes);
  }
  Value* source = op->operands.empty() ? nullptr : op->operands[0];
  switch (op->kind) {
    case OpKind::Reshape: return build_.reshape(half(source, bit), shape);
    case OpKind::Permute: {
      const AxisBit inner = {op->attributes.axes[along.axis], along.bit};
      return build_.permute(half(source, inner.in(source->shape())), op->attributes.axes);
    }
    case OpKind::Broadcast: {
      const bool repeats = source->rank() == 0 || source->shape()[along.axis] == 1;
      return build_.broadcast(repeats ? source : half(source, along.in(source->shape())), shape);
    }
    case OpKind::Concat:
      if (!joins_halves(*op)) return nullptr;
      if (along.axis == op->attributes.axis && along.bit == source->shape()[along.axis])
        return op->operands[side_];
      source = half(source, along.in(source->shape()));
      return build_.concat(source, half(op->operands[1], along.in(op->operands[1]->shape())),
                           op->attributes.axis);
    default: return nullptr;
  }
}

Value* Halver::extracted(Value* tile, int64_t bit) {
  const auto [axis, run] = AxisBit::of(tile->shape(), bit);
  const Shape shape = halved(tile->shape(), bit);
  if (shape[axis] == run) {
    ir::Values offsets = build_.origin(tile);
    offsets[axis] = build_.integer(side_ * run);
    return build_.extract(tile, offsets, shape);
  }
  const int64_t pairs = ir::element_count(shape) / bit;
  const ir::Values offsets = {build_.integer(0), build_.integer(side_), build_.integer(0)};
  return build_.reshape(
      build_.extract(build_.reshape(tile, {pairs, 2, bit}), offsets, {pairs, 1, bit}), shape);
}

}  // namespace tilec::codegen::cpu
