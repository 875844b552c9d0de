#include "passes/gradient_schedules/ownership.hpp"

#include <algorithm>
#include <ranges>

#include "analysis/memory.hpp"
#include "ir/access.hpp"
#include "ir/control.hpp"
#include "passes/gradient_schedules/rewriting.hpp"

namespace tilec::passes::schedules {
namespace {

using analysis::Affine;
using ir::Op;
using ir::OpKind;
using ir::Value;

/// Whether a tile is cheaply made from smaller ones.
bool is_spread(const Value* tile, int depth = 3) {
  const Op* op = tile->op;
  if (op == nullptr || depth == 0 || tile->rank() == 0) return false;
  return op->kind == OpKind::Broadcast || op->kind == OpKind::Constant ||
         (op->is(ir::Elementwise) && !op->is(ir::Costly) &&
          std::ranges::all_of(op->operands,
                              [&](const Value* x) { return is_spread(x, depth - 1); }));
}

class Search {
 public:
  Search(const ir::Kernel& kernel, const Sum& sum, const analysis::Integers& integers,
         const analysis::Divergence& divergence)
      : kernel_(kernel),
        sum_(sum),
        integers_(integers),
        divergence_(divergence),
        written_(analysis::written_parameters(kernel)),
        found_{{sum}} {
    for (size_t i = 0; i < written_.size(); ++i)  // another launch may write any gradient
      written_[i] = written_[i] || !kernel.parameters[i].gradient_of.empty();
  }

  std::optional<Ownership> run(bool has_unit_loop) {
    if (!find_nest(has_unit_loop) || !find_keys()) return std::nullopt;
    found_.is_product = leads_to_product(sum_.box);
    for (const ir::Region* region : found_.nest) {
      const Op& op = *region->parent;
      if (!can_have(op.operands[op.kind == OpKind::If ? 0 : 1])) return std::nullopt;
    }
    return can_have(sum_.box) ? std::optional(found_) : std::nullopt;
  }

 private:
  bool find_nest(bool has_unit_loop) {
    std::vector<ir::Region*> around;
    for (ir::Region* region = sum_.atomic->parent; region->parent != nullptr;
         region = region->parent->parent)
      around.insert(around.begin(), region);
    for (ir::Region* region : around) {
      Op& op = *region->parent;
      const bool is_loop = op.kind != OpKind::If;
      if (is_loop && !counts_from_zero(op)) return false;
      if (found_.anchor != nullptr) {
        if (!is_null_guard(*region, sum_.gradient)) found_.nest.push_back(region);
      } else if (is_loop && has_unit_loop && found_.unit_loop == nullptr) {
        if (!takes_gradients(op) || !suits_host(ir::Loop(op).stop())) return false;
        found_.unit_loop = &op;
        found_.has_lists = true;
      } else if (is_loop || is_null_guard(*region, sum_.gradient)) {
        found_.anchor = &op;
        if (is_loop) found_.nest.push_back(region);
      } else {
        found_.has_lists = true;
      }
    }
    return found_.anchor != nullptr && has_unit_loop == (found_.unit_loop != nullptr);
  }

  /// What such a loop hands over is in proportion to the outputs, and not merely to its trips.
  bool takes_gradients(const Op& loop) const {
    bool takes = false;
    ir::walk(loop.region(), [&](const Op& op) {
      const bool adds = op.kind == OpKind::Atomic && op.attributes.atomic == ir::AtomicKind::Add;
      if (!ir::Access::matches(op) || !op.is(ir::Reads) || adds) return;
      for (const Value* root : analysis::memory_roots(op.operands[0]))
        takes = takes ||
                (root->op == nullptr && !kernel_.parameters[root->index()].gradient_of.empty());
    });
    return takes;
  }

  bool find_keys() {
    for (int axis = 0; axis < sum_.box->rank(); ++axis) {
      Key key = {Key::Kind::Listed, axis, sum_.box->shape()[axis],
                 integers_.form(sum_.offsets[axis])};
      const auto is_fixed = [&](const auto& term) { return integers_.is_fixed(term.first.value); };
      if (std::ranges::all_of(key.form.terms, is_fixed)) {
        if (!integers_.is_fixed(sum_.offsets[axis])) return false;
        continue;
      }
      if (!divide(key.form, key.extent) || !classify(key)) return false;
      found_.has_lists = found_.has_lists || key.kind == Key::Kind::Listed;
      found_.keys.push_back(key);
    }
    for (Key& key : found_.keys) {
      if (found_.has_lists && key.kind == Key::Kind::Block) key.kind = Key::Kind::Listed;
    }
    return !found_.keys.empty();
  }

  /// Tiles must lie edge to edge, or two owners would share elements.
  static bool divide(Affine& form, int64_t extent) {
    bool exact = form.constant % extent == 0;
    form.constant /= extent;
    for (auto& [atom, count] : form.terms) {
      exact = exact && count % extent == 0 && atom.value != nullptr && atom.value->rank() == 0;
      count /= extent;
    }
    return exact;
  }

  bool classify(Key& key) {
    const auto is_taken = [&] {
      return std::ranges::count(found_.keys, key.pivot, &Key::pivot) != 0;
    };
    for (const ir::Region* loop : std::views::reverse(found_.nest)) {
      if (loop->arguments.empty() || key.form.coefficient({loop->argument(0)}) == 0) continue;
      key.kind = Key::Kind::Trip;
      key.pivot = {loop->argument(0)};
      const int64_t step = key.form.coefficient(key.pivot);
      key.lowest = key.form.plus({{{key.pivot, 1}}}, -step);
      if (step < 0)
        key.lowest = key.lowest.plus(integers_.form(loop->parent->operands[1]), -1).plus({{}, 1});
      return std::abs(step) == 1 && !is_taken() &&
             std::ranges::all_of(key.lowest.terms, [&](const auto& term) {
               return is_steady(term.first.value, *loop->parent) && can_have(term.first.value);
             });
    }
    key.pivot = key.form.terms.begin()->first;
    if (key.form.terms.size() == 1 && key.form.constant == 0 &&
        key.form.coefficient(key.pivot) == 1 &&
        key.pivot.value->made_by(OpKind::BlockId) != nullptr && !is_taken())
      key.kind = Key::Kind::Block;
    return is_steady(sum_.offsets[key.axis], *found_.anchor) &&
           !divergence_.varies(sum_.offsets[key.axis]);
  }

  /// Whether a value could be computed in front of an operation that it lies in.
  bool is_steady(const Value* value, const Op& around) {
    if (!is_inside(value, around)) return true;
    if (value->op == nullptr || !value->op->is(ir::Pure)) return false;
    const auto known = steady_.find({value, &around});
    if (known != steady_.end()) return known->second;
    return steady_[{value, &around}] = std::ranges::all_of(
               inputs_of(*value->op), [&](const Value* x) { return is_steady(x, around); });
  }

  /// Notes the operations between the addend and the products that it is made of.
  bool leads_to_product(const Value* value) {
    const Op* op = value->op;
    if (op == nullptr || !is_inside(value, *found_.anchor)) return false;
    if (const auto known = last_steps_.find(op); known != last_steps_.end()) return known->second;
    bool leads = op->kind == OpKind::MatMul;
    if (leads) leads_to_product(op->operands[2]);
    for (const Value* operand :
         op->is(ir::Elementwise) || op->is(ir::Rearranges) ? op->operands : ir::Values())
      leads = leads_to_product(operand) || leads;
    found_.is_nonlinear = found_.is_nonlinear || (leads && op->is(ir::Costly));
    return last_steps_[op] = leads;
  }

  bool is_given(const Value* value) const {
    if (value->op != nullptr) return false;
    const Op* loop = value->region->parent;
    return loop == nullptr ? !kernel_.parameters[value->index()].marks
                           : value->index() == 0 && loop->kind == OpKind::For;
  }

  /// Whether computing a value again is impossible, or costs more than loading it.
  bool is_dear(const Value* value) {
    Op* op = value->op;
    if (op == nullptr) return !is_given(value);
    if (const auto known = dear_.find(value); known != dear_.end()) return known->second;
    return dear_[value] =
               !is_repeatable(*op, written_) || !op->regions.empty() ||
               op->kind == OpKind::MatMul || (op->is(ir::Costly) && value->rank() > 0) ||
               std::ranges::any_of(inputs_of(*op), [&](const Value* x) { return is_dear(x); });
  }

  /// Whether the owner can compute a value, or be handed it.
  bool can_have(const Value* value) {
    if (is_given(value) || !visited_.insert(value).second) return true;
    Op* op = value->op;
    const bool is_last_step = last_steps_.contains(op) && last_steps_.at(op);
    const bool is_free =
        op != nullptr && (op->is(ir::Rearranges) || is_spread(value) ||
                          (op->kind == OpKind::Cast && value->dtype() == ir::DType::TF32));
    if (!is_last_step && !is_free && is_steady(value, *found_.anchor) && is_dear(value)) {
      found_.handed.push_back(op != nullptr ? op->result(value->index())
                                            : value->region->argument(value->index()));
      return value->type.is_tile() && !divergence_.varies(value);
    }
    if (op == nullptr || !is_repeatable(*op, written_)) return false;
    if (multiplies(*op) && !is_last_step) found_.repeats_products = true;
    return std::ranges::all_of(inputs_of(*op), [&](const Value* input) { return can_have(input); });
  }

  const ir::Kernel& kernel_;
  const Sum& sum_;
  const analysis::Integers& integers_;
  const analysis::Divergence& divergence_;
  std::vector<bool> written_;
  Ownership found_;
  std::map<std::pair<const Value*, const Op*>, bool> steady_;
  std::map<const Op*, bool> last_steps_;
  std::map<const Value*, bool> dear_;
  std::set<const Value*> visited_;
};

}  // namespace

bool Key::operator==(const Key& other) const {
  return kind == other.kind && axis == other.axis && extent == other.extent &&
         form.terms == other.form.terms && form.constant == other.form.constant;
}

bool Ownership::absorb(const Ownership& other) {
  if (anchor != other.anchor || nest != other.nest || keys != other.keys ||
      unit_loop != other.unit_loop)
    return false;
  sums.insert(sums.end(), other.sums.begin(), other.sums.end());
  std::ranges::copy_if(other.handed, std::back_inserter(handed),
                       [&](Value* value) { return std::ranges::count(handed, value) == 0; });
  return true;
}

std::optional<Ownership> find_ownership(const ir::Kernel& backward, const Sum& sum,
                                        const analysis::Integers& integers,
                                        const analysis::Divergence& divergence) {
  if (sum.box == nullptr) return std::nullopt;
  const auto by_blocks = Search(backward, sum, integers, divergence).run(false);
  return by_blocks ? by_blocks : Search(backward, sum, integers, divergence).run(true);
}

}  // namespace tilec::passes::schedules
