#include "ir/builder.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ir/fold.hpp"

namespace tilec::ir {
namespace {

/// Unlike `mapped`, takes one step only: a copy may be mapped again by a later copy.
Value* copy_of(const ValueMap& map, Value* value) {
  const auto found = map.find(value);
  return found == map.end() ? value : found->second;
}

}  // namespace

Builder Builder::before(Op& op) {
  Builder builder(*op.parent, op.location);
  builder.position_ = op.position;
  return builder;
}

Builder Builder::after(Op& op) {
  Builder builder = before(op);
  ++builder.position_;
  return builder;
}

Builder Builder::at_start(Region& region, Location where) {
  Builder builder(region, std::move(where));
  builder.position_ = region.ops.begin();
  return builder;
}

Op& Builder::create(OpKind kind, Values operands, const std::vector<Type>& results,
                    Attributes attributes) {
  const auto position = region_->ops.insert(position_, std::make_unique<Op>());
  Op& op = **position;
  op.kind = kind;
  op.operands = std::move(operands);
  op.attributes = std::move(attributes);
  op.location = location;
  op.parent = region_;
  op.position = position;
  for (const Type& type : results) op.add_result(type);
  return op;
}

Value* Builder::value(OpKind kind, Values operands, const Type& type, Attributes attributes) {
  if (Value* folded = fold(*this, kind, operands, type, attributes)) return folded;
  return create(kind, std::move(operands), {type}, std::move(attributes)).result();
}

Op& Builder::copy(const Op& op, ValueMap& map) {
  Op& twin = create(op.kind, op.operands, {}, op.attributes);
  twin.location = op.location;
  for (Value*& operand : twin.operands) operand = copy_of(map, operand);
  for (const auto& region : op.regions) copy_region(*region, twin.add_region(), map);
  for (const auto& result : op.results) {
    Value* copied = twin.add_result(result->type);
    copied->name = result->name;
    map[result.get()] = copied;
  }
  return twin;
}

Values Builder::inline_region(const Region& source, const Values& arguments, ValueMap& map) {
  for (size_t i = 0; i < arguments.size(); ++i) map[source.argument(i)] = arguments[i];
  for (const auto& op : source.ops) copy(*op, map);
  Values yields;
  for (Value* yielded : source.yields) yields.push_back(copy_of(map, yielded));
  return yields;
}

void copy_region(const Region& from, Region& to, ValueMap& map) {
  for (const auto& argument : from.arguments) to.add_argument(argument->type, argument->name);
  to.yields = Builder(to).inline_region(from, to.argument_values(), map);
}

Value* Builder::constant(Scalar scalar, Shape shape) {
  return create(OpKind::Constant, {}, {Type::tile(scalar.dtype(), std::move(shape))},
                {.value = scalar})
      .result();
}

Value* Builder::filled(const Type& type, double number) {
  return constant(Scalar::of_float(type.dtype, number), type.shape);
}

Value* Builder::is_finite(Value* floats) {
  return apply(OpKind::Lt, {apply(OpKind::Abs, {floats}), filled(floats->type, INFINITY)});
}

Value* Builder::placeholder(const Type& type) {
  return type.is_tile() ? filled(type, 0) : create(OpKind::NoArray, {}, {type}).result();
}

Value* Builder::coordinate(const Shape& shape, int axis, DType dtype) {
  Shape line(shape.size(), 1);
  line[axis] = shape[axis];
  return broadcast(reshape(value(OpKind::Iota, {}, Type::tile(dtype, {shape[axis]})), line), shape);
}

Value* Builder::apply(OpKind kind, Values operands, Attributes attributes) {
  const Shape shape = (*std::ranges::max_element(operands, {}, &Value::rank))->shape();
  for (Value*& operand : operands) {
    if (operand->type.is_scalar()) operand = broadcast(operand, shape);
  }
  const bool compares = kind >= OpKind::Eq && kind <= OpKind::Le;
  const Type type = Type::tile(compares ? DType::Bool : operands.back()->dtype(), shape);
  return value(kind, std::move(operands), type, std::move(attributes));
}

Value* Builder::cast(Value* tile, DType dtype, Rounding rounding) {
  return value(OpKind::Cast, {tile}, Type::tile(dtype, tile->shape()), {.rounding = rounding});
}

Value* Builder::bitcast(Value* tile, DType dtype) {
  return value(OpKind::Bitcast, {tile}, Type::tile(dtype, tile->shape()));
}

Value* Builder::broadcast(Value* tile, const Shape& shape) {
  if (!tile->type.is_scalar() && tile->shape().size() < shape.size()) {
    Shape padded = tile->shape();
    padded.insert(padded.begin(), shape.size() - padded.size(), 1);
    tile = reshape(tile, padded);
  }
  return value(OpKind::Broadcast, {tile}, Type::tile(tile->dtype(), shape));
}

Value* Builder::reshape(Value* tile, const Shape& shape) {
  return value(OpKind::Reshape, {tile}, Type::tile(tile->dtype(), shape));
}

Value* Builder::permute(Value* tile, const std::vector<int>& axes) {
  Shape shape;
  for (const int axis : axes) shape.push_back(tile->shape()[axis]);
  return value(OpKind::Permute, {tile}, Type::tile(tile->dtype(), shape), {.axes = axes});
}

Value* Builder::transpose(Value* tile) {
  std::vector<int> axes(tile->rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::swap(axes.end()[-2], axes.back());
  return permute(tile, axes);
}

Value* Builder::extract(Value* tile, const Values& offsets, const Shape& shape) {
  Values operands = {tile};
  for (Value* offset : offsets) operands.push_back(cast(offset, DType::I32));
  return value(OpKind::Extract, operands, Type::tile(tile->dtype(), shape));
}

Value* Builder::insert(Value* tile, Value* part, const Values& offsets) {
  Values operands = {tile, part};
  for (Value* offset : offsets) operands.push_back(cast(offset, DType::I32));
  return value(OpKind::Insert, operands, tile->type);
}

Value* Builder::concat(Value* first, Value* second, int axis) {
  Type type = first->type;
  type.shape[axis] += second->shape()[axis];
  return value(OpKind::Concat, {first, second}, type, {.axis = axis});
}

Op& Builder::collective(OpKind kind, const Values& tiles, int axis, bool reverse) {
  Op& op = create(kind, tiles, {}, {.axis = axis, .reverse = reverse});
  Region& region = op.add_region();
  for (const Value* tile : tiles) {
    Type type = tile->type;
    if (kind == OpKind::Reduce) type.shape.erase(type.shape.begin() + axis);
    op.add_result(type);
  }
  for (size_t i = 0; i < 2 * tiles.size(); ++i) {
    region.add_argument(Type::scalar(tiles[i % tiles.size()]->dtype()));
  }
  return op;
}

Value* Builder::combine(OpKind kind, Value* tile, int axis, OpKind combiner, bool reverse) {
  const Op& op = collective(kind, {tile}, axis, reverse);
  Region& region = op.region();
  region.yields = {inside(region).apply(combiner, region.argument_values())};
  return op.result();
}

Value* Builder::matmul(Value* a, Value* b, Value* accumulator) {
  return value(OpKind::MatMul, {a, b, accumulator}, accumulator->type);
}

Value* Builder::alloc(DType dtype, const Shape& extents, bool per_lane) {
  return value(OpKind::Alloc, {}, Type::array(dtype, static_cast<int>(extents.size())),
               {.extents = extents, .per_lane = per_lane});
}

Value* Builder::extent(Value* array, int axis) {
  return value(OpKind::Extent, {array}, Type::scalar(DType::I64), {.axis = axis});
}

Value* Builder::slice(Value* array, int axis, Value* start, Value* length) {
  return value(OpKind::Slice, {array, cast(start, DType::I64), cast(length, DType::I64)},
               array->type, {.axis = axis});
}

Value* Builder::sub_array(Value* array, int axis, Value* index) {
  return value(OpKind::SubArray, {array, cast(index, DType::I64)},
               Type::array(array->dtype(), array->rank() - 1), {.axis = axis});
}

Values Builder::box_operands(Value* array, Value* data, const Values& offsets) {
  Values operands = {array, data};
  for (Value* offset : offsets) operands.push_back(cast(offset, DType::I64));
  return operands;
}

Values Builder::indexed_operands(Value* array, Value* data, Value* mask, const Values& indices) {
  Values operands = {array, data, broadcast(mask != nullptr ? mask : boolean(true), data->shape())};
  for (Value* index : indices) operands.push_back(broadcast(index, data->shape()));
  return operands;
}

Value* Builder::load(Value* array, const Values& offsets, const Shape& shape, Value* padding,
                     Attributes attributes) {
  if (padding == nullptr) padding = integer(0, array->dtype());
  return value(OpKind::Load, box_operands(array, padding, offsets),
               Type::tile(array->dtype(), shape), std::move(attributes));
}

Op& Builder::store(Value* array, const Values& offsets, Value* tile, Attributes attributes) {
  return create(OpKind::Store, box_operands(array, tile, offsets), {}, std::move(attributes));
}

Value* Builder::gather(Value* array, const Values& indices, const Shape& shape, Value* mask,
                       Value* padding, Attributes attributes) {
  padding = broadcast(padding != nullptr ? padding : integer(0, array->dtype()), shape);
  return value(OpKind::Gather, indexed_operands(array, padding, mask, indices), padding->type,
               std::move(attributes));
}

Op& Builder::scatter(Value* array, const Values& indices, Value* values, Value* mask,
                     Attributes attributes) {
  return create(OpKind::Scatter, indexed_operands(array, values, mask, indices), {},
                std::move(attributes));
}

Value* Builder::atomic(Value* array, const Values& indices, Value* values, Value* mask,
                       Attributes attributes, Value* expected) {
  Values operands = indexed_operands(array, values, mask, indices);
  if (expected != nullptr) operands.push_back(broadcast(expected, values->shape()));
  return value(OpKind::Atomic, operands, values->type, std::move(attributes));
}

Op& Builder::branch(Value* condition) {
  Op& op = create(OpKind::If, {condition});
  op.add_region();
  op.add_region();
  return op;
}

Op& Builder::counted_loop(const Values& bounds) {
  Op& op = create(OpKind::For, bounds);
  op.add_region().add_argument(bounds[0]->type);
  return op;
}

Op& Builder::open_loop() {
  Op& op = create(OpKind::While, {});
  op.add_region();
  op.add_region();
  return op;
}

}  // namespace tilec::ir
