#include "frontend/cutile/inference.hpp"

#include <unordered_set>

#include "ir/control.hpp"

namespace tilec::cutile {

using ir::Type;

Guess* Inference::source_of(const ir::Value* value) const {
  while (value != nullptr && !bound_.contains(value)) {
    const bool is_view =
        value->type.is_array() && value->op != nullptr && !value->op->is(ir::Control);
    value = is_view && !value->op->operands.empty() ? value->op->operands[0] : nullptr;
  }
  return value == nullptr ? nullptr : bound_.at(value);
}

void Inference::used_as_array(const eval::Object& object, int rank) {
  Guess* guess = source_of(object.value());
  if (guess == nullptr || guess->rank_known || (guess->kind_known && guess->type.is_tile())) return;
  const Type before = guess->type;
  if (!guess->kind_known) guess->type = Type::array(before.dtype, 1);
  if (rank >= 0) guess->type.shape.assign(rank, ir::kDynamic);
  guess->kind_known = true;
  guess->rank_known = rank >= 0;
  last_without_rank_ = guess;
  if (guess->type != before) throw Restart();
}

void Inference::used_as_list(const eval::Object& object) {
  Guess* guess = source_of(object.value());
  if (guess == nullptr || guess->kind_known) return;
  guess->type = Type::list(guess->type.dtype, 1);
  guess->kind_known = true;
  throw Restart();
}

void Inference::used_as(const eval::Object& object, ir::DType dtype, bool scalars_only) {
  if (bound_.empty() || object.value() == nullptr || object.value()->dtype() == dtype) return;
  bool changed = false;
  ir::Values pending = {object.value()};
  std::unordered_set<const ir::Value*> seen;
  while (!pending.empty()) {
    const ir::Value* value = pending.back();
    pending.pop_back();
    if (value->dtype() != object.value()->dtype() || !seen.insert(value).second) continue;
    Guess* guess = source_of(value);
    if (guess != nullptr && !guess->dtype_known && (!scalars_only || guess->type.is_tile())) {
      guess->type.dtype = dtype;
      guess->dtype_known = changed = true;
    }
    const bool computed = value->op != nullptr && !value->op->is(ir::Control);
    const ir::Values sources = computed ? value->op->operands : ir::incoming_values(value);
    pending.insert(pending.end(), sources.begin(), sources.end());
  }
  if (changed) throw Restart();
}

bool Inference::widen() {
  constexpr int kMostAxes = 6;
  Guess* guess = last_without_rank_;
  if (guess == nullptr || guess->rank_known || guess->type.rank() >= kMostAxes) return false;
  guess->type.shape.push_back(ir::kDynamic);
  return true;
}

}  // namespace tilec::cutile
