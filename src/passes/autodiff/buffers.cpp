#include "passes/autodiff/buffers.hpp"

#include "ir/control.hpp"

namespace tilec::passes::autodiff {
namespace {

using ir::Builder;
using ir::OpKind;
using ir::Value;
using ir::Values;

/// Copies the elements whose first indices are `outer`, one at a time.
void copy_elements(Builder& build, const ir::Op& like, Value* to, Value* from,
                   const Values& outer) {
  const ir::Shape& extents = like.attributes.extents;
  if (outer.size() == extents.size()) {
    Value* element = from != nullptr
                         ? build.gather(from, outer, {}, nullptr, nullptr, {.in_bounds = true})
                         : build.integer(0, to->dtype());
    build.scatter(to, outer, element, nullptr,
                  {.in_bounds = true, .per_lane = like.attributes.per_lane});
    return;
  }
  repeat(build, build.integer(extents[outer.size()]), {},
         [&](Builder& inner, Value* index, const Values& /*carried*/) {
           Values indices = outer;
           indices.push_back(index);
           copy_elements(inner, like, to, from, indices);
           return Values();
         });
}

}  // namespace

ir::DType adjoint_dtype(ir::DType dtype) {
  return ir::is_narrow_float(dtype) ? ir::DType::F32 : dtype;
}

Values repeat(Builder& build, Value* count, const Values& initial, const Trip& trip) {
  ir::Op& op = build.counted_loop(
      {build.integer(0, count->dtype()), count, build.integer(1, count->dtype())});
  const ir::Loop loop(op);
  Values carried;
  for (Value* value : initial) {
    const size_t slot = loop.add_carried(value);
    for (Value* alias : loop.aliases(slot)) alias->name = value->name;
    carried.push_back(loop.carried(slot));
  }
  Builder inner = build.inside(loop.body());
  loop.body().yields = trip(inner, loop.index(), carried);
  return op.result_values();
}

Values repeat_while(Builder& build, const Values& initial,
                    const std::function<Value*(Builder&, const Values&)>& test,
                    const std::function<Values(Builder&, const Values&)>& trip) {
  ir::Op& op = build.open_loop();
  const ir::Loop loop(op);
  for (Value* value : initial) {
    for (Value* alias : loop.aliases(loop.add_carried(value))) alias->name = value->name;
  }
  Builder asking = build.inside(loop.test());
  loop.test().yields = {test(asking, loop.test().argument_values())};
  Builder inner = build.inside(loop.body());
  loop.body().yields = trip(inner, loop.body().argument_values());
  return op.result_values();
}

Values choose(Builder& build, Value* condition, const Arm& if_true, const Arm& if_false) {
  ir::Op& op = build.branch(condition);
  for (size_t i = 0; i < 2; ++i) {
    Builder inner = build.inside(op.region(i));
    op.region(i).yields = (i == 0 ? if_true : if_false)(inner);
  }
  for (const Value* yielded : op.region().yields) op.add_result(yielded->type);
  return op.result_values();
}

void copy_buffer(Builder& build, const ir::Op& like, Value* to, Value* from) {
  const ir::Shape& extents = like.attributes.extents;
  if (like.attributes.per_lane || extents.empty()) return copy_elements(build, like, to, from, {});
  const Values origin = build.origin(to);
  Value* tile = from != nullptr ? build.load(from, origin, extents, nullptr, {.in_bounds = true})
                                : build.filled(ir::Type::tile(to->dtype(), extents), 0);
  build.store(to, origin, tile, {.in_bounds = true});
}

Place Place::of(const ir::Op& op, const ir::ValueMap& map) {
  const ir::Access access(op);
  Place place = {ir::mapped(map, access.array()),
                 access.indices(),
                 access.is_box() ? nullptr : ir::mapped(map, access.mask()),
                 access.tile().shape,
                 {.in_bounds = op.attributes.in_bounds, .per_lane = op.attributes.per_lane}};
  for (Value*& index : place.indices) index = ir::mapped(map, index);
  return place;
}

Value* Place::read(Builder& build) const {
  const ir::Attributes promise = {.in_bounds = attributes.in_bounds};
  return mask == nullptr ? build.load(array, indices, shape, nullptr, promise)
                         : build.gather(array, indices, shape, mask, nullptr, promise);
}

void Place::write(Builder& build, Value* values) const {
  values = build.cast(values, array->dtype());
  if (mask == nullptr) {
    build.store(array, indices, values, attributes);
  } else {
    build.scatter(array, indices, values, mask, attributes);
  }
}

Value* Place::update(Builder& build, ir::AtomicKind kind, Value* values) const {
  ir::Attributes atomic = attributes;
  atomic.atomic = kind;
  atomic.order = ir::MemoryOrder::Relaxed;
  const Values elements = element_indices(build);
  return build.atomic(array, elements, build.cast(values, array->dtype()), mask, atomic);
}

Values Place::element_indices(Builder& build) const {
  Values elements = indices;
  for (int axis = 0; mask == nullptr && axis < std::ssize(elements); ++axis) {
    elements[axis] =
        build.apply(OpKind::Add, {indices[axis], build.coordinate(shape, axis, ir::DType::I64)});
  }
  return elements;
}

Value* Place::reached(Builder& build) const {
  Value* all = mask != nullptr ? mask : build.broadcast(build.boolean(true), shape);
  if (attributes.in_bounds) return all;
  int axis = 0;
  for (Value* element : element_indices(build)) {
    Value* index = build.cast(element, ir::DType::I64);
    Value* above = build.apply(OpKind::Le, {build.integer(0, ir::DType::I64), index});
    Value* below = build.apply(OpKind::Lt, {index, build.extent(array, axis++)});
    all = build.apply(OpKind::And, {all, build.apply(OpKind::And, {above, below})});
  }
  return all;
}

}  // namespace tilec::passes::autodiff
