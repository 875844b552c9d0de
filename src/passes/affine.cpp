#include "passes/affine.hpp"

#include <algorithm>

#include "ir/control.hpp"

namespace tilec::passes {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

/// Small enough that a step times the extent of any tile fits in 64 bits, with room to spare.
constexpr int64_t kLargestStep = int64_t{1} << 30;

class AffineFinder {
 public:
  explicit AffineFinder(ir::Builder& build) : build_(build) {}

  std::optional<Affine> find(Value* tile) {
    if (tile->type.is_scalar()) return Affine{tile, {}};
    if (tile->op == nullptr || --budget_ < 0) return std::nullopt;
    std::optional<Affine> form = derive(*tile->op);
    if (!form) return form;
    for (int axis = 0; axis < tile->rank(); ++axis) {
      if (tile->shape()[axis] == 1) form->steps[axis] = 0;
      if (std::abs(form->steps[axis]) > kLargestStep) return std::nullopt;
    }
    return form;
  }

 private:
  std::optional<Affine> derive(const Op& op) {
    const Value* tile = op.result();
    switch (op.kind) {
      case OpKind::Constant:
        return Affine{build_.constant(op.attributes.value), ir::Shape(tile->rank())};
      case OpKind::Iota: return Affine{build_.integer(0, tile->dtype()), {1}};
      case OpKind::Broadcast:
      case OpKind::Reshape:
      case OpKind::Permute: return view(op);
      case OpKind::Cast: return widened(op);
      case OpKind::Add:
      case OpKind::Sub:
      case OpKind::Mul: return combined(op);
      default: return std::nullopt;
    }
  }

  std::optional<Affine> view(const Op& op) {
    const ir::Shape& from = op.operands[0]->shape();
    const ir::Shape& to = op.result()->shape();
    const auto source = find(op.operands[0]);
    if (!source || (op.kind == OpKind::Reshape && squeezed(from) != squeezed(to)))
      return std::nullopt;
    Affine form{source->base, ir::Shape(to.size())};
    size_t next = 0;
    for (size_t axis = 0; axis < to.size() && !from.empty(); ++axis) {
      if (op.kind != OpKind::Reshape) {
        form.steps[axis] =
            source->steps[op.kind == OpKind::Permute ? op.attributes.axes[axis] : axis];
      } else if (to[axis] > 1) {
        while (from[next] == 1) ++next;
        form.steps[axis] = source->steps[next++];
      }
    }
    return form;
  }

  std::optional<Affine> widened(const Op& op) {
    Value* narrow = op.operands[0];
    const auto form = narrow->dtype() == ir::DType::I32 && op.result()->dtype() == ir::DType::I64
                          ? find(narrow)
                          : std::nullopt;
    if (!form || !form->is_exact(narrow->shape())) return std::nullopt;
    return Affine{build_.cast(form->base, ir::DType::I64), form->steps};
  }

  std::optional<Affine> combined(const Op& op) {
    auto a = find(op.operands[0]);
    auto b = a ? find(op.operands[1]) : std::nullopt;
    if (!a || !b) return std::nullopt;
    const auto is_flat = [](const Affine& form) {
      return form.steps == ir::Shape(form.steps.size());
    };
    Affine form{build_.apply(op.kind, {a->base, b->base}), a->steps};
    if (op.kind != OpKind::Mul) {
      for (size_t axis = 0; axis < form.steps.size(); ++axis)
        form.steps[axis] += op.kind == OpKind::Add ? b->steps[axis] : -b->steps[axis];
      return form;
    }
    if (is_flat(*a)) std::swap(a, b);
    if (is_flat(*a)) return form;
    const auto factor = b->base->constant();
    if (!is_flat(*b) || !factor || std::abs(factor->as_float()) > kLargestStep) return std::nullopt;
    for (size_t axis = 0; axis < form.steps.size(); ++axis)
      form.steps[axis] = a->steps[axis] * static_cast<int64_t>(factor->as_int());
    return form;
  }

  ir::Builder& build_;
  int budget_ = 100;
};

int64_t multiple_of(const Value* scalar, int depth) {
  constexpr int64_t kLargest = int64_t{1} << 24;
  if (depth == 0 || !ir::is_integer(scalar->dtype())) return 1;
  if (const auto constant = scalar->constant()) {
    const auto low = static_cast<int64_t>(constant->as_int() % kLargest);
    return low == 0 ? kLargest : low & -low;
  }
  const Op* op = scalar->op != nullptr ? scalar->op : scalar->region->parent;
  if (op == nullptr || ir::bit_width(scalar->dtype()) < 32) return 1;
  const auto operand = [&](size_t i) { return multiple_of(op->operands[i], depth - 1); };
  switch (op->kind) {
    case OpKind::For:
      return scalar == op->region().argument(0) ? std::min(operand(0), operand(2)) : 1;
    case OpKind::Cast:
    case OpKind::Neg:
    case OpKind::Uniform: return operand(0);
    case OpKind::Add:
    case OpKind::Sub:
    case OpKind::Min:
    case OpKind::Max: return std::min(operand(0), operand(1));
    case OpKind::Select: return std::min(operand(1), operand(2));
    case OpKind::Mul: return std::min(operand(0) * operand(1), kLargest);
    default: return 1;
  }
}

}  // namespace

std::pair<int64_t, int64_t> Affine::span(const ir::Shape& shape) const {
  std::pair<int64_t, int64_t> span;
  for (size_t axis = 0; axis < steps.size(); ++axis)
    (steps[axis] < 0 ? span.first : span.second) += steps[axis] * (shape[axis] - 1);
  return span;
}

bool Affine::is_exact(const ir::Shape& shape) const {
  const auto [least, most] = span(shape);
  if (const auto constant = base->constant()) {
    return ir::fits(constant->as_int() + least, base->dtype()) &&
           ir::fits(constant->as_int() + most, base->dtype());
  }
  return least == 0 && most < known_multiple(base);
}

std::optional<Affine> affine_form(ir::Builder& build, Value* tile) {
  const bool is_index = tile->dtype() == ir::DType::I32 || tile->dtype() == ir::DType::I64;
  return is_index || tile->type.is_scalar() ? AffineFinder(build).find(tile) : std::nullopt;
}

int64_t known_multiple(const Value* scalar) {
  constexpr int kDeepest = 10;
  return multiple_of(scalar, kDeepest);
}

ir::Shape squeezed(ir::Shape shape) {
  std::erase(shape, 1);
  return shape;
}

}  // namespace tilec::passes
