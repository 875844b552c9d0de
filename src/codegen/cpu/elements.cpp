#include "codegen/cpu/elements.hpp"

#include <algorithm>
#include <bit>

#include "codegen/cpu/terms.hpp"
#include "codegen/cpu/tiles.hpp"
#include "ir/queries.hpp"

namespace tilec::codegen::cpu {
namespace {

using ir::Builder;
using ir::DType;
using ir::Op;
using ir::OpKind;
using ir::Value;
using ir::Values;

/// Gives the loop's body.
ir::Region& add_loop(Builder& build, int64_t count, int lane_bytes = 0) {
  const ir::Attributes form = {.count = static_cast<int>(count), .lane_bytes = lane_bytes};
  ir::Region& body = build.create(OpKind::ForElements, {}, {}, form).add_region();
  body.add_argument(ir::Type::scalar(DType::I32));
  return body;
}

}  // namespace

void add_loops(Builder& build, const Op& owner, const ir::Shape& shape, int lane_bytes,
               const LoopBody& body) {
  Index index = {Values(shape.size(), build.integer(0))};
  const int row = row_axis(shape);
  Builder here = build;
  for (int axis = 0; axis < row; ++axis) {
    if (shape[axis] == 1) continue;
    here = here.inside(add_loop(here, shape[axis]));
    index.at[axis] = here.region().argument(0);
  }
  if (row >= 0 && lane_bytes > 0 && takes_vectors(shape[row])) {
    ir::Region& loop = add_loop(here, shape[row], lane_bytes);
    Elements vectors(owner, here.inside(loop), loop.argument(0));
    return body(vectors, {index.at, row});
  }
  if (row >= 0) {
    here = here.inside(add_loop(here, shape[row]));
    index.at[row] = here.region().argument(0);
  }
  Elements scalars(owner, here);
  body(scalars, index);
}

Value* add_indices(Builder& build, Value* a, Value* b) {
  if (ir::is_zero(a) || ir::is_zero(b)) return ir::is_zero(a) ? b : a;
  const DType dtype = a->dtype() == b->dtype() ? a->dtype() : DType::I64;
  return build.apply(OpKind::Add, {build.cast(a, dtype), build.cast(b, dtype)});
}

Values clamped_offsets(Builder& build, const Op& op) {
  const Value* whole = op.operands[0];
  const Value* part = op.kind == OpKind::Insert ? op.operands[1] : op.result();
  Values offsets(op.operands.end() - whole->rank(), op.operands.end());
  for (int axis = 0; axis < whole->rank(); ++axis) {
    const int64_t most = whole->shape()[axis] - (part->rank() == 0 ? 1 : part->shape()[axis]);
    Value* positive = build.apply(OpKind::Max, {offsets[axis], build.integer(0)});
    offsets[axis] = build.apply(OpKind::Min, {positive, build.integer(most)});
  }
  return offsets;
}

Value* Elements::of(Value* tile, const Index& index) {
  if (!is_real_tile(tile)) return tile;
  Values key = index.at;
  std::ranges::replace_if(key, ir::is_zero, nullptr);
  const auto known = known_.find({tile, key, index.across});
  if (known != known_.end()) return known->second;
  Value* made = is_fused(tile) ? compute(*tile->op, index) : read(tile, index);
  if (is_fused(tile) && tile->op->is(ir::Elementwise)) made->name = tile->name;
  return known_[{tile, key, index.across}] = made;
}

Value* Elements::compute(const Op& op, const Index& index) {
  if (op.kind == OpKind::Constant) return build.constant(op.attributes.value);
  if (const auto followed = followed_axes(op)) return through_view(op, *followed, index);
  if (op.kind == OpKind::Reshape)
    return op.attributes.regroups ? regrouped(op, index) : read(op.result(), index);
  const DType dtype = op.result()->dtype();
  if (op.kind == OpKind::Iota) {
    Value* start = build.cast(index.at[0], DType::I32);
    return build.cast(index.across == 0 ? add_indices(build, position_, start) : start, dtype);
  }
  Values operands;
  for (Value* operand : op.operands) operands.push_back(of(operand, index));
  Op& scalar = build.create(
      op.kind, operands, {ir::Type::scalar(dtype)},
      {.rounding = op.attributes.rounding, .flush_to_zero = op.attributes.flush_to_zero});
  scalar.location = op.location;
  return scalar.result();
}

Value* Elements::ramp(Value* tile, const Index& index) {
  Index start = {index.at};
  start.at[index.across] = first();
  return build.create(OpKind::Ramp, {of(tile, start), position_}, {ir::Type::scalar(tile->dtype())})
      .result();
}

void Elements::write(Value* tile, const Index& index, Value* element) {
  Values operands = {tile, element};
  std::ranges::copy(index.at, std::back_inserter(operands));
  if (index.across >= 0) operands.push_back(position_);
  build.create(OpKind::SetElement, operands, {}, {.axis = std::max(index.across, 0)});
}

Value* Elements::read(Value* tile, const Index& index) {
  Values operands = {tile};
  std::ranges::copy(index.at, std::back_inserter(operands));
  ir::Attributes form;
  if (index.across >= 0) {
    operands.push_back(position_);
    form.axis = index.across;
    const bool may_fetch = tile->op != nullptr && !tile->op->attributes.ahead.empty();
    form.share = may_fetch ? owner_.attributes.share : 0;
    form.shares = may_fetch ? owner_.attributes.shares : 0;
  }
  return build.create(OpKind::Element, operands, {ir::Type::scalar(tile->dtype())}, form).result();
}

Value* Elements::through_view(const Op& op, const std::vector<int>& followed, const Index& index) {
  if (op.kind == OpKind::Extract && !offsets_.contains(&op))
    offsets_[&op] = clamped_offsets(build, op);
  if (zero_ == nullptr) zero_ = build.integer(0);
  Index inner = {op.kind == OpKind::Extract ? offsets_.at(&op) : Values(followed.size(), zero_)};
  for (int axis = 0; axis < std::ssize(followed); ++axis) {
    if (followed[axis] < 0) continue;
    inner.at[axis] = add_indices(build, inner.at[axis], index.at[followed[axis]]);
    if (followed[axis] == index.across) inner.across = axis;
  }
  return of(op.operands[0], inner);
}

/// The extents are powers of two, so each index of the operand is made of bits of the result's.
Value* Elements::regrouped(const Op& op, const Index& given) {
  // After a reshape and its inverse, the first indices are the simplest.
  const Index& index = given.reshaped != nullptr ? *given.reshaped : given;
  const ir::Shape& to = given.reshaped != nullptr ? *given.reshaped_shape : op.result()->shape();
  const ir::Shape& from = op.operands[0]->shape();
  const ir::Shape from_strides = ir::row_major_strides(from);
  const ir::Shape to_strides = ir::row_major_strides(to);
  const auto apply = [&](OpKind kind, Value* a, int64_t b) {
    return build.apply(kind, {a, build.integer(b, DType::I64)});
  };
  Value* start = build.cast(first(), DType::I64);
  Index inner = {Values(from.size(), build.integer(0)), row_axis(from), &index, &to};
  for (int i = 0; i < std::ssize(from); ++i) {
    for (int j = 0; j < std::ssize(to); ++j) {
      const int64_t low = std::max(from_strides[i], to_strides[j]);
      const int64_t high = std::min(from_strides[i] * from[i], to_strides[j] * to[j]);
      if (low >= high) continue;
      Value* bits = build.cast(index.at[j], DType::I64);
      if (j == index.across) bits = add_indices(build, bits, start);
      bits = apply(OpKind::Shr, bits, std::countr_zero(static_cast<uint64_t>(low / to_strides[j])));
      if (high < to_strides[j] * to[j]) bits = apply(OpKind::And, bits, high / low - 1);
      inner.at[i] =
          add_indices(build, inner.at[i], apply(OpKind::Mul, bits, low / from_strides[i]));
    }
  }
  Value*& across = inner.at[inner.across];
  across = across == start ? build.integer(0)
                           : build.apply(OpKind::Sub, {build.cast(across, DType::I64), start});
  return of(op.operands[0], inner);
}

Value* Elements::first() {
  if (first_ == nullptr)
    first_ = build.create(OpKind::FirstOf, {position_}, {position_->type}).result();
  return first_;
}

}  // namespace tilec::codegen::cpu
