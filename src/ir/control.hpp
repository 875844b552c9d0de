#pragma once

#include <span>

#include "ir/ir.hpp"

// The layouts of the control operations:
//
//     If      condition -> results           then { -> results }  else { -> results }
//     For     start, stop, step, initial... -> final...
//                                            body { (index, carried...) -> next... }
//     While   initial... -> final...         test { (carried...) -> condition }
//                                            body { (carried...) -> next... }
//     Custom  inputs... -> results           body     { (inputs...) -> results }
//                                            gradient { (inputs..., results' adjoints...)
//                                                       -> inputs' adjoints }       optional
//                                            replay   { (inputs...) -> results }    optional
//
// For counts as Python's range does, in either direction; a step of zero makes no trip. There is
// no break: front ends turn early exits into flags. An optional region that is absent is empty and
// has no arguments. Adjoints exist for float tiles only; other places hold values that mean
// nothing.

namespace tilec::ir {

/// The values that a For or a While carries from one trip to the next.
class Loop {
 public:
  explicit Loop(Op& op) : op_(op), counted_(op.kind == OpKind::For) {}

  static bool matches(const Op& op) { return op.kind == OpKind::For || op.kind == OpKind::While; }

  Value* start() const { return op_.operands[0]; }
  Value* stop() const { return op_.operands[1]; }
  Value* step() const { return op_.operands[2]; }
  Value* index() const { return body().argument(0); }

  Region& test() const { return op_.region(0); }
  Region& body() const { return *op_.regions.back(); }

  size_t carried_count() const { return op_.results.size(); }
  Value*& initial(size_t i) const { return op_.operands[i + (counted_ ? 3 : 0)]; }
  Value* carried(size_t i) const { return body().argument(i + (counted_ ? 1 : 0)); }
  Value*& next(size_t i) const { return body().yields[i]; }
  /// Every name that slot i has: an argument in each region, and the result.
  Values aliases(size_t i) const;

  /// Adds a slot that starts as `initial` and, until `next` is assigned, never changes.
  size_t add_carried(Value* initial) const;
  void remove_carried(size_t i) const;

 private:
  Op& op_;
  bool counted_;
};

/// Removes result `i` of an If, with what its arms yield for it.
void remove_branch_result(Op& branch, size_t i);

/// The values that decide a control operation's path, as slots that may be assigned.
std::span<Value*> conditions_of(Op& op);

/// The results of an operation, and the arguments of its regions.
Values merged_values(const Op& op);

/// The values that may flow into a result or a carried argument of a control operation. Empty for
/// any other value.
Values incoming_values(const Value* value);

/// The kind of a Reduce's or a Scan's region, if that is one operation on its two arguments.
std::optional<OpKind> simple_combiner(const Op& op);

}  // namespace tilec::ir
