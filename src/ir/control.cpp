#include "ir/control.hpp"

#include <algorithm>

namespace tilec::ir {
namespace {

template <class T>
void erase_at(std::vector<T>& items, size_t index) {
  items.erase(items.begin() + static_cast<ptrdiff_t>(index));
}

}  // namespace

Values Loop::aliases(size_t i) const {
  if (counted_) return {carried(i), op_.result(i)};
  return {test().argument(i), carried(i), op_.result(i)};
}

size_t Loop::add_carried(Value* initial) const {
  op_.operands.push_back(initial);
  op_.add_result(initial->type);
  for (const auto& region : op_.regions) region->add_argument(initial->type);
  body().yields.push_back(body().arguments.back().get());
  return carried_count() - 1;
}

void Loop::remove_carried(size_t i) const {
  erase_at(op_.operands, i + (counted_ ? 3 : 0));
  erase_at(op_.results, i);
  erase_at(body().yields, i);
  for (const auto& region : op_.regions) erase_at(region->arguments, i + (counted_ ? 1 : 0));
}

void remove_branch_result(Op& branch, size_t i) {
  erase_at(branch.results, i);
  for (const auto& arm : branch.regions) erase_at(arm->yields, i);
}

std::span<Value*> conditions_of(Op& op) {
  if (op.kind == OpKind::While) return op.region().yields;
  return std::span(op.operands).first(op.kind == OpKind::For ? 3 : (op.kind == OpKind::If ? 1 : 0));
}

Values merged_values(const Op& op) {
  Values values = op.result_values();
  for (const auto& region : op.regions)
    std::ranges::copy(region->argument_values(), std::back_inserter(values));
  return values;
}

Values incoming_values(const Value* value) {
  Op* owner = value->op != nullptr ? value->op : value->region->parent;
  if (owner == nullptr || !owner->is(Control)) return {};
  const bool is_result = value->op != nullptr;
  const int index = value->index();
  if (owner->kind == OpKind::If)
    return {owner->region(0).yields[index], owner->region(1).yields[index]};
  if (owner->kind == OpKind::Custom) {
    if (is_result) return {owner->region(0).yields[index]};
    return index < std::ssize(owner->operands) ? Values{owner->operands[index]} : Values{};
  }
  const int slot = owner->kind == OpKind::For && !is_result ? index - 1 : index;
  if (slot < 0) return {};
  const Loop loop(*owner);
  return {loop.initial(slot), loop.next(slot)};
}

std::optional<OpKind> simple_combiner(const Op& op) {
  const Region& region = op.region();
  if (op.results.size() != 1 || region.ops.size() != 1) return std::nullopt;
  const Op& only = *region.ops.front();
  const bool plain = only.is(Commutative) && only.attributes == Attributes{} &&
                     region.yields[0] == only.result() &&
                     std::ranges::is_permutation(only.operands, region.argument_values());
  return plain ? std::optional(only.kind) : std::nullopt;
}

}  // namespace tilec::ir
