#include "codegen/cpu/widening.hpp"

#include <algorithm>

#include "analysis/integers.hpp"
#include "ir/access.hpp"
#include "ir/builder.hpp"
#include "ir/control.hpp"

namespace tilec::codegen::cpu {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

bool is_plain_product(const Op& op) {
  return (op.kind == OpKind::MatMul || op.kind == OpKind::NarrowMma) && op.result()->rank() == 2;
}

/// The axis of an operand that an axis of the result runs along: -1 for none, or nothing if the
/// operation mixes the elements along it.
std::optional<int> source_axis(const Op& op, size_t operand, int axis) {
  if (is_plain_product(op)) return operand == 2 || static_cast<int>(operand) == axis ? axis : -1;
  const bool keeps =
      op.is(ir::Elementwise) || (op.kind == OpKind::Concat && op.attributes.axis != axis);
  return keeps ? std::optional(axis) : std::nullopt;
}

/// The axis along which a Broadcast, a Permute or a Reshape grows when its operand does.
std::optional<int> grown_axis(const Op& op, int moved) {
  const std::vector<int>& axes = op.attributes.axes;
  if (op.kind == OpKind::Permute) return std::ranges::find(axes, moved) - axes.begin();
  const ir::Shape& from = op.operands[0]->shape();
  const ir::Shape& to = op.result()->shape();
  if (op.kind == OpKind::Broadcast) {
    // Neighbouring axes of extent 1 are as good as one another, so it takes one that is spread.
    for (int axis = moved; axis < std::ssize(to) && from[axis] == 1; ++axis) {
      if (to[axis] > 1) return axis;
    }
    return moved;
  }
  if (const auto same = ir::matching_axis(from, moved, to)) return same;
  // An axis that is split, or joined with later ones, grows in its outermost part.
  const int64_t outer = ir::element_count({from.begin(), from.begin() + moved});
  for (int axis = 0; axis < std::ssize(to); ++axis) {
    if (to[axis] > 1 && ir::element_count({to.begin(), to.begin() + axis}) == outer) return axis;
  }
  return std::nullopt;
}

/// Whether a Broadcast makes many elements of one along the axis.
bool spreads(const Op& op, int axis) {
  const Value* source = op.operands[0];
  return source->rank() == 0 || source->shape()[axis] != op.result()->shape()[axis];
}

/// Where a Broadcast spreads what has grown, each element fills a run of the result's `axis`.
void spread_in_runs(Op& op, int grown, int axis) {
  ir::Builder build = ir::Builder::before(op);
  ir::Shape from = op.operands[0]->shape();
  ir::Shape to = op.result()->shape();
  std::swap(from[grown], from[axis]);
  to[axis] /= from[axis];
  to.insert(to.begin() + axis, from[axis]);
  from.insert(from.begin() + axis + 1, 1);
  op.operands[0] = build.broadcast(build.reshape(op.operands[0], from), to);
  op.kind = OpKind::Reshape;
}

/// Whether a tile is the same all along an axis, by the way that it is made.
bool can_repeat(const Value* tile, int axis, int depth = 4) {
  const Op* op = tile->op;
  if (op == nullptr || depth == 0) return false;
  if (op->kind == OpKind::Broadcast) return spreads(*op, axis);
  return (op->kind == OpKind::Constant || op->is(ir::Elementwise)) &&
         std::ranges::all_of(
             op->operands, [&](const Value* input) { return can_repeat(input, axis, depth - 1); });
}

Value* repeated(Value* tile, int axis, int64_t factor) {
  ir::Values operands = tile->op->operands;
  if (tile->op->is(ir::Elementwise)) {
    for (Value*& operand : operands) operand = repeated(operand, axis, factor);
  }
  ir::Type type = tile->type;
  type.shape[axis] *= factor;
  return ir::Builder::after(*tile->op)
      .create(tile->op->kind, operands, {type}, tile->op->attributes)
      .result();
}

}  // namespace

Widening::Widening(const ir::Kernel& kernel, ir::Region& region, const Value* seed, int64_t step)
    : kernel_(kernel), seed_(seed), step_(step), axes_{{seed, kScalar}} {
  for (size_t known = 0; std::exchange(known, axes_.size()) != axes_.size();)
    ir::walk(region, [&](Op& op) { propagate(op); });
  ir::walk(region, [&](Op& op) {
    const auto needs = is_possible_ ? needs_of(op) : std::nullopt;
    is_possible_ = needs.has_value();
    if (!needs) return;
    for (size_t i = 0; i < op.operands.size(); ++i) require(op.operands[i], (*needs)[i]);
    for (const auto& inner : op.regions) {
      for (size_t i = 0; i < inner->yields.size(); ++i)
        require(inner->yields[i], op.kind == OpKind::For ? axis_of(op.result(i)) : kFixed);
    }
  });
}

int Widening::axis_of(const Value* value) const {
  const auto found = axes_.find(value);
  return found != axes_.end() ? found->second : kFixed;
}

void Widening::propagate(Op& op) {
  const auto mark = [&](Value* value, int axis) {
    if (axes_.emplace(value, axis).second && axis >= 0) growing_.push_back(value);
  };
  if (op.kind == OpKind::For) {
    const ir::Loop loop(op);
    for (size_t i = 0; i < loop.carried_count(); ++i) {
      const int axis = std::max(axis_of(loop.initial(i)), axis_of(loop.next(i)));
      for (Value* alias : axis >= 0 ? loop.aliases(i) : ir::Values()) mark(alias, axis);
    }
    return;
  }
  if (op.results.size() != 1 || !op.regions.empty()) return;
  for (size_t i = 0; i < op.operands.size(); ++i) {
    const int moved = axis_of(op.operands[i]);
    if (moved == kScalar && op.kind == OpKind::Load && i >= 2)
      mark(op.result(), static_cast<int>(i) - 2);
    if (moved == kScalar && op.is(ir::Pure) && op.result()->type.is_scalar())
      mark(op.result(), kScalar);
    if (moved == 1 && i == 0 && is_plain_product(op)) mark(op.result(), kSummed);
    if (moved >= 0 && op.is(ir::Rearranges)) {
      if (const auto axis = grown_axis(op, moved)) mark(op.result(), *axis);
    }
    for (int axis = 0; moved >= 0 && op.is(ir::Pure) && axis < op.result()->rank(); ++axis) {
      if (source_axis(op, i, axis) == moved) mark(op.result(), axis);
    }
  }
}

std::optional<std::vector<int>> Widening::needs_of_box(const Op& op) const {
  const ir::Access access(op);
  const analysis::Integers integers(kernel_);
  std::vector<int> needs(op.operands.size(), kFixed);
  const ir::Values offsets = access.indices();
  const auto moving = std::ranges::find_if(
      offsets, [&](const Value* offset) { return axis_of(offset) == kScalar; });
  if (moving == offsets.end()) return op.kind == OpKind::Load ? std::optional(needs) : std::nullopt;
  const auto axis = static_cast<int>(moving - offsets.begin());
  const analysis::Affine& form = integers.form(*moving);
  const auto is_steady = [&](const auto& term) {
    return term.first.value == seed_ || axis_of(term.first.value) == kFixed;
  };
  if (form.coefficient({seed_}) * step_ != access.tile().shape[axis] ||
      !std::ranges::all_of(form.terms, is_steady))
    return std::nullopt;
  needs[2 + axis] = kScalar;
  if (op.kind == OpKind::Store) needs[1] = axis;
  return needs;
}

std::optional<std::vector<int>> Widening::needs_of(const Op& op) const {
  if (op.attributes.order != ir::MemoryOrder::Weak || op.attributes.per_lane) return std::nullopt;
  if (ir::Access(op).is_box()) return needs_of_box(op);
  if (op.is(ir::Writes)) return std::nullopt;
  std::vector<int> needs(op.operands.size(), kFixed);
  if (op.kind == OpKind::For) {
    for (size_t i = 0; i < op.results.size(); ++i) needs[3 + i] = axis_of(op.result(i));
    return needs;
  }
  const int axis = op.results.size() == 1 ? axis_of(op.result()) : kFixed;
  if (axis == kSummed) return std::vector{1, 0, is_sum(op.operands[2]) ? kSummed : kFixed};
  if (axis >= 0 && op.is(ir::Rearranges)) return std::vector{axis_of(op.operands[0])};
  for (size_t i = 0; i < needs.size() && axis != kFixed; ++i) {
    const auto source = axis == kScalar ? (axis_of(op.operands[i]) == kScalar ? kScalar : kFixed)
                                        : source_axis(op, i, axis);
    if (!source) return std::nullopt;
    needs[i] = *source;
  }
  return needs;
}

void Widening::require(Value*& use, int axis) {
  if (axis_of(use) == axis) return;
  is_possible_ = is_possible_ && axis >= 0 && axis_of(use) == kFixed && can_repeat(use, axis);
  to_repeat_.emplace_back(&use, axis);
}

void Widening::apply(int64_t factor) {
  for (const auto& [use, axis] : to_repeat_) *use = repeated(*use, axis, factor);
  for (Value* tile : growing_) tile->type.shape[axis_of(tile)] *= factor;
  for (const Value* tile : growing_) {
    if (tile->made_by(OpKind::Broadcast) != nullptr && spreads(*tile->op, axis_of(tile)))
      spread_in_runs(*tile->op, axis_of(tile->op->operands[0]), axis_of(tile));
  }
}

}  // namespace tilec::codegen::cpu
