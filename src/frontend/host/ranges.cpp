#include "frontend/host/ranges.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "frontend/host/intervals.hpp"

namespace tilec::host {
namespace {

using ir::DType;
using ir::OpKind;
using ir::Value;

constexpr size_t kMostCombinations = 64;
constexpr long double kLargestChoice = 1 << 24;  ///< no tile is larger
constexpr int kMostSplits = 20000;

/// The condition and the two arms of a Select, or of a result of an If.
std::optional<std::array<const Value*, 3>> as_choice(const Value* scalar) {
  const ir::Op* op = scalar->op;
  if (op != nullptr && op->kind == OpKind::Select)
    return {{op->operands[0], op->operands[1], op->operands[2]}};
  if (op == nullptr || op->kind != OpKind::If) return std::nullopt;
  const auto index = static_cast<size_t>(scalar->index());
  return {{op->operands[0], op->region(0).yields[index], op->region(1).yields[index]}};
}

bool makes_steps(OpKind kind) {
  return kind == OpKind::Or || kind == OpKind::Shl || kind == OpKind::Pow || kind == OpKind::Log2;
}

}  // namespace

bool Range::fits(DType integer) const {
  const Range whole = whole_range(integer);
  return low >= whole.low && high <= whole.high;
}

Ranges::Ranges(std::vector<Fact> facts) : facts_(std::move(facts)) {
  for (int round = 0; round < 2; ++round) {  // a later fact may bound what an earlier one equates
    for (const Fact& fact : facts_) assume(fact.condition, fact.holds);
  }
}

void Ranges::narrow(const Value* scalar, Range range) {
  const Range before = of(scalar);
  range = {std::max(range.low, before.low), std::min(range.high, before.high)};
  if (range.low == before.low && range.high == before.high) return;
  is_contradictory_ = is_contradictory_ || range.low > range.high;
  bounds_[scalar] = range;
  known_.clear();
  const ir::Op* cast = scalar->made_by(OpKind::Cast);
  if (cast != nullptr && ir::is_integer(scalar->dtype()) &&
      ir::is_integer(cast->operands[0]->dtype()))
    narrow(cast->operands[0], range);
}

void Ranges::assume_order(const Value* less, const Value* more, bool is_strict) {
  narrow(less, {-INFINITY, of(more).high - (is_strict ? 1 : 0)});
  narrow(more, {of(less).low + (is_strict ? 1 : 0), INFINITY});
}

void Ranges::assume(const Value* condition, bool holds) {
  const long double bit = holds ? 1 : 0;
  narrow(condition, {bit, bit});
  if (const auto choice = as_choice(condition)) {
    // `a and b` is `b if a else a`: an arm that cannot give this truth was not taken.
    for (const bool taken : {true, false}) {
      const Value* other = (*choice)[taken ? 2 : 1];
      if (other == (*choice)[0] ? taken != holds : truth(other) != !holds) continue;
      assume((*choice)[0], taken);
      return assume((*choice)[taken ? 1 : 2], holds);
    }
    return;
  }
  const ir::Op* op = condition->op;
  if (op == nullptr || op->operands.empty()) return;
  const Value* a = op->operands.front();
  const Value* b = op->operands.back();
  if (op->kind == OpKind::Not) return assume(a, !holds);
  if (op->kind == (holds ? OpKind::And : OpKind::Or)) {
    assume(a, holds);
    return assume(b, holds);
  }
  if (!a->type.is_scalar() || !ir::is_integer(a->dtype())) return;
  if (op->kind == OpKind::Lt || op->kind == OpKind::Le) {
    assume_order(holds ? a : b, holds ? b : a, (op->kind == OpKind::Lt) == holds);
  } else if (op->kind == (holds ? OpKind::Eq : OpKind::Ne)) {
    narrow(a, of(b));
    narrow(b, of(a));
  } else if ((op->kind == OpKind::Eq || op->kind == OpKind::Ne) && of(b).is_single()) {
    if (of(a).low == of(b).low) assume_order(b, a, true);
    if (of(a).high == of(b).low) assume_order(a, b, true);
  }
}

Range Ranges::compute(const Value* scalar) {
  if (const auto constant = scalar->constant()) return range_of(*constant);
  if (const auto choice = as_choice(scalar)) {
    if (const auto taken = truth((*choice)[0])) return of((*choice)[*taken ? 1 : 2]);
    return hull(of((*choice)[1]), of((*choice)[2]));
  }
  const ir::Op* op = scalar->op;
  if (op == nullptr) {
    const ir::Op* loop = scalar->region->parent;
    if (loop == nullptr || loop->kind != OpKind::For || scalar->index() != 0)
      return whole_range(scalar->dtype());
    Range index = hull(of(loop->operands[0]), of(loop->operands[1]));
    if (of(loop->operands[2]).low > 0) index = {of(loop->operands[0]).low, index.high - 1};
    return {index.low, std::max(index.low, index.high)};
  }
  constexpr int kMostProcessors = 4096;
  switch (op->kind) {
    case OpKind::Extent: return {0, INT32_MAX};
    case OpKind::Stride: return {-INT32_MAX, INT32_MAX};
    case OpKind::Processors: return {1, kMostProcessors};
    default: break;
  }
  if (!op->is(ir::Elementwise)) return whole_range(scalar->dtype());
  std::vector<Range> operands;
  for (const Value* operand : op->operands) operands.push_back(of(operand));
  return result_range(*op, operands);
}

Range Ranges::of(const Value* scalar) {
  if (const auto found = known_.find(scalar); found != known_.end()) return found->second;
  Range range = compute(scalar);
  if (const auto bound = bounds_.find(scalar); bound != bounds_.end()) {
    const Range both = {std::max(range.low, bound->second.low),
                        std::min(range.high, bound->second.high)};
    is_contradictory_ = is_contradictory_ || both.low > both.high;
    if (both.low <= both.high) range = both;
  }
  return known_[scalar] = range;
}

std::optional<bool> Ranges::truth(const Value* condition) {
  const Range range = of(condition);
  return range.is_single() ? std::optional(range.low != 0) : std::nullopt;
}

bool Ranges::is_possible() {
  for (const Fact& fact : facts_) of(fact.condition);
  return !is_contradictory_;
}

/// Two free numbers that meet, as in `rows * columns`, count as one free number from there on:
/// splitting each would follow a curve.
Ranges::Pick Ranges::pick_number(const Value* scalar, Picks& picks) {
  if (scalar->dtype() == DType::Bool || of(scalar).is_single()) return {};
  if (const auto found = picks.find(scalar); found != picks.end()) return found->second;
  if (const auto choice = as_choice(scalar)) {
    const auto taken = truth((*choice)[0]);
    Pick arm = taken == false ? Pick() : pick_number((*choice)[1], picks);
    if (arm.value == nullptr && taken != true) arm = pick_number((*choice)[2], picks);
    return picks[scalar] = {arm.value, true};
  }
  const ir::Op* op = scalar->op;
  if (op == nullptr || !op->is(ir::Elementwise) || op->kind == OpKind::Mod) return {scalar};
  Pick a = pick_number(op->operands.front(), picks);
  Pick b = pick_number(op->operands.back(), picks);
  if (a.value == nullptr || (b.value != nullptr && b.is_stepped && !a.is_stepped)) std::swap(a, b);
  const bool meet = b.value != nullptr && a.value != b.value && !a.is_stepped &&
                    op->kind != OpKind::Min && op->kind != OpKind::Max;
  return picks[scalar] = meet ? Pick{scalar} : Pick{a.value, a.is_stepped || makes_steps(op->kind)};
}

const Value* Ranges::pick_condition(const Value* scalar) {
  if (of(scalar).is_single()) return nullptr;
  if (scalar->dtype() == DType::Bool) return scalar;
  if (const auto choice = as_choice(scalar)) {
    const auto taken = truth((*choice)[0]);
    return taken ? pick_condition((*choice)[*taken ? 1 : 2]) : (*choice)[0];
  }
  for (const Value* operand : scalar->op != nullptr ? scalar->op->operands : ir::Values()) {
    if (const Value* found = pick_condition(operand)) return found;
  }
  return scalar;  // its operands are known, and it is not: take it for a free number
}

const Value* Ranges::pick(const ir::Values& scalars) {
  Picks picks;
  for (const Value* scalar : scalars) {
    if (const Value* found = pick_number(scalar, picks).value) return found;
  }
  for (const Value* scalar : scalars) {
    if (const Value* found = pick_condition(scalar)) return found;
  }
  return nullptr;
}

Ranges::Combination Ranges::combination(const ir::Values& scalars) {
  Combination all;
  for (const Value* scalar : scalars) all.push_back(scalar_at(scalar->dtype(), of(scalar).low));
  return all;
}

void Ranges::search(const ir::Values& scalars, Choices& found, int& budget) {
  const Value* split = pick(scalars);
  if (!is_possible()) return;
  if (split == nullptr) {
    const Combination one = combination(scalars);
    if (std::ranges::count(found.all, one) == 0) found.all.push_back(one);
    return;
  }
  const auto is_huge = [&](const Value* scalar) {
    return ir::is_integer(scalar->dtype()) && of(scalar).low > kLargestChoice;
  };
  if (--budget < 0 || ir::is_float(split->dtype()) || std::ranges::any_of(scalars, is_huge)) {
    found.too_free = split;
    return;
  }
  const Range whole = of(split);
  const long double middle = std::floor(whole.low / 2 + whole.high / 2);
  for (const bool is_upper : {false, true}) {
    Ranges half = *this;
    if (split->dtype() == DType::Bool) {
      half.facts_.push_back({split, is_upper});
      half.assume(split, is_upper);
    } else {
      half.narrow(split, is_upper ? Range{middle + 1, whole.high} : Range{whole.low, middle});
    }
    half.search(scalars, found, budget);
    if (found.too_free == nullptr && found.all.size() > kMostCombinations) found.too_free = split;
    if (found.too_free != nullptr) return;
  }
}

Ranges::Choices Ranges::choices(const ir::Values& scalars) const {
  Choices found;
  int budget = kMostSplits;
  Ranges(*this).search(scalars, found, budget);
  return found;
}

Ranges::Combination Ranges::sample(const ir::Values& scalars) const {
  constexpr long double kModest = 64;
  Ranges pinned = *this;
  while (const Value* free = pinned.pick(scalars)) {
    const long double value = std::clamp(kModest, pinned.of(free).low, pinned.of(free).high);
    pinned.narrow(free, {value, value});
  }
  return pinned.combination(scalars);
}

}  // namespace tilec::host
