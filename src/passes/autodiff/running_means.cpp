// A running mean is a sum in units of its weight so far:
//
//     u' = u + w        x' = (x u + w v) / u'
//
// If units.hpp shows that x' is something over u' whenever x is something over u, the loop can
// carry that something, which is what x' would be if u and u' were 1, and divide once at its end.
// An attention that normalises in every trip then becomes an ordinary online softmax.

#include <algorithm>

#include "ir/builder.hpp"
#include "ir/control.hpp"
#include "passes/autodiff/normalize.hpp"
#include "passes/autodiff/units.hpp"
#include "passes/passes.hpp"

namespace tilec::passes::autodiff {
namespace {

using ir::Builder;
using ir::Op;
using ir::OpKind;
using ir::Value;

class RunningMean {
 public:
  RunningMean(Op& op, size_t weight)
      : op_(op), loop_(op), weight_(weight), before_(loop_.carried(weight)) {}

  bool applies() {
    const Op* sum = loop_.next(weight_)->op;
    if (sum == nullptr || sum->parent != &loop_.body() || !ir::is_float(before_->dtype()) ||
        (sum->kind != OpKind::Add && sum->kind != OpKind::Fma))
      return false;
    const UnitsOf units = derive_units();
    for (const auto& op : loop_.body().ops) {
      for (size_t i = 0; (op->kind == OpKind::Mul || op->kind == OpKind::Fma) && i < 2; ++i) {
        const Units factor = units(op->operands[1 - i]);
        if (op->operands[i]->region != &loop_.body() || op->operands[i] == before_ ||
            !factor.is(Units::Kind::Scaled) || !std::ranges::is_sorted(factor.axes))
          continue;
        mean_ = op->operands[i];
        axes_ = factor.axes;
        return !ir::is_narrow_float(mean_->dtype()) && keeps_units();  // the sum must fit
      }
    }
    return false;
  }

  void apply() const {
    Builder build = Builder::before(op_);
    Value* initial = loop_.initial(slot());
    const size_t total = loop_.add_carried(
        build.apply(OpKind::Mul, {initial, spread(build, loop_.initial(weight_))}));
    for (Value* alias : loop_.aliases(total)) alias->name = mean_->name;
    Value* one = build.filled(before_->type, 1);
    ir::ValueMap copies = {
        {mean_, loop_.carried(total)}, {before_, one}, {loop_.next(weight_), one}};
    std::vector<Op*> trip;
    for (const auto& op : loop_.body().ops) trip.push_back(op.get());
    for (Op* op : trip) {
      bool changes = false;
      ir::for_each_use(*op, [&](Value*& use) { changes = changes || copies.contains(use); });
      if (changes && op->is(ir::Pure) && op != loop_.next(weight_)->op)
        Builder::after(*op).copy(*op, copies);
    }
    loop_.next(total) = copies.at(loop_.next(slot()));

    Builder after = Builder::after(op_);
    Value* weight = op_.result(weight_);
    Value* never_ran = after.apply(OpKind::Eq, {weight, after.filled(weight->type, 0)});
    Value* mean = after.apply(OpKind::Div, {op_.result(total), spread(after, weight)});
    mean = after.apply(OpKind::Select,
                       {spread_along(after, never_ran, axes_, mean_->shape()), initial, mean});
    ir::replace_uses(*op_.parent, {{op_.result(slot()), mean}});
  }

 private:
  size_t slot() const { return mean_->index() - 1; }

  Value* spread(Builder& build, Value* weight) const {
    return spread_along(build, build.cast(weight, mean_->dtype()), axes_, mean_->shape());
  }

  /// Units are taken to be positive, but a weight need not be. So its sign must not matter.
  bool keeps_units() const {
    const UnitsOf units = derive_units();
    const auto depends_on_sign = [&](const auto& op) {
      const OpKind kind =
          op->kind == OpKind::Reduce ? ir::simple_combiner(*op).value_or(OpKind::Max) : op->kind;
      return (has_trait(kind, ir::Costly) || is_extreme(kind)) && !units.are_plain(op->operands);
    };
    return units(loop_.next(slot())).matches({Units::Kind::Scaled, {}, {-1}, axes_}) &&
           std::ranges::none_of(loop_.body().ops, depends_on_sign);
  }

  UnitsOf derive_units() const {
    UnitsOf units(false);
    units.set(before_, {Units::Kind::Scaled, {1}, {}, axes_of_units(before_)});
    if (mean_ != nullptr) units.set(mean_, {Units::Kind::Scaled, {-1}, {}, axes_});
    for (const auto& op : loop_.body().ops) {
      units.derive(*op);
      if (op.get() == loop_.next(weight_)->op)
        units.set(op->result(), {Units::Kind::Scaled, {}, {1}, axes_of_units(before_)});
    }
    return units;
  }

  Op& op_;
  const ir::Loop loop_;
  size_t weight_;
  Value* before_;  ///< the weight before a trip
  Value* mean_ = nullptr;
  std::vector<int> axes_;  ///< where the mean has those of the weight
};

}  // namespace

void undivide_means(ir::Kernel& kernel) {
  bool changed = false;
  for (Op* op : ir::find_ops(*kernel.body, OpKind::For)) {
    const auto divides = [](const auto& inner) { return inner->kind == OpKind::Div; };
    if (std::ranges::none_of(op->region().ops, divides) || ir::has_effects(*op)) continue;
    for (size_t slot = 0; slot < op->results.size(); ++slot) {
      RunningMean mean(*op, slot);
      if (!mean.applies()) continue;
      mean.apply();
      changed = true;
      break;
    }
  }
  if (changed) simplify_keeping_branches(kernel);
}

}  // namespace tilec::passes::autodiff
