// A reduction or a scan by any function is differentiated as the tree of element-wise steps that
// computes it. Nothing is divided, so a product with a zero in it has the right gradient.

#include "passes/autodiff/buffers.hpp"
#include "passes/autodiff/normalize.hpp"

namespace tilec::passes::autodiff {
namespace {

using ir::Builder;
using ir::Op;
using ir::OpKind;
using ir::Value;
using ir::Values;

bool can_lift(const ir::Region& region) {
  bool can = true;
  ir::walk(region, [&](const Op& op) {
    can = can && (op.is(ir::Elementwise) || op.kind == OpKind::Constant || op.kind == OpKind::If ||
                  op.kind == OpKind::Custom);
  });
  return can;
}

/// Applies a function of scalars to whole tiles. Both arms of a branch run.
class Lifter {
 public:
  explicit Lifter(ir::Shape shape) : shape_(std::move(shape)) {}

  Values lift(Builder& build, const ir::Region& region, const Values& arguments) {
    for (size_t i = 0; i < arguments.size(); ++i) tiles_[region.argument(i)] = arguments[i];
    for (const auto& op : region.ops) {
      build.location = op->location;
      const Values results = lift(build, *op, tiles(build, op->operands));
      for (size_t i = 0; i < results.size(); ++i) tiles_[op->result(i)] = results[i];
    }
    return tiles(build, region.yields);
  }

 private:
  ir::Type lifted(const Value* scalar) const { return ir::Type::tile(scalar->dtype(), shape_); }

  Values tiles(Builder& build, Values scalars) const {
    for (Value*& value : scalars) value = build.broadcast(ir::mapped(tiles_, value), shape_);
    return scalars;
  }

  Values lift(Builder& build, const Op& op, const Values& operands) {
    if (op.regions.empty())
      return {build.value(op.kind, operands, lifted(op.result()), op.attributes)};
    if (op.kind == OpKind::If) {
      Values results = lift(build, op.region(0), {});
      const Values others = lift(build, op.region(1), {});
      for (size_t i = 0; i < results.size(); ++i)
        results[i] = build.apply(OpKind::Select, {operands[0], results[i], others[i]});
      return results;
    }
    Op& call = build.create(OpKind::Custom, operands);
    for (const auto& region : op.regions) {
      ir::Region& copy = call.add_region();
      for (const auto& argument : region->arguments) copy.add_argument(lifted(argument.get()));
      Builder inner = build.inside(copy);
      copy.yields = lift(inner, *region, copy.argument_values());
    }
    for (const auto& result : op.results) call.add_result(lifted(result.get()));
    return call.result_values();
  }

  ir::Shape shape_;
  ir::ValueMap tiles_;
};

class Expansion {
 public:
  explicit Expansion(Op& op) : op_(op), build_(Builder::before(op)), axis_(op.attributes.axis) {}

  /// Folds the upper half onto the lower until one element is left. An odd one out joins at the
  /// end.
  Values reduce() {
    Values tiles = op_.operands;
    std::vector<Values> odd_ones;
    for (int64_t length = tiles[0]->shape()[axis_]; length > 1; length /= 2) {
      if (length % 2 != 0) odd_ones.push_back(part(tiles, length - 1, 1));
      Values halves = part(tiles, 0, length / 2);
      tiles = combine(halves, part(tiles, length / 2, length / 2));
    }
    for (const Values& odd : odd_ones) tiles = combine(tiles, odd);
    for (Value*& tile : tiles) tile = build_.reshape(tile, op_.result()->shape());
    return tiles;
  }

  /// Combines each element with the one 1, 2, 4, ... places before it.
  Values scan() {
    Values tiles = op_.operands;
    const int64_t length = tiles[0]->shape()[axis_];
    const bool reverse = op_.attributes.reverse;
    for (int64_t gap = 1; gap < length; gap *= 2) {
      const Values lower = part(tiles, 0, length - gap);
      const Values upper = part(tiles, gap, length - gap);
      const Values combined = reverse ? combine(upper, lower) : combine(lower, upper);
      for (size_t i = 0; i < tiles.size(); ++i)
        tiles[i] = build_.insert(tiles[i], combined[i], offsets(reverse ? 0 : gap));
    }
    return tiles;
  }

 private:
  Values offsets(int64_t start) {
    Values all(op_.operands[0]->rank(), build_.integer(0));
    all[axis_] = build_.integer(start);
    return all;
  }

  Values part(Values tiles, int64_t start, int64_t length) {
    ir::Shape shape = tiles[0]->shape();
    shape[axis_] = length;
    for (Value*& tile : tiles) tile = build_.extract(tile, offsets(start), shape);
    return tiles;
  }

  Values combine(Values first, const Values& second) {
    first.insert(first.end(), second.begin(), second.end());
    return Lifter(second[0]->shape()).lift(build_, op_.region(), first);
  }

  Op& op_;
  Builder build_;
  int axis_;
};

}  // namespace

void expand_combiner(Op& op, ir::ValueMap& replaced) {
  if (!can_lift(op.region())) return;
  const Values results = op.kind == OpKind::Reduce ? Expansion(op).reduce() : Expansion(op).scan();
  for (size_t i = 0; i < results.size(); ++i) replaced[op.result(i)] = results[i];
}

}  // namespace tilec::passes::autodiff
