#include <limits>

#include "analysis/integers.hpp"
#include "codegen/cuda/analysis/structure.hpp"
#include "codegen/cuda/passes/gpu_passes.hpp"
#include "passes/boxes.hpp"
#include "passes/passes.hpp"

namespace tilec::codegen::cuda {
namespace {

using ir::Builder;
using ir::DType;
using ir::Op;
using ir::OpKind;
using ir::Value;

/// A scalar that is true only if every element of `a` is less than, or at most, those of `b`.
Value* all_ordered(Builder& build, const analysis::Integers& integers, OpKind order, Value* a,
                   Value* b) {
  const auto steps_of = [&](Value*& tile) {
    if (const Op* cast = tile->made_by(OpKind::Cast);
        cast != nullptr && tile->dtype() == DType::I64 && cast->operands[0]->dtype() == DType::I32)
      tile = cast->operands[0];
    const bool fits =
        tile->dtype() == DType::I32 || (tile->dtype() == DType::I64 && splatted(tile) != nullptr);
    return fits ? integers.progression(tile) : std::nullopt;
  };
  const auto low = steps_of(a);
  const auto high = low ? steps_of(b) : std::nullopt;
  if (!low || !high) return build.boolean(false);
  const auto wide = [&](int64_t number) { return build.integer(number, DType::I64); };
  Value* first_a = passes::first_element(build, a);
  Value* first_b = passes::first_element(build, b);
  const auto end = [&](Value* first, int64_t added) {
    return build.apply(OpKind::Add, {build.cast(first, DType::I64), wide(added)});
  };
  Value* holds = build.apply(order, {end(first_a, low->most), end(first_b, high->least)});
  if (!low->exact || !high->exact) {
    using Limits = std::numeric_limits<int32_t>;
    holds = build.apply(
        OpKind::And,
        {holds, build.apply(OpKind::Le, {wide(Limits::min()), end(first_a, low->least)})});
    holds = build.apply(
        OpKind::And,
        {holds, build.apply(OpKind::Le, {end(first_b, high->most), wide(Limits::max())})});
  }
  return holds;
}

/// A scalar that is true only if every element of a mask is `truth`.
Value* all_are(Builder& build, const analysis::Integers& integers, Value* mask, bool truth,
               int depth = 6) {
  if (mask->type.is_scalar()) return truth ? mask : build.apply(OpKind::Not, {mask});
  const Op* op = mask->op;
  if (op == nullptr || depth == 0) return build.boolean(false);
  const auto operand = [&](size_t i, bool wanted) {
    return all_are(build, integers, op->operands[i], wanted, depth - 1);
  };
  switch (op->kind) {
    case OpKind::Broadcast:
    case OpKind::Reshape:
    case OpKind::Permute: return operand(0, truth);
    case OpKind::Not: return operand(0, !truth);
    case OpKind::And:
    case OpKind::Or:
      return build.apply((op->kind == OpKind::And) == truth ? OpKind::And : OpKind::Or,
                         {operand(0, truth), operand(1, truth)});
    case OpKind::Lt:
    case OpKind::Le:
      return truth ? all_ordered(build, integers, op->kind, op->operands[0], op->operands[1])
                   : all_ordered(build, integers, op->kind == OpKind::Lt ? OpKind::Le : OpKind::Lt,
                                 op->operands[1], op->operands[0]);
    case OpKind::Eq:
    case OpKind::Ne: {
      Value* a = op->operands[0];
      Value* b = op->operands[1];
      if (splatted(a) != nullptr && b->constant()) {
        Value* one = build.reshape(splatted(a), {});
        return all_are(build, integers,
                       build.apply(op->kind, {one, build.constant(*b->constant())}), truth);
      }
      if (truth == (op->kind == OpKind::Eq)) return build.boolean(false);
      return build.apply(OpKind::Or, {all_ordered(build, integers, OpKind::Lt, a, b),
                                      all_ordered(build, integers, OpKind::Lt, b, a)});
    }
    default: return build.boolean(false);
  }
}

bool is_filler(const Value* tile) {
  return tile->constant() || tile->made_by(OpKind::Broadcast) != nullptr;
}

/// If a guarded slope is one number, gives a scalar that says that it is finite.
Value* has_finite_slope(Builder& build, const Op& select) {
  Value* slope = guarded_slope(select);
  Value* one = slope != nullptr ? splatted(slope) : nullptr;
  return one != nullptr ? build.is_finite(build.reshape(one, {})) : nullptr;
}

}  // namespace

void skip_masks(ir::Kernel& kernel) {
  constexpr int kLeastPerThread = 16;
  const bool is_backward = ir::is_backward(kernel);
  for (Op* select : ir::find_ops(*kernel.body, OpKind::Select)) {
    // The gradient of picking one element spreads one number over those that were picked.
    const bool picks =
        is_backward && splatted(select->operands[1]) != nullptr && select->operands[2]->constant();
    const bool usual = is_filler(select->operands[2]) && !picks;
    if ((usual == is_filler(select->operands[1]) && !picks) ||
        ir::element_count(select->result()->shape()) <
            int64_t{kLeastPerThread} * kernel.gpu->threads)
      continue;
    Builder build = Builder::before(*select);
    Value* interior = is_backward && ir::is_float(select->result()->dtype())
                          ? has_finite_slope(build, *select)
                          : nullptr;
    if (interior == nullptr)
      interior = all_are(build, analysis::Integers(kernel), select->operands[0], usual);
    if (interior->constant() == ir::Scalar::of_bool(true))
      ir::replace_uses(*select->parent, {{select->result(), select->operands[usual ? 1 : 2]}});
    if (interior->constant()) continue;
    Value* at_edge = build.apply(OpKind::Not, {interior});
    if (at_edge->name.empty()) at_edge->name = "at_edge";
    make_conditional(*select, at_edge, {select->operands[usual ? 1 : 2]});
  }
  passes::remove_dead_code(kernel);
}

}  // namespace tilec::codegen::cuda
