#include "passes/autodiff/affine.hpp"

#include <algorithm>

#include "ir/control.hpp"

namespace tilec::passes::autodiff {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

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

}  // namespace

Interval Interval::operator*(int64_t factor) const {
  const auto scale = static_cast<double>(factor);
  if (factor == 0) return {0, 0};
  return factor > 0 ? Interval{low * scale, high * scale} : Interval{high * scale, low * scale};
}

Affine Affine::plus(const Affine& other, int64_t factor) const {
  Affine sum = {terms, constant + other.constant * factor};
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

AffineForms::AffineForms(const ir::Kernel& kernel) : kernel_(kernel) {
  ir::walk(*kernel.body, [&](Op& op) {
    if (ir::Loop::matches(op)) bound_counters(op);
    if (!op.regions.empty() || op.results.empty()) return;
    const bool counts_threads = op.kind == OpKind::BlockId || op.kind == OpKind::ThreadId ||
                                op.kind == OpKind::LaneId || op.kind == OpKind::ActiveLanes;
    fixed_[op.result()] =
        op.is(ir::Pure) && !counts_threads &&
        (op.result()->rank() == 0 || !op.result()->type.is_tile()) &&
        std::ranges::all_of(op.operands, [&](const Value* operand) { return is_fixed(operand); });
    if (!is_index(op.result())) return;
    if (const auto form = derive(op); form && is_small(*form)) {
      forms_[op.result()] = *form;
    } else {
      ranges_[op.result()] = bound(op);
    }
  });
}

bool AffineForms::is_fixed(const Value* value) const {
  return value->region == kernel_.body.get() || (fixed_.contains(value) && fixed_.at(value));
}

Affine AffineForms::of(const Value* value) const {
  const auto found = forms_.find(value);
  return found != forms_.end() ? found->second : Affine{{{Atom{value}, 1}}};
}

Interval AffineForms::range(Atom atom, const ir::Shape& shape) const {
  if (atom.value == nullptr) return {0, static_cast<double>(shape[atom.axis] - 1)};
  return ranges_.contains(atom.value) ? ranges_.at(atom.value) : Interval();
}

Interval AffineForms::range(const Affine& form, const ir::Shape& shape) const {
  Interval sum = Interval{1, 1} * form.constant;
  for (const auto& [atom, count] : form.terms) sum = sum + range(atom, shape) * count;
  return sum;
}

const Value* AffineForms::before_wrapping(const Value* index) {
  while (index->made_by(OpKind::Cast) != nullptr && is_index(index->op->operands[0]))
    index = index->op->operands[0];
  const Op* choice = index->made_by(OpKind::Select);
  const Op* test = choice != nullptr ? choice->operands[0]->made_by(OpKind::Lt) : nullptr;
  if (test == nullptr || test->operands[0] != choice->operands[2]) return nullptr;
  const auto limit = test->operands[1]->constant();
  return limit && limit->is(0) ? test->operands[0] : nullptr;
}

std::optional<Affine> AffineForms::derive(const Op& op) const {
  const auto operand = [&](size_t i) { return of(op.operands[i]); };
  switch (op.kind) {
    case OpKind::Constant: return Affine{{}, static_cast<int64_t>(op.attributes.value.as_int())};
    case OpKind::Iota: return Affine{{{Atom{}, 1}}};
    case OpKind::Add: return operand(0).plus(operand(1));
    case OpKind::Sub: return operand(0).plus(operand(1), -1);
    case OpKind::Neg: return Affine().plus(operand(0), -1);
    case OpKind::Mul:
      if (operand(0).terms.empty()) return Affine().plus(operand(1), operand(0).constant);
      if (operand(1).terms.empty()) return Affine().plus(operand(0), operand(1).constant);
      return std::nullopt;
    case OpKind::Cast:
    case OpKind::Uniform:
      return is_index(op.operands[0]) ? std::optional(operand(0)) : std::nullopt;
    case OpKind::Select: {
      const Value* plain = before_wrapping(op.result());
      return plain != nullptr && range_of(plain).low >= 0 ? std::optional(of(plain)) : std::nullopt;
    }
    case OpKind::Broadcast:
    case OpKind::Reshape:
    case OpKind::Permute: return rearranged(op);
    default: return std::nullopt;
  }
}

std::optional<Affine> AffineForms::rearranged(const Op& op) const {
  const ir::Shape& from = op.operands[0]->shape();
  const ir::Shape& to = op.result()->shape();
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
  const Affine form = of(op.operands[0]);
  Affine result = {{}, form.constant};
  for (const auto& [atom, count] : form.terms) {
    if (atom.value != nullptr && atom.value->rank() > 0) return std::nullopt;
    const bool moves = atom.value == nullptr && moved.contains(atom.axis);
    result.terms[moves ? Atom{nullptr, moved[atom.axis]} : atom] = count;
  }
  return result;
}

Interval AffineForms::bound(const Op& op) const {
  switch (op.kind) {
    case OpKind::LaneId: return {0, kernel_.launch.block_dim - 1.0};
    case OpKind::BlockId:
    case OpKind::ThreadId:
    case OpKind::GridExtent:
    case OpKind::Extent: return {0};
    case OpKind::Min:
    case OpKind::Max: {
      const Interval a = range_of(op.operands[0]);
      const Interval b = range_of(op.operands[1]);
      return op.kind == OpKind::Min ? Interval{std::min(a.low, b.low), std::min(a.high, b.high)}
                                    : Interval{std::max(a.low, b.low), std::max(a.high, b.high)};
    }
    case OpKind::Div:
    case OpKind::FloorDiv:
    case OpKind::CeilDiv:
    case OpKind::Rem:
    case OpKind::Mod: {
      const Interval dividend = range_of(op.operands[0]);
      const Interval divisor = range_of(op.operands[1]);
      if (divisor.low < 0 || (dividend.low < 0 && op.kind != OpKind::Mod)) return {};
      const bool remains = op.kind == OpKind::Rem || op.kind == OpKind::Mod;
      return {0, remains ? std::max(divisor.high - 1, 0.0) : dividend.high};
    }
    default: return {};
  }
}

void AffineForms::bound_counters(Op& op) {
  const ir::Loop loop(op);
  for (const Value* counter : loop.body().argument_values()) {
    const Value* step = is_index(counter) ? induction_step(counter) : nullptr;
    if (step == nullptr) continue;
    const ir::Values incoming = ir::incoming_values(counter);
    const Interval start = range_of(incoming.empty() ? loop.start() : incoming[0]);
    const Interval stop = incoming.empty() ? range_of(loop.stop()) : Interval();
    const auto constant = step->constant();
    if (constant ? constant->as_int() >= 0 : range_of(step).low >= 0) {
      ranges_[counter] = {start.low, stop.high - 1};
    } else if (constant) {
      ranges_[counter] = {stop.low + 1, start.high};
    }
  }
}

}  // namespace tilec::passes::autodiff
