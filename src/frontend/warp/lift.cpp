// Runs scalar code on every element of a tile: the code is evaluated once, on scalars, and each of
// its operations is then made into the same operation on tiles. Branches and loops that depend on
// an element become masks.

#include <algorithm>

#include "frontend/warp/dialect.hpp"
#include "frontend/warp/tiles.hpp"
#include "ir/access.hpp"
#include "ir/control.hpp"

namespace tilec::warp {
namespace {

using ir::Builder;
using ir::Op;

class Lifter {
 public:
  explicit Lifter(Shape shape) : shape_(std::move(shape)) {}

  /// Gives what the region yields. `mask` is null where every element takes part.
  Values run(Builder build, const ir::Region& region, const Values& arguments, Value* mask) {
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
    if (ir::Loop::matches(op)) return lift_loop(build, op, operands, mask);
    if (op.kind == OpKind::Custom) return lift_custom(build, op, operands, mask);
    const bool is_access = ir::Access::matches(op) && !ir::Access(op).is_box();
    if (is_access && (varies || mask != nullptr || op.kind != OpKind::Gather)) {
      operands = spread(build, operands);
      operands[2] = both(build, mask, operands[2]);
      ir::Attributes attributes = op.attributes;
      attributes.per_lane = false;
      std::vector<ir::Type> types(op.results.size(), operands[1]->type);
      return build.create(op.kind, operands, types, attributes).result_values();
    }
    if (op.kind == OpKind::Assert) {
      Value* fails = both(build, mask, build.apply(OpKind::Not, {operands[0]}));
      build.create(op.kind, {build.apply(OpKind::Not, {fails})}, {}, {.text = op.attributes.text});
      return {};
    }
    if (op.attributes.per_lane || (varies && !op.is(ir::Elementwise))) refuse(op);
    if (!varies) return build.copy(op, lifted_).result_values();
    operands = spread(build, operands);
    const bool may_blow_up = op.is(ir::Costly) || op.kind == OpKind::Div;
    for (Value*& operand : operands) {
      // What is masked off must stay finite, or its zero gradient would turn into NaN.
      if (mask != nullptr && may_blow_up && ir::is_float(operand->dtype()) && !operand->constant())
        operand = build.apply(OpKind::Select, {mask, operand, build.filled(operand->type, 1)});
    }
    return {build.value(op.kind, operands, ir::Type::tile(op.result()->dtype(), shape_),
                        op.attributes)};
  }

  Values lift_loop(Builder& build, const Op& op, const Values& operands, Value* mask) {
    const bool is_counted = op.kind == OpKind::For;
    const Values bounds(operands.begin(), operands.begin() + (is_counted ? 3 : 0));
    const auto is_scalar = [](const Value* value) { return value->type.is_scalar(); };
    Values initial = spread(build, {operands.begin() + std::ssize(bounds), operands.end()});
    if (is_counted && std::ranges::all_of(bounds, is_scalar)) {
      Op& twin = build.counted_loop(bounds[0], bounds[1], bounds[2]);
      const ir::Loop loop(twin);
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
    const ir::Loop loop(twin);
    for (Value* value : initial) loop.add_carried(value);
    Builder test = build.inside(loop.test());
    Value* flags = test.reshape(loop.test().arguments.back().get(), {ir::element_count(shape_)});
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
      ir::Region& region = twin.add_region();
      for (const auto& argument : source->arguments) {
        const ir::Type& type = argument->type;
        region.add_argument(type.is_scalar() ? ir::Type::tile(type.dtype, shape_) : type,
                            argument->name);
      }
      Builder inner = build.inside(region);
      region.yields = spread(inner, run(inner, *source, region.argument_values(), mask));
    }
    for (const Value* yielded : twin.region().yields) twin.add_result(yielded->type);
    return twin.result_values();
  }

  const Shape shape_;
  ir::ValueMap lifted_;
};

}  // namespace

Object map_tiles(Evaluator& ev, const Objects& operands,
                 const std::function<Object(const Objects&)>& function) {
  const Tile* first = nullptr;
  bool of_lanes = false;
  Values planes;
  for (const Object& operand : operands) {
    const auto* tile = operand.as<Tile>();
    if (tile == nullptr) continue;
    if (first == nullptr) first = tile;
    if (tile->shape() != first->shape())
      ev.fail(cat("the shapes of ", first->type, " and ", tile->type,
                  " differ; `wp.tile_broadcast` makes them agree"));
    of_lanes = of_lanes || tile->of_lanes();
    std::ranges::copy(tile->read(ev), std::back_inserter(planes));
  }
  if (first == nullptr) ev.fail("at least one argument must be a tile");

  // The scalar code is the body of an operation that lasts only until it is lifted.
  const std::unique_ptr<Op, void (*)(Op*)> holder(&ev.builder().create(OpKind::Custom, {}),
                                                  [](Op* op) { op->erase(); });
  ir::Region& code = holder->add_region();
  Objects elements = operands;
  for (Object& element : elements) {
    const auto* tile = element.as<Tile>();
    if (tile == nullptr) continue;
    Values leaves;
    for (const Leaf& leaf : leaves_of(tile->type.element()))
      leaves.push_back(code.add_argument(ir::Type::scalar(leaf.dtype)));
    element = unflatten(tile->type.element(), leaves);
  }
  const Object result = ev.in_region(code, [&] {
    const Object made = function(elements);
    if (!made.is_none()) code.yields = flatten(ev, made);
    return made.is_none() ? made : type_object(type_of(made));
  });
  Builder build = ev.builder();
  Lifter lifter(first->shape());
  const Values results = lifter.spread(build, lifter.run(build, code, planes, nullptr));
  if (result.is_none()) return {};
  return make<Tile>(Type::of(Type::Kind::Tile, type_argument(ev, result), first->shape()), results,
                    of_lanes);
}

}  // namespace tilec::warp
