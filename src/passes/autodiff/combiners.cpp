// A reduction or a scan by any function is differentiated as the tree of element-wise steps that
// computes it. Nothing is divided, so a product with a zero in it has the right gradient.

#include "ir/lift.hpp"
#include "passes/autodiff/normalize.hpp"

namespace tilec::passes::autodiff {
namespace {

using ir::Builder;
using ir::Op;
using ir::OpKind;
using ir::Value;
using ir::Values;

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
    return ir::lift(build_, op_.region(), first);
  }

  Op& op_;
  Builder build_;
  int axis_;
};

}  // namespace

void expand_combiner(Op& op, ir::ValueMap& replaced) {
  if (ir::has_effects(op)) return;
  const Values results = op.kind == OpKind::Reduce ? Expansion(op).reduce() : Expansion(op).scan();
  for (size_t i = 0; i < results.size(); ++i) replaced[op.result(i)] = results[i];
}

}  // namespace tilec::passes::autodiff
