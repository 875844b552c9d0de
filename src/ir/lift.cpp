#include "ir/lift.hpp"

#include <algorithm>

#include "ir/access.hpp"
#include "ir/control.hpp"

namespace tilec::ir {
namespace {

class Lifter {
 public:
  explicit Lifter(Shape shape) : shape_(std::move(shape)) {}

  /// Gives what the region yields. `mask` is null where every element takes part.
  Values run(Builder build, const Region& region, const Values& arguments, Value* mask) {
    for (size_t i = 0; i < arguments.size(); ++i) lifted_[region.argument(i)] = arguments[i];
    for (const auto& op : region.ops) {
      build.location = op->location;
      const Values results = lift(build, *op, lifted(op->operands), mask);
      for (size_t i = 0; i < results.size(); ++i) {
        lifted_[op->result(i)] = results[i];
        if (results[i]->name.empty()) results[i]->name = op->result(i)->name;
      }
    }
    return lifted(region.yields);
  }

  Values spread(Builder& build, Values values) const {
    for (Value*& value : values) {
      if (value->type.is_scalar()) value = build.broadcast(value, shape_);
    }
    return values;
  }

 private:
  Values lifted(Values values) const {
    for (Value*& value : values) {
      if (const auto found = lifted_.find(value); found != lifted_.end()) value = found->second;
    }
    return values;
  }

  [[noreturn]] static void refuse(const Op& op) {
    throw CompileError(ErrorKind::Unsupported, op.location,
                       "a function that is mapped over a tile cannot do this for each element");
  }

  Value* both(Builder& build, Value* mask, Value* condition) const {
    condition = build.broadcast(condition, shape_);
    return mask == nullptr ? condition : build.apply(OpKind::And, {mask, condition});
  }

  Values choose(Builder& build, const Op& op, Value* condition, Values if_true,
                const Values& if_false) const {
    for (size_t i = 0; i < if_true.size(); ++i) {
      if (!if_true[i]->type.is_tile()) refuse(op);
      if_true[i] = build.apply(OpKind::Select, spread(build, {condition, if_true[i], if_false[i]}));
    }
    return if_true;
  }

  Values lift(Builder& build, const Op& op, Values operands, Value* mask) {
    const bool varies = !std::ranges::equal(operands, op.operands, {}, &Value::type, &Value::type);
    if (op.kind == OpKind::If) {
      Value* other = build.apply(OpKind::Not, {operands[0]});
      const Values first = run(build, op.region(0), {}, both(build, mask, operands[0]));
      return choose(build, op, operands[0], first,
                    run(build, op.region(1), {}, both(build, mask, other)));
    }
    if (Loop::matches(op)) return lift_loop(build, op, operands, mask);
    if (op.kind == OpKind::Custom) return lift_custom(build, op, operands, mask);
    const bool is_access = Access::matches(op) && !Access(op).is_box();
    if (is_access && (varies || mask != nullptr || op.kind != OpKind::Gather)) {
      operands = spread(build, operands);
      operands[2] = both(build, mask, operands[2]);
      Attributes attributes = op.attributes;
      attributes.per_lane = false;
      std::vector<Type> types(op.results.size(), operands[1]->type);
      return build.create(op.kind, operands, types, attributes).result_values();
    }
    if (op.kind == OpKind::Assert) {
      Value* fails = both(build, mask, build.apply(OpKind::Not, {operands[0]}));
      build.create(op.kind, {build.apply(OpKind::Not, {fails})}, {}, {.text = op.attributes.text});
      return {};
    }
    if (op.attributes.per_lane || (varies && !op.is(Elementwise))) refuse(op);
    if (!varies) return build.copy(op, lifted_).result_values();
    operands = spread(build, operands);
    const bool may_blow_up = op.is(Costly) || op.kind == OpKind::Div;
    for (Value*& operand : operands) {
      // What is masked off must stay finite, or its zero gradient would turn into NaN.
      if (mask != nullptr && may_blow_up && is_float(operand->dtype()) && !operand->constant())
        operand = build.apply(OpKind::Select, {mask, operand, build.filled(operand->type, 1)});
    }
    return {
        build.value(op.kind, operands, Type::tile(op.result()->dtype(), shape_), op.attributes)};
  }

  Values lift_loop(Builder& build, const Op& op, const Values& operands, Value* mask) {
    const bool is_counted = op.kind == OpKind::For;
    const Values bounds(operands.begin(), operands.begin() + (is_counted ? 3 : 0));
    const auto is_scalar = [](const Value* value) { return value->type.is_scalar(); };
    Values initial = spread(build, {operands.begin() + std::ssize(bounds), operands.end()});
    if (is_counted && std::ranges::all_of(bounds, is_scalar)) {
      Op& twin = build.counted_loop({bounds[0], bounds[1], bounds[2]});
      const Loop loop(twin);
      for (Value* value : initial) loop.add_carried(value);
      Builder body = build.inside(loop.body());
      loop.body().yields =
          spread(body, run(body, op.region(), loop.body().argument_values(), mask));
      return twin.result_values();
    }
    // The loop goes on while any element does. It carries which ones, and a For's counter.
    if (is_counted) initial.insert(initial.begin(), build.broadcast(bounds[0], shape_));
    const auto goes_on = [&](Builder& at, const Values& state, Value* active) {
      return both(
          at, active,
          is_counted ? in_range(at, state[0], bounds) : run(at, op.region(0), state, active)[0]);
    };
    initial.push_back(goes_on(build, initial, mask));
    Op& twin = build.open_loop();
    const Loop loop(twin);
    for (Value* value : initial) loop.add_carried(value);
    Builder test = build.inside(loop.test());
    Value* flags = test.reshape(loop.test().arguments.back().get(), {element_count(shape_)});
    loop.test().yields = {test.combine(OpKind::Reduce, flags, 0, OpKind::Or)};
    Builder body = build.inside(loop.body());
    Values state = loop.body().argument_values();
    Value* active = state.back();
    state.pop_back();
    Values next = run(body, *op.regions.back(), state, active);
    if (is_counted) next.insert(next.begin(), body.apply(OpKind::Add, {state[0], bounds[2]}));
    next = choose(body, op, active, next, state);
    next.push_back(goes_on(body, next, active));
    loop.body().yields = next;
    const Values results = twin.result_values();
    return {results.begin() + (is_counted ? 1 : 0), results.end() - 1};
  }

  static Value* in_range(Builder& build, Value* at, const Values& bounds) {
    Value* zero = build.integer(0, at->dtype());
    const auto ordered = [&](Value* a, Value* b, Value* c, Value* d) {
      return build.apply(OpKind::And,
                         {build.apply(OpKind::Lt, {a, b}), build.apply(OpKind::Lt, {c, d})});
    };
    return build.apply(OpKind::Or, {ordered(zero, bounds[2], at, bounds[1]),
                                    ordered(bounds[2], zero, bounds[1], at)});
  }

  Values lift_custom(Builder& build, const Op& op, const Values& operands, Value* mask) {
    Op& twin = build.create(OpKind::Custom, spread(build, operands), {}, op.attributes);
    for (const auto& source : op.regions) {
      Region& region = twin.add_region();
      for (const auto& argument : source->arguments) {
        const Type& type = argument->type;
        region.add_argument(type.is_scalar() ? Type::tile(type.dtype, shape_) : type,
                            argument->name);
      }
      Builder inner = build.inside(region);
      region.yields = spread(inner, run(inner, *source, region.argument_values(), mask));
    }
    for (const Value* yielded : twin.region().yields) twin.add_result(yielded->type);
    return twin.result_values();
  }

  const Shape shape_;
  ValueMap lifted_;
};

}  // namespace

Values lift(Builder& build, const Region& code, const Values& tiles) {
  Lifter lifter(tiles[0]->shape());
  return lifter.spread(build, lifter.run(build, code, tiles, nullptr));
}

}  // namespace tilec::ir
