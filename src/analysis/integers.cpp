#include "analysis/integers.hpp"

#include <algorithm>

#include "ir/access.hpp"
#include "ir/control.hpp"

namespace tilec::analysis {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

constexpr int kDeepest = 10;  // of the searches that remember nothing

bool is_index(const Value* value) {
  return value->type.is_tile() &&
         (value->dtype() == ir::DType::I32 || value->dtype() == ir::DType::I64);
}

/// Larger forms are hashes rather than indices, and may well overflow.
bool is_small(const Affine& form) {
  constexpr size_t kMostTerms = 8;
  constexpr int64_t kLargest = int64_t{1} << 26;
  const auto small = [](int64_t number) { return -kLargest < number && number < kLargest; };
  return form.terms.size() <= kMostTerms && small(form.constant) &&
         std::ranges::all_of(form.terms, [&](const auto& term) { return small(term.second); });
}

std::vector<int> long_axes(const ir::Shape& shape) {
  std::vector<int> axes;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] > 1) axes.push_back(axis);
  }
  return axes;
}

/// Whether the elements differ by their coordinates' terms alone.
bool is_regular(const Affine& form) {
  return std::ranges::all_of(form.terms, [](const auto& term) {
    const Atom atom = term.first;
    return atom.value == nullptr || atom.value->rank() == 0 || atom.axis == Atom::kFirst;
  });
}

bool has_coordinates(const Affine& form) {
  return !form.terms.empty() && form.terms.begin()->first.value == nullptr;
}

/// A tile's regular form, with all but the coordinates' terms in one atom.
Affine from_first(Affine form, const Value* tile) {
  std::erase_if(form.terms, [](const auto& term) { return term.first.value != nullptr; });
  form.terms[{tile, Atom::kFirst}] = 1;
  form.constant = 0;
  return form;
}

template <class Fact, class Find>
const Fact& remembered(std::unordered_map<const Value*, Fact>& facts, const Value* value,
                       const Find& find) {
  const auto known = facts.find(value);
  return (known != facts.end() ? known : facts.emplace(value, find()).first)->second;
}

int64_t multiple_of(const Value* value, int depth) {
  constexpr int64_t kLargest = int64_t{1} << 24;
  if (depth == 0 || !ir::is_integer(value->dtype())) return 1;
  if (const auto constant = value->constant()) {
    const auto low = static_cast<int64_t>(constant->as_int() % kLargest);
    return low == 0 ? kLargest : low & -low;
  }
  const Op* op = value->op != nullptr ? value->op : value->region->parent;
  if (op == nullptr || ir::bit_width(value->dtype()) < 32) return 1;
  const auto operand = [&](size_t i) { return multiple_of(op->operands[i], depth - 1); };
  switch (op->kind) {
    case OpKind::For:
      return value == op->region().argument(0) ? std::min(operand(0), operand(2)) : 1;
    case OpKind::Iota: return kLargest;
    case OpKind::Broadcast:
    case OpKind::Reshape:
    case OpKind::Permute: return multiple_of(op->operands[0], depth);
    case OpKind::Cast:
    case OpKind::Neg:
    case OpKind::Uniform: return operand(0);
    case OpKind::Add:
    case OpKind::Sub:
    case OpKind::Mod:
    case OpKind::Min:
    case OpKind::Max: return std::min(operand(0), operand(1));
    case OpKind::Select: return std::min(operand(1), operand(2));
    case OpKind::Mul: return std::min(operand(0) * operand(1), kLargest);
    default: return 1;
  }
}

std::optional<int> step_of(const Value* tile, int axis, int depth, bool likely = false);

/// A loop may move all of a tile's elements by one amount.
std::optional<int> carried_step(const Value* tile, int axis, int depth) {
  const ir::Values incoming = ir::incoming_values(tile);
  const Op* next = incoming.size() == 2 ? incoming[1]->made_by(OpKind::Add) : nullptr;
  if (next == nullptr || ir::bit_width(tile->dtype()) < 32) return std::nullopt;
  for (const size_t side : {0, 1}) {
    if (next->operands[side] == tile && step_of(next->operands[1 - side], axis, depth / 2) == 0)
      return step_of(incoming[0], axis, depth - 1);
  }
  return std::nullopt;
}

std::optional<int> step_of(const Value* tile, int axis, int depth, bool likely) {
  if (tile->rank() == 0 || tile->shape()[axis] == 1 || tile->constant()) return 0;
  if (depth == 0) return std::nullopt;
  const Op* op = tile->op;
  if (op == nullptr) return carried_step(tile, axis, depth);
  if (op->kind == OpKind::Iota && ir::bit_width(tile->dtype()) >= 32) return 1;
  if (op->is(ir::Rearranges)) {
    const Value* source = op->operands[0];
    std::optional<int> along = op->kind == OpKind::Permute ? op->attributes.axes[axis] : axis;
    if (op->kind == OpKind::Reshape)
      along = ir::matching_axis(tile->shape(), axis, source->shape());
    return along ? step_of(source, *along, depth - 1, likely) : std::nullopt;
  }
  if (!op->is(ir::Elementwise)) return std::nullopt;
  int total = 0;
  int last = 0;
  for (const Value* operand : op->operands)
    total += last = step_of(operand, axis, depth - 1, likely).value_or(2);
  // Taking a flat index apart leaves most neighbours in one row.
  if (likely && total == 1 && last == 0) {
    if (op->kind == OpKind::Div || op->kind == OpKind::FloorDiv || op->kind == OpKind::Shr)
      return 0;
    if (op->kind == OpKind::Rem || op->kind == OpKind::Mod || op->kind == OpKind::Sub) return 1;
  }
  if (total > 0 && ir::bit_width(tile->dtype()) < 32) return std::nullopt;  // it could wrap unseen
  const bool keeps = op->kind == OpKind::Add ||
                     (op->kind == OpKind::Cast && is_index(op->operands[0]) && is_index(tile));
  return total == 0 || (total == 1 && keeps) ? std::optional(total) : std::nullopt;
}

}  // namespace

Interval Interval::operator*(int64_t factor) const {
  const auto scale = static_cast<double>(factor);
  if (factor == 0) return {0, 0};
  return factor > 0 ? Interval{low * scale, high * scale} : Interval{high * scale, low * scale};
}

Affine Affine::plus(const Affine& other, int64_t factor) const {
  Affine sum = {terms, constant + other.constant * factor, may_break || other.may_break};
  for (const auto& [atom, count] : other.terms) {
    if ((sum.terms[atom] += count * factor) == 0) sum.terms.erase(atom);
  }
  return sum;
}

Value* induction_step(const Value* argument) {
  Op* owner = argument->region != nullptr ? argument->region->parent : nullptr;
  if (owner == nullptr || !ir::Loop::matches(*owner)) return nullptr;
  const ir::Values incoming = ir::incoming_values(argument);
  if (incoming.empty()) return ir::Loop(*owner).step();
  const Op* sum = incoming[1]->made_by(OpKind::Add);
  if (sum == nullptr || !ir::is_integer(argument->dtype()) || sum->operands[0] != argument)
    return nullptr;
  Value* step = sum->operands[1];
  return step->constant() || !argument->region->encloses(step->home()) ? step : nullptr;
}

int64_t known_multiple(const Value* value) { return multiple_of(value, kDeepest); }

std::optional<int> step_along(const Value* tile, int axis) { return step_of(tile, axis, kDeepest); }

std::optional<int> likely_step_along(const Value* tile, int axis) {
  return step_of(tile, axis, kDeepest, true);
}

bool Integers::has_fixed_place(const Op& access) const {
  return std::ranges::all_of(ir::Access(access).indices(),
                             [&](const Value* offset) { return is_fixed(offset); });
}

bool Integers::is_fixed(const Value* value) const {
  if (value->op == nullptr) return value->region == kernel_.body.get();
  return remembered(fixed_, value, [&] {
    const Op& op = *value->op;
    const bool counts_threads = op.kind == OpKind::BlockId || op.kind == OpKind::ThreadId ||
                                op.kind == OpKind::LaneId || op.kind == OpKind::ActiveLanes;
    return op.is(ir::Pure) && op.regions.empty() && !counts_threads &&
           (value->rank() == 0 || !value->type.is_tile()) &&
           std::ranges::all_of(op.operands, [&](const Value* input) { return is_fixed(input); });
  });
}

bool Integers::is_splat(const Value* tile) const {
  const Op* op = tile->op;
  if (tile->rank() == 0 || op == nullptr) return tile->rank() == 0;
  return remembered(splats_, tile, [&] {
    return (op->kind == OpKind::Constant || op->is(ir::Rearranges) || op->is(ir::Elementwise)) &&
           std::ranges::all_of(op->operands, [&](const Value* input) { return is_splat(input); });
  });
}

const Affine& Integers::form(const Value* value) const {
  return remembered(forms_, value, [&] {
    std::optional<Affine> found;
    if (value->op != nullptr && is_index(value)) found = derive(*value->op);
    if (found && is_small(*found)) return *found;
    if (value->rank() > 0 && (found ? is_regular(*found) : is_splat(value))) {
      found = from_first(found.value_or(Affine()), value);
      if (is_small(*found)) return *found;
    }
    return Affine{{{Atom{value}, 1}}};
  });
}

std::optional<Progression> Integers::progression(const Value* tile) const {
  const Affine& whole = form(tile);
  if (tile->rank() > 0 && (!is_index(tile) || !is_regular(whole) || whole.may_break))
    return std::nullopt;
  Progression found;
  for (int axis = 0; axis < tile->rank(); ++axis) {
    const int64_t step = found.steps.emplace_back(whole.coefficient({nullptr, axis}));
    (step < 0 ? found.least : found.most) += step * (tile->shape()[axis] - 1);
  }
  if (tile->rank() == 0) return found;
  if (whole.terms.empty() || whole.terms.rbegin()->first.value == nullptr) {
    found.exact = ir::fits(whole.constant + found.least, tile->dtype()) &&
                  ir::fits(whole.constant + found.most, tile->dtype());
  } else {
    found.exact = found.least == 0 && found.most < known_multiple(tile);
  }
  return found;
}

Interval Integers::range(Atom atom, const ir::Shape& shape) const {
  const Value* value = atom.value;
  if (value == nullptr) return {0, static_cast<double>(shape[atom.axis] - 1)};
  if (!is_index(value)) return {};
  return remembered(ranges_, value, [&] {
    return value->op != nullptr ? bound(*value->op) : bound_counter(value);
  });
}

Interval Integers::range(const Affine& form, const ir::Shape& shape) const {
  Interval sum = Interval{1, 1} * form.constant;
  for (const auto& [atom, count] : form.terms) sum = sum + range(atom, shape) * count;
  return sum;
}

const Value* before_wrapping(const Value* index) {
  while (index->made_by(OpKind::Cast) != nullptr && is_index(index->op->operands[0]))
    index = index->op->operands[0];
  const Op* choice = index->made_by(OpKind::Select);
  const Op* test = choice != nullptr ? choice->operands[0]->made_by(OpKind::Lt) : nullptr;
  if (test == nullptr || test->operands[0] != choice->operands[2]) return nullptr;
  const auto limit = test->operands[1]->constant();
  return limit && limit->is(0) ? test->operands[0] : nullptr;
}

const Value* plain_index(const Value* index) {
  if (const Value* plain = before_wrapping(index)) index = plain;
  while (const Op* cast = index->made_by(OpKind::Cast)) index = cast->operands[0];
  return index;
}

std::optional<Affine> Integers::derive(const Op& op) const {
  const auto operand = [&](size_t i) -> const Affine& { return form(op.operands[i]); };
  switch (op.kind) {
    case OpKind::Constant: return Affine{{}, static_cast<int64_t>(op.attributes.value.as_int())};
    case OpKind::Iota: return op.result()->shape()[0] > 1 ? Affine{{{Atom{}, 1}}} : Affine();
    case OpKind::Add: return operand(0).plus(operand(1));
    case OpKind::Sub: return operand(0).plus(operand(1), -1);
    case OpKind::Neg: return Affine().plus(operand(0), -1);
    case OpKind::Mul:
      for (size_t i = 0; i < 2; ++i) {
        if (!operand(i).terms.empty()) continue;
        return Affine{.may_break = operand(i).may_break}.plus(operand(1 - i), operand(i).constant);
      }
      return std::nullopt;
    case OpKind::Cast:
    case OpKind::Uniform: {
      if (!is_index(op.operands[0])) return std::nullopt;
      Affine same = operand(0);
      if (op.result()->dtype() > op.operands[0]->dtype() && has_coordinates(same))
        same.may_break = !progression(op.operands[0]).value_or(Progression{.exact = false}).exact;
      return same;
    }
    case OpKind::Select: {
      const Value* plain = before_wrapping(op.result());
      if (plain == nullptr || range(plain).low < 0) return std::nullopt;
      return Affine{.may_break = has_coordinates(form(plain))}.plus(form(plain));
    }
    case OpKind::Broadcast:
    case OpKind::Reshape:
    case OpKind::Permute: return rearranged(op);
    default: return std::nullopt;
  }
}

std::optional<Affine> Integers::rearranged(const Op& op) const {
  const ir::Shape& from = op.operands[0]->shape();
  const ir::Shape& to = op.result()->shape();
  const Affine& source = form(op.operands[0]);
  if (!is_regular(source)) return std::nullopt;
  if (!has_coordinates(source)) return source;
  std::map<int, int> moved;
  for (int axis = 0; axis < std::ssize(op.attributes.axes); ++axis)
    moved[op.attributes.axes[axis]] = axis;
  if (op.kind == OpKind::Reshape) {
    const std::vector<int> before = long_axes(from);
    const std::vector<int> after = long_axes(to);
    for (size_t i = 0; i < before.size(); ++i) {
      if (from[before[i]] != to[after[i]]) return std::nullopt;
      moved[before[i]] = after[i];
    }
  }
  Affine result = {{}, source.constant, source.may_break};
  for (const auto& [atom, count] : source.terms) {
    const bool moves = atom.value == nullptr && moved.contains(atom.axis);
    result.terms[moves ? Atom{nullptr, moved[atom.axis]} : atom] = count;
  }
  return result;
}

Interval Integers::bound(const Op& op) const {
  switch (op.kind) {
    case OpKind::LaneId: return {0, kernel_.launch.block_dim - 1.0};
    case OpKind::BlockId:
    case OpKind::ThreadId:
    case OpKind::GridExtent:
    case OpKind::Extent: return {0};
    case OpKind::Min:
    case OpKind::Max: {
      const Interval a = range(op.operands[0]);
      const Interval b = range(op.operands[1]);
      return op.kind == OpKind::Min ? Interval{std::min(a.low, b.low), std::min(a.high, b.high)}
                                    : Interval{std::max(a.low, b.low), std::max(a.high, b.high)};
    }
    case OpKind::Div:
    case OpKind::FloorDiv:
    case OpKind::CeilDiv:
    case OpKind::Rem:
    case OpKind::Mod: {
      const Interval dividend = range(op.operands[0]);
      const Interval divisor = range(op.operands[1]);
      if (divisor.low < 0 || (dividend.low < 0 && op.kind != OpKind::Mod)) return {};
      const bool remains = op.kind == OpKind::Rem || op.kind == OpKind::Mod;
      return {0, remains ? std::max(divisor.high - 1, 0.0) : dividend.high};
    }
    default: return {};
  }
}

Interval Integers::bound_counter(const Value* counter) const {
  const Value* step = induction_step(counter);
  if (step == nullptr) return {};
  const ir::Loop loop(*counter->region->parent);
  const ir::Values incoming = ir::incoming_values(counter);
  const Interval start = range(incoming.empty() ? loop.start() : incoming[0]);
  const Interval stop = incoming.empty() ? range(loop.stop()) : Interval();
  const auto constant = step->constant();
  if (constant ? constant->as_int() >= 0 : range(step).low >= 0) return {start.low, stop.high - 1};
  return constant ? Interval{stop.low + 1, start.high} : Interval();
}

}  // namespace tilec::analysis
