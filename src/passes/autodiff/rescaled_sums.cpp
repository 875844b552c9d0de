// An online softmax keeps its sums in units of exp(m), where m is the largest score so far:
//
//     m' = max(m, y)        s' = s exp(m - m') + exp(x - m')
//
// If units.hpp shows that every term of s' is in the new units, the final s is the same whichever
// maxima came before the last. So the loop runs once as it is, without a gradient, for its results,
// and their gradient is taken from a second loop in which every maximum is the last. There
// exp(m - m') is 1, and s a plain sum, whose gradient needs no checkpoints.
//
// The last maximum itself has a slope only if it does not cancel in what the kernel goes on to
// compute. It is then the y of the trip that won, which is one more plain sum.

#include <algorithm>
#include <cmath>
#include <ranges>

#include "ir/builder.hpp"
#include "ir/control.hpp"
#include "ir/queries.hpp"
#include "passes/autodiff/normalize.hpp"
#include "passes/autodiff/units.hpp"
#include "passes/passes.hpp"

namespace tilec::passes::autodiff {
namespace {

using ir::Builder;
using ir::Op;
using ir::OpKind;
using ir::Value;
using ir::Values;
using Kind = Units::Kind;

bool is_minus_infinity(const Value* value) {
  const auto constant = value->constant();
  return constant && constant->as_float() == -INFINITY;
}

bool is_max(OpKind kind) { return kind == OpKind::Max || kind == OpKind::MaxNan; }

/// The `m` of `where(m == -inf, c, m)`, with which a row that has seen nothing avoids NaN; or null.
Value* guarded_value(const Op* select) {
  const Op* test =
      select != nullptr && select->kind == OpKind::Select ? select->operands[0]->op : nullptr;
  if (test == nullptr || test->kind < OpKind::Eq || test->kind > OpKind::Lt) return nullptr;
  const size_t side = test->kind == OpKind::Eq ? 2 : 1;
  Value* kept = select->operands[side];
  const auto instead = select->operands[3 - side]->constant();
  const Values& pair = test->operands;
  const bool tests = (is_minus_infinity(pair[0]) && pair[1] == kept) ||
                     (test->kind != OpKind::Lt && pair[0] == kept && is_minus_infinity(pair[1]));
  return tests && instead && std::isfinite(instead->as_float()) ? kept : nullptr;
}

/// A tile without the views, conversions and factors that leave its infinities where they are.
const Value* stripped(const Value* tile) {
  const Op* op = tile->op;
  if (op == nullptr) return tile;
  if (op->kind == OpKind::Reshape || op->kind == OpKind::Broadcast || op->kind == OpKind::Cast)
    return stripped(op->operands[0]);
  for (size_t i = 0; op->kind == OpKind::Mul && i < 2; ++i) {
    if (Monomial::of(op->operands[1 - i])) return stripped(op->operands[i]);
  }
  return tile;
}

/// The same value, with no gradient.
Value* detached(Builder& build, Value* value) {
  Op& op = build.create(OpKind::Custom, {}, {value->type});
  op.add_region().yields = {value};
  op.add_region().add_argument(value->type);
  op.add_region();
  op.result()->name = value->name;
  return op.result();
}

/// `value`, with the gradient of `model`.
Value* with_slope_of(Builder& build, Value* value, Value* model) {
  Op& op = build.create(OpKind::Custom, {model, value}, {value->type});
  for (size_t i = 0; i < 3; ++i) {
    ir::Region& region = op.add_region();
    if (i == 1) continue;
    const Values both = {region.add_argument(value->type), region.add_argument(value->type)};
    region.yields = {both[i / 2]};
  }
  op.result()->name = value->name;
  return op.result();
}

bool is_in_custom(const Op& op) {
  const Op* outer = op.parent->parent;
  return outer != nullptr && (outer->kind == OpKind::Custom || is_in_custom(*outer));
}

Units units_of_maximum(const Value* maximum, double before, double after) {
  return {Kind::Shifted, {before}, {after}, axes_of_units(maximum), true};
}

bool is_steady(const Monomial& factor, const ir::Loop& loop) {
  return std::ranges::none_of(
      factor.powers, [&](const auto& power) { return loop.body().encloses(power.first->home()); });
}

bool cancels_in_loop(UnitsOf& units, Op& op);

/// Whether the rest of a region writes and decides only by plain values.
bool acts_plainly(UnitsOf& units, ir::Region& region, ir::OpList::iterator next) {
  const auto is_plain = [&](const auto& inner) {
    return acts_plainly(units, *inner, inner->ops.begin()) && units.are_plain(inner->yields);
  };
  return std::all_of(next, region.ops.end(), [&](const auto& op) {
    if (op->is(ir::Pure)) units.derive(*op);
    if (op->kind == OpKind::For) return cancels_in_loop(units, *op);
    return op->is(ir::Pure) ||
           (units.are_plain(op->operands) && std::ranges::all_of(op->regions, is_plain));
  });
}

/// A sum from zero takes the units of its terms, which a first walk through the body finds.
bool cancels_in_loop(UnitsOf& units, Op& op) {
  const ir::Loop loop(op);
  if (!units.are_plain(op.operands)) return false;
  UnitsOf first_trip = units;
  for (size_t i = 0; i < loop.carried_count(); ++i) {
    if (ir::is_zero(loop.initial(i))) first_trip.take_as_zero(loop.carried(i));
  }
  for (const auto& inner : loop.body().ops) first_trip.derive(*inner);
  for (size_t i = 0; i < loop.carried_count(); ++i) {
    const Units terms = first_trip(loop.next(i));
    if (!ir::is_zero(loop.initial(i)) || !terms.is(Kind::Scaled) || !is_steady(terms.before, loop))
      continue;
    for (const Value* alias : loop.aliases(i)) units.set(alias, terms);
  }
  if (!acts_plainly(units, loop.body(), loop.body().ops.begin())) return false;
  return std::ranges::all_of(op.results, [&](const auto& result) {
    return units(loop.next(result->index())).matches(units(result.get()));
  });
}

/// Whether nothing that follows an operation would change with the maximum that `units` describes.
bool cancels_after(UnitsOf& units, Op& op) {
  return acts_plainly(units, *op.parent, std::next(op.position)) &&
         units.are_plain(op.parent->yields);
}

/// A softmax is the same whatever is subtracted from its scores, so their maximum has no slope.
bool detach_if_it_cancels(Value* maximum) {
  Op& op = *maximum->op;
  if (!ir::is_float(maximum->dtype()) || is_in_custom(op)) return false;
  UnitsOf units(true);
  units.set(maximum, units_of_maximum(maximum, 1, 0));
  if (!cancels_after(units, op)) return false;
  Builder build = Builder::after(op);
  Value* constant = detached(build, maximum);
  ir::replace_uses(*op.parent, {{maximum, constant}});
  constant->op->region().yields = {maximum};
  return true;
}

/// The arm of an If that gives a slot its next value, if the other leaves it as it was; or null.
ir::Region* arm_that_updates(const ir::Loop& loop, size_t slot) {
  const Op* branch = loop.next(slot)->made_by(OpKind::If);
  for (size_t arm = 0; branch != nullptr && branch->parent == &loop.body() && arm < 2; ++arm) {
    const ir::Region& other = branch->region(1 - arm);
    if (other.yields[loop.next(slot)->index()] == loop.carried(slot)) return &branch->region(arm);
  }
  return nullptr;
}

/// Gives a slot a new value in the trips that reach `region`, which is the body or an arm in it.
void update_in(const ir::Loop& loop, ir::Region& region, size_t slot, Value* value) {
  loop.next(slot) = value;
  if (&region == &loop.body()) return;
  for (const auto& arm : region.parent->regions)
    arm->yields.push_back(arm.get() == &region ? value : loop.carried(slot));
  loop.next(slot) = region.parent->add_result(value->type);
}

class ChangeOfUnits {
 public:
  ChangeOfUnits(Op& op, size_t slot)
      : op_(op),
        loop_(op),
        slot_(slot),
        maximum_(loop_.carried(slot)),
        arm_(arm_that_updates(loop_, slot)) {}

  bool applies() {
    const Value* unguarded = guarded_value(next(slot_)->op);
    max_ = (unguarded != nullptr ? unguarded : next(slot_))->op;
    if (max_ == nullptr || !is_max(max_->kind) || !ir::is_float(maximum_->dtype()) ||
        max_->parent != (arm_ != nullptr ? arm_ : &loop_.body()) ||
        std::ranges::count(max_->operands, maximum_) != 1 || ir::has_effects(op_) ||
        is_in_custom(op_))
      return false;
    candidate_ = max_->operands[max_->operands[0] == maximum_ ? 1 : 0];
    hoist_scalars();
    derive_units();
    find_sums();
    derive_units();
    if (sums_.empty() || !keeps_units()) return false;
    cancels_ = cancels_afterwards();
    return cancels_ || unguarded == nullptr;
  }

  void apply(ir::Region& body) {
    Builder build = Builder::before(op_);
    ir::ValueMap copies;
    Op& first = build.copy(op_, copies);
    track_maximum(first, copies);
    for (Value* result : first.result_values()) results_.push_back(detached(build, result));
    is_empty_ = build.apply(OpKind::Eq, {results_[slot_], build.filled(maximum_->type, -INFINITY)});
    last_ =
        build.apply(OpKind::Select, {is_empty_, build.filled(maximum_->type, 0), results_[slot_]});
    last_->name = "last_" + (maximum_->name.empty() ? "maximum" : maximum_->name);
    const Op& second = add_second_loop(build);
    ir::ValueMap replaced;
    for (size_t i = 0; i < loop_.carried_count(); ++i) {
      Value* model = second.result(i);
      if (sums_.contains(i) &&
          !cancels_) {  // s is in units of exp(k m), so its slope along m is k s
        Value* k = exponent(build, i, build.filled(maximum_->type, 1));
        Value* slope = detached(build, build.apply(OpKind::Mul, {results_[i], k}));
        Value* moved = spread(build, i, build.cast(second.result(slot_), slope->dtype()));
        model = build.apply(OpKind::Add, {model, build.apply(OpKind::Mul, {slope, moved})});
      }
      replaced[op_.result(i)] =
          i == slot_ && cancels_ ? results_[i] : with_slope_of(build, results_[i], model);
    }
    ir::replace_uses(body, replaced);
    op_.erase();
  }

 private:
  /// What the loop adds after its own results.
  enum Extra : uint8_t { Ran, Moved, Winner };
  Value* extra(Extra which) const { return results_[loop_.carried_count() + which]; }

  bool is_outside(const Value* value) const { return !loop_.body().encloses(value->home()); }

  /// What a slot becomes in a trip that is not skipped.
  Value* next(size_t slot) const {
    const bool is_skipped = arm_ != nullptr && arm_that_updates(loop_, slot) == arm_;
    return is_skipped ? arm_->yields[loop_.next(slot)->index()] : loop_.next(slot);
  }

  /// The operations of such a trip, in order.
  std::vector<Op*> trip() const {
    std::vector<Op*> ops;
    for (const auto& op : loop_.body().ops) {
      if (arm_ != nullptr && op.get() == arm_->parent) {
        for (const auto& inner : arm_->ops) ops.push_back(inner.get());
      }
      ops.push_back(op.get());
    }
    return ops;
  }

  /// A scale that each trip computes anew is still one number.
  void hoist_scalars() const {
    for (Op* op : trip()) {
      if (op->is(ir::Pure) && op->regions.empty() && op->result()->type.is_scalar() &&
          std::ranges::all_of(op->operands, [&](const Value* x) { return is_outside(x); }))
        op->move_before(*op_.parent, op_.position);
    }
  }

  Units maximum_units(double before, double after) const {
    return units_of_maximum(maximum_, before, after);
  }

  bool is_new_maximum(const Op& op) const {
    return &op == next(slot_)->op || guarded_value(&op) == next(slot_);
  }

  void derive_units() {
    units_ = UnitsOf(false);
    units_.set(maximum_, maximum_units(1, 0));
    for (const auto& [slot, units] : sums_) units_.set(loop_.carried(slot), units);
    for (Op* op : trip())
      is_new_maximum(*op) ? units_.set(op->result(), maximum_units(0, 1)) : units_.derive(*op);
  }

  /// A carried value that is converted to the new units was in the old ones.
  void find_sums() {
    for (const Op* op : trip()) {
      for (size_t i = 0; (op->kind == OpKind::Mul || op->kind == OpKind::Fma) && i < 2; ++i) {
        const Value* sum = op->operands[i];
        const Units factor = units_(op->operands[1 - i]);
        if (sum->region == &loop_.body() && factor.converts())
          sums_[sum->index() - 1] = {Kind::Scaled, factor.after, {}, factor.axes};
      }
    }
  }

  bool keeps_units() const {
    for (size_t i = 0; i < loop_.carried_count(); ++i) {
      Units wanted = sums_.contains(i) ? sums_.at(i) : Units();
      std::swap(wanted.before, wanted.after);
      if (i != slot_ && !(units_(next(i)).matches(wanted) && std::ranges::is_sorted(wanted.axes) &&
                          is_steady(wanted.after, loop_)))
        return false;
    }
    const auto guards = [&](const Op* op) { return guarded_value(op) == next(slot_); };
    return !sums_.contains(slot_) && units_(candidate_).is(Kind::Plain) &&
           (arm_ == nullptr || units_.are_plain(arm_->parent->operands)) &&
           (std::ranges::none_of(trip(), guards) || weighs_only_its_scores());
  }

  /// Under a guard, the next trip drops what was summed while the maximum was -inf. That is nothing
  /// if each term has a factor exp(x - m'), with x among the scores that m' is the maximum of.
  bool weighs_only_its_scores() const {
    const Value* scores = stripped(candidate_);
    const Op* reduce = scores->made_by(OpKind::Reduce);
    if (reduce != nullptr && is_max(ir::simple_combiner(*reduce).value_or(OpKind::Add)))
      scores = stripped(reduce->operands[0]);
    const auto is_score = [&](const Value* x) { return stripped(x) == scores; };
    return std::ranges::all_of(trip(), [&](const Op* op) {
      const Units units = op->results.size() == 1 ? units_(op->result()) : Units();
      if (units.is(Kind::Scaled) && units.is_bare) return units.converts();
      if (!units.is(Kind::Shifted) || units.is_bare) return true;
      const auto is_bare = [&](const Value* x) { return units_(x).is_bare; };
      if (std::ranges::none_of(op->operands, is_bare))
        return op->kind != OpKind::Log && op->kind != OpKind::Log2;
      return op->kind == OpKind::Fma ? std::ranges::any_of(op->operands, is_score)
                                     : is_score(op->operands[is_bare(op->operands[0]) ? 1 : 0]);
    });
  }

  /// Whether all that the kernel does would be the same with another last maximum.
  bool cancels_afterwards() const {
    UnitsOf units(true);
    units.set(op_.result(slot_), maximum_units(1, 0));
    for (const auto& [slot, own] : sums_) units.set(op_.result(slot), own);
    return cancels_after(units, op_);
  }

  /// Has the first loop tell whether it ran, whether the maximum moved, and in which trip last.
  void track_maximum(Op& op, const ir::ValueMap& copies) const {
    const ir::Loop loop(op);
    Builder before = Builder::before(op);
    const ir::Shape& shape = maximum_->shape();
    const auto copy = [&](Value* value) { return ir::mapped(copies, value); };
    Builder inner = before.inside(*copy(max_->result())->home());
    const bool is_second = max_->operands[1] == candidate_;  // which takes a tie
    Value* wins = inner.apply(is_second ? OpKind::Eq : OpKind::Ne,
                              {copy(max_->result()), copy(max_->operands[1])});
    const auto track = [&](Value* initial, Value* condition, Value* value) {
      const size_t slot = loop.add_carried(before.broadcast(initial, shape));
      update_in(loop, inner.region(), slot,
                inner.apply(OpKind::Select, {condition, value, loop.carried(slot)}));
    };
    track(before.boolean(false), inner.boolean(true), inner.boolean(true));
    track(before.boolean(false), wins, inner.boolean(true));
    track(loop.start(), wins, loop.index());
  }

  /// A tile of the maximum's shape, spread to that of a sum, and times the k of its units.
  Value* exponent(Builder& build, size_t slot, Value* tile) const {
    const Monomial& k = sums_.at(slot).before;
    tile = build.apply(OpKind::Mul, {tile, build.filled(tile->type, k.number)});
    for (const auto& [scalar, power] : k.powers) {
      for (int i = 0; i < std::abs(power); ++i)
        tile = build.apply(power > 0 ? OpKind::Mul : OpKind::Div,
                           {tile, build.cast(scalar, tile->dtype())});
    }
    return spread(build, slot, build.cast(tile, loop_.carried(slot)->dtype()));
  }

  Value* spread(Builder& build, size_t slot, Value* tile) const {
    return spread_along(build, tile, sums_.at(slot).axes, loop_.carried(slot)->shape());
  }

  Value* initial_value(Builder& build, size_t slot) const {
    Value* initial = loop_.initial(slot);
    Value* zero = build.filled(initial->type, 0);
    if (slot == slot_) return build.apply(OpKind::Select, {extra(Moved), zero, initial});
    if (!sums_.contains(slot) || initial->constant() == zero->constant()) return initial;
    Value* gap = build.apply(OpKind::Sub, {last_, loop_.initial(slot_)});
    Value* never_ran =
        build.apply(OpKind::And, {is_empty_, build.apply(OpKind::Not, {extra(Ran)})});
    gap = build.apply(OpKind::Select, {never_ran, build.filled(gap->type, 0), gap});
    return build.apply(OpKind::Mul,
                       {initial, build.apply(OpKind::Exp, {exponent(build, slot, gap)})});
  }

  /// The maximum's slot sums the winners.
  Op& add_second_loop(Builder& build) const {
    Values initial;
    for (size_t i = 0; i < loop_.carried_count(); ++i)
      initial.push_back(loop_.carried(i)->type.is_tile() ? initial_value(build, i)
                                                         : loop_.initial(i));
    ir::ValueMap copies;
    Op& op = build.copy(op_, copies);
    const ir::Loop loop(op);
    for (size_t i = 0; i < initial.size(); ++i) loop.initial(i) = initial[i];
    ir::ValueMap fixed = {{loop.carried(slot_), last_}};
    for (const Op* own : trip()) {
      if (own->results.size() != 1) continue;
      Value* copy = copies.at(own->result());
      if (is_new_maximum(*own)) {
        fixed[copy] = last_;
      } else if (units_(own->result()).converts()) {
        fixed[copy] = Builder::before(*copy->op).filled(copy->type, 1);
      }
    }
    ir::replace_uses(loop.body(), fixed);
    Builder inner = build.inside(*copies.at(max_->result())->home());
    Value* wins = inner.apply(
        OpKind::And, {extra(Moved), inner.apply(OpKind::Eq, {extra(Winner), loop.index()})});
    Value* own = inner.apply(
        OpKind::Select, {wins, ir::mapped(copies, candidate_), inner.filled(maximum_->type, 0)});
    update_in(loop, inner.region(), slot_, inner.apply(OpKind::Add, {loop.carried(slot_), own}));
    return op;
  }

  Op& op_;
  const ir::Loop loop_;
  size_t slot_;
  Value* maximum_;
  ir::Region* arm_;  ///< where the maximum is updated, if some trips skip that
  const Op* max_ = nullptr;
  Value* candidate_ = nullptr;  ///< what the maximum is compared with
  UnitsOf units_{false};
  std::map<size_t, Units> sums_;  ///< by slot
  bool cancels_ = false;
  Values results_;  ///< of the first loop
  Value* is_empty_ = nullptr;
  Value* last_ = nullptr;
};

}  // namespace

void unscale_sums(ir::Kernel& kernel) {
  bool changed = false;
  const std::vector<Op*> loops = ir::find_ops(*kernel.body, OpKind::For);
  for (Op* op : std::views::reverse(loops)) {
    for (size_t slot = 0; slot < op->results.size(); ++slot) {
      ChangeOfUnits change(*op, slot);
      if (!change.applies()) continue;
      change.apply(*kernel.body);
      changed = true;
      break;
    }
  }
  for (Op* op : ir::find_ops(*kernel.body, OpKind::For)) {
    for (size_t slot = 0; slot < op->results.size(); ++slot) {
      const Op* update = ir::Loop(*op).next(slot)->op;
      if (update != nullptr && is_max(update->kind))
        changed = detach_if_it_cancels(op->result(slot)) || changed;
    }
  }
  for (Op* reduce : ir::find_ops(*kernel.body, OpKind::Reduce)) {
    if (is_max(ir::simple_combiner(*reduce).value_or(OpKind::Add)))
      changed = detach_if_it_cancels(reduce->result()) || changed;
  }
  if (changed) simplify_keeping_branches(kernel);
}

}  // namespace tilec::passes::autodiff
