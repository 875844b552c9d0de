#include "passes/autodiff/units.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "ir/control.hpp"
#include "ir/queries.hpp"

namespace tilec::passes::autodiff {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;
using Kind = Units::Kind;

Units unknown() { return {Kind::Unknown}; }

Units times(Units units, const Monomial& factor, int power = 1) {
  units.before = units.before.times(factor, power);
  units.after = units.after.times(factor, power);
  return units;
}

/// Adds the multiples of two values, each of which is plain or of this kind.
Units combined(Kind kind, const Units& a, const Units& b) {
  if (!(a.is(kind) || a.is(Kind::Plain)) || !(b.is(kind) || b.is(Kind::Plain))) return unknown();
  const auto before = a.before.plus(b.before);
  const auto after = a.after.plus(b.after);
  if (!before || !after || (a.kind == b.kind && a.axes != b.axes)) return unknown();
  if (before->number == 0 && after->number == 0) return {};
  return {kind, *before, *after, (a.is(kind) ? a : b).axes, a.is_bare && b.is_bare};
}

Units converted(const Units& units, Kind from, Kind to, double factor) {
  Units result = times(units, {factor});
  result.kind = units.is(from) ? to : Kind::Unknown;
  return result;
}

Units rearranged(const Op& op, Units units) {
  const ir::Shape& from = op.operands[0]->shape();
  const ir::Shape& to = op.result()->shape();
  for (int& axis : units.axes) {
    const auto outer = [](const ir::Shape& shape, int end) {
      return ir::element_count({shape.begin(), shape.begin() + end});
    };
    const auto becomes = [&](int own) {
      if (op.kind == OpKind::Permute) return op.attributes.axes[own] == axis;
      return to[own] == from[axis] && outer(to, own) == outer(from, axis);
    };
    int own = 0;
    while (own < std::ssize(to) && !becomes(own)) ++own;
    if (own == std::ssize(to)) return unknown();
    axis = own;
  }
  return units;
}

Units reduced(const Op& op, Units units) {
  const auto combiner = ir::simple_combiner(op);
  const bool commutes =
      combiner && (is_extreme(*combiner) || (combiner == OpKind::Add && units.is(Kind::Scaled)));
  if (!commutes || std::ranges::count(units.axes, op.attributes.axis) != 0) return unknown();
  for (int& axis : units.axes) axis -= axis > op.attributes.axis ? 1 : 0;
  units.is_bare = false;
  return units;
}

}  // namespace

std::optional<Monomial> Monomial::of(Value* tile) {
  if (const auto constant = tile->constant()) {
    return std::isfinite(constant->as_float()) ? std::optional(Monomial{constant->as_float()})
                                               : std::nullopt;
  }
  const Op* op = tile->op;
  if (tile->made_by(OpKind::Broadcast) != nullptr) return of(op->operands[0]);
  // Only constants are taken out of a product, so that no chain of them is followed twice.
  for (size_t i = 0; tile->made_by(OpKind::Mul) != nullptr && i < 2; ++i) {
    const auto number = op->operands[i]->constant() ? of(op->operands[i]) : std::nullopt;
    const auto rest = number ? of(op->operands[1 - i]) : std::nullopt;
    if (number && rest) return rest->times(*number);
  }
  return tile->rank() == 0 ? std::optional(Monomial{1, {{tile, 1}}}) : std::nullopt;
}

Monomial Monomial::times(const Monomial& other, int power) const {
  Monomial product = {number == 0 ? 0 : number * std::pow(other.number, power), powers};
  for (const auto& [scalar, count] : other.powers) {
    auto known = std::ranges::find(product.powers, scalar, &std::pair<Value*, int>::first);
    if (known == product.powers.end()) known = product.powers.insert(known, {scalar, 0});
    if ((known->second += count * power) == 0) product.powers.erase(known);
  }
  return product;
}

std::optional<Monomial> Monomial::plus(const Monomial& other) const {
  constexpr double kRounding = 2e-7;  // of a few float32 constants
  if (number == 0 || other.number == 0) return number == 0 ? other : *this;
  if (!std::ranges::is_permutation(powers, other.powers)) return std::nullopt;
  const double sum = number + other.number;
  return std::abs(sum) < kRounding * std::abs(number) ? Monomial() : Monomial{sum, powers};
}

bool Units::matches(const Units& other) const {
  return kind == other.kind && combined(kind, *this, times(other, {-1})).is(Kind::Plain) &&
         !is(Kind::Unknown);
}

bool Units::converts() const {
  const auto net = before.plus(after);
  return is(Kind::Scaled) && is_bare && net && net->number == 0;
}

bool is_extreme(OpKind kind) { return kind >= OpKind::Min && kind <= OpKind::MaxNan; }

std::vector<int> axes_of_units(const Value* maximum) {
  std::vector<int> axes;
  for (int axis = 0; axis < maximum->rank(); ++axis) {
    if (maximum->shape()[axis] > 1) axes.push_back(axis);
  }
  return axes;
}

Value* spread_along(ir::Builder& build, Value* tile, const std::vector<int>& axes,
                    const ir::Shape& whole) {
  ir::Shape shape(whole.size(), 1);
  for (const int axis : axes) shape[axis] = whole[axis];
  return build.broadcast(build.reshape(tile, shape), whole);
}

Units UnitsOf::operator()(const Value* value) const {
  return units_.contains(value) ? units_.at(value) : Units();
}

bool UnitsOf::are_plain(const ir::Values& values) const {
  return std::ranges::all_of(values, [&](const Value* x) { return (*this)(x).is(Kind::Plain); });
}

/// Whether a constant is the same in any units of this kind.
bool UnitsOf::is_neutral(const Value* value, Kind kind) const {
  if (value == nullptr) return false;
  if (kind == Kind::Scaled) return ir::is_zero(value) || zeros_.contains(value);
  const auto constant = value->constant();
  return kind == Kind::Shifted && constant && std::isinf(constant->as_float());
}

void UnitsOf::derive(Op& op) {
  bool is_plain = true;
  ir::for_each_use(op, [&](Value*& use) { is_plain = is_plain && (*this)(use).is(Kind::Plain); });
  if (is_plain) return;
  const Units units = op.is(ir::Pure) && op.results.size() == 1 ? result_of(op) : unknown();
  for (const Value* result : op.result_values()) set(result, units);
}

Units UnitsOf::product(Value* a, Value* b, int power) const {
  const Units left = (*this)(a);
  const Units right = (*this)(b);
  if (right.is(Kind::Shifted) && left.is(Kind::Plain) && power == 1) return product(b, a, 1);
  if (!left.is(Kind::Shifted)) return combined(Kind::Scaled, left, times(right, {1.0 * power}));
  const auto factor = right.is(Kind::Plain) ? Monomial::of(b) : std::nullopt;
  return factor && factor->number != 0 ? times(left, *factor, power) : unknown();
}

/// The units of two values that must have the same. `a` are those of the first, which may be null.
Units UnitsOf::common(const Units& a, const Value* first, const Value* second) const {
  const Units b = (*this)(second);
  Units both =
      is_neutral(first, b.kind) ? b : (a.matches(b) || is_neutral(second, a.kind) ? a : unknown());
  both.is_bare = false;
  return both;
}

Units UnitsOf::sum(const Units& a, const Value* first, const Value* second, int sign) const {
  const Units b = (*this)(second);
  if (a.is(Kind::Scaled) || b.is(Kind::Scaled)) return common(a, first, second);
  return combined(Kind::Shifted, a, times(b, {1.0 * sign}));
}

Units UnitsOf::matrix_product(const Op& op) const {
  const int columns = op.result()->rank() - 1;
  const Units a = (*this)(op.operands[0]);
  const Units b = (*this)(op.operands[1]);
  if (std::ranges::count(a.axes, columns) != 0 || std::ranges::count(b.axes, columns - 1) != 0)
    return unknown();
  Units total = sum(combined(Kind::Scaled, a, b), nullptr, op.operands[2], 1);
  total.is_bare = false;
  return total;
}

Units UnitsOf::result_of(const Op& op) const {
  Value* x = op.operands[0];
  Value* y = op.operands.back();
  Units a = (*this)(x);
  if (is_extreme(op.kind)) return common(a, x, y);
  if (op.kind >= OpKind::Eq && op.kind <= OpKind::Le)
    return slightly_ && !common(a, x, y).is(Kind::Unknown) ? Units() : unknown();
  switch (op.kind) {
    case OpKind::Add: return sum(a, x, y, 1);
    case OpKind::Sub: return sum(a, x, y, -1);
    case OpKind::Neg: return a.is(Kind::Shifted) ? times(a, {-1}) : common(a, x, x);
    case OpKind::Mul: return product(x, y, 1);
    case OpKind::Div: return product(x, y, -1);
    case OpKind::Fma: return sum(product(x, op.operands[1], 1), nullptr, y, 1);
    case OpKind::Exp: return converted(a, Kind::Shifted, Kind::Scaled, 1);
    case OpKind::Exp2: return converted(a, Kind::Shifted, Kind::Scaled, std::numbers::ln2);
    case OpKind::Log: return converted(a, Kind::Scaled, Kind::Shifted, 1);
    case OpKind::Log2: return converted(a, Kind::Scaled, Kind::Shifted, std::numbers::log2e);
    case OpKind::Select:
      return a.is(Kind::Plain) ? common((*this)(op.operands[1]), op.operands[1], y) : unknown();
    case OpKind::Cast: return ir::is_float(op.result()->dtype()) ? a : unknown();
    case OpKind::Broadcast: return a;
    case OpKind::Reshape:
    case OpKind::Permute: return rearranged(op, a);
    case OpKind::Reduce: return reduced(op, a);
    case OpKind::MatMul: return matrix_product(op);
    default: return unknown();
  }
}

}  // namespace tilec::passes::autodiff
