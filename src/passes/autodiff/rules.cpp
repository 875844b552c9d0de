// The adjoints of the operations that touch no memory and hold no control flow.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "passes/autodiff/sweep.hpp"

namespace tilec::passes::autodiff {

using ir::Builder;
using ir::DType;
using ir::Op;
using ir::OpKind;
using ir::Value;

namespace {

/// A value with operators, so that derivatives read as formulas.
struct Term {
  Builder* build;
  Value* value;

  Term number(double x) const { return {build, build->filled(value->type, x)}; }
  Term apply(OpKind kind) const { return {build, build->apply(kind, {value})}; }
  Term apply(OpKind kind, Term other) const {
    return {build, build->apply(kind, {value, other.value})};
  }
  Term choose(Term if_true, Term if_false) const {
    return {build, build->apply(OpKind::Select, {value, if_true.value, if_false.value})};
  }
  Term is(double x) const { return apply(OpKind::Eq, number(x)); }

  Term operator-() const { return apply(OpKind::Neg); }
  Term operator+(Term other) const { return apply(OpKind::Add, other); }
  Term operator-(Term other) const { return apply(OpKind::Sub, other); }
  Term operator*(Term other) const { return apply(OpKind::Mul, other); }
  Term operator/(Term other) const { return apply(OpKind::Div, other); }
  Term operator*(double x) const { return *this * number(x); }
};

/// What a result `y` with adjoint `g` contributes to operand `i`, for operations that only route
/// it.
std::optional<Term> routed(OpKind kind, size_t i, const std::vector<Term>& x, Term y, Term g) {
  const Term zero = g.number(0);
  switch (kind) {
    case OpKind::Add:
    case OpKind::Cast:
    case OpKind::Uniform: return g;
    case OpKind::Sub: return i == 0 ? g : -g;
    case OpKind::Neg: return -g;
    case OpKind::Abs: return x[0].apply(OpKind::Lt, zero).choose(-g, g);
    case OpKind::Select: return i == 1 ? x[0].choose(g, zero) : x[0].choose(zero, g);
    case OpKind::Min:
    case OpKind::Max:
    case OpKind::MinNan:
    case OpKind::MaxNan: {
      const Term second = y.apply(OpKind::Eq, x[1]);
      return i == 1 ? second.choose(g, zero) : second.choose(zero, g);
    }
    case OpKind::CopySign: return g * g.number(1).apply(kind, x[0]) * g.number(1).apply(kind, y);
    case OpKind::Fma: return i == 2 ? std::optional(g) : std::nullopt;
    case OpKind::Rem:
    case OpKind::Mod: return i == 0 ? std::optional(g) : std::nullopt;
    default: return std::nullopt;
  }
}

/// `g` times a tile that repeats one number. If `g` ends with the factor ln 2 of the slope of
/// `exp2`, the two numbers are multiplied first.
Term times_number(Term g, Term repeated) {
  const Op* spread = repeated.value->made_by(OpKind::Broadcast);
  const Op* guard = g.value->made_by(OpKind::Select);
  const Op* product = guard != nullptr ? guard->operands[2]->made_by(OpKind::Mul) : nullptr;
  if (spread == nullptr || spread->operands[0]->rank() > 0 || product == nullptr ||
      guard->operands[1]->constant() != g.number(0).value->constant() ||
      product->operands[1]->constant() != g.number(std::numbers::ln2).value->constant())
    return g * repeated;
  const Term both = Term{g.build, spread->operands[0]} * std::numbers::ln2;
  return Term{g.build, guard->operands[0]}.choose({g.build, guard->operands[1]},
                                                  Term{g.build, product->operands[0]} * both);
}

/// The same for the operations that scale it.
Term scaled(OpKind kind, size_t i, const std::vector<Term>& x, Term y, Term g) {
  const Term a = x[0];
  const Term one = g.number(1);
  const Term zero = g.number(0);
  const auto bell = [&] { return (-(a * a)).apply(OpKind::Exp) * (2 * std::numbers::inv_sqrtpi); };
  switch (kind) {
    case OpKind::Mul:
    case OpKind::Fma: return times_number(g, x[1 - i]);
    case OpKind::Div: return i == 0 ? g / x[1] : -(g / x[1]) * (a / x[1]);  // y may be rounded
    case OpKind::Rem:
    case OpKind::Mod: return g * ((y - a) / x[1]).apply(OpKind::Rint);
    case OpKind::Pow:
      if (i == 1) return g * a.is(0).choose(zero, y * a.apply(OpKind::Log));
      return g * x[1].is(0).choose(zero, x[1] * a.apply(OpKind::Pow, x[1] - one));
    case OpKind::Exp: return g * y;
    case OpKind::Exp2: return g * y * std::numbers::ln2;
    case OpKind::Log: return g / a;
    case OpKind::Log2: return g / a * std::numbers::log2e;
    case OpKind::Log10: return g / a * std::numbers::log10e;
    case OpKind::Sqrt: return g * 0.5 / y;
    case OpKind::Rsqrt: return g * y * y * y * -0.5;
    case OpKind::Cbrt: return g / (y * y * 3);
    case OpKind::Sin: return g * a.apply(OpKind::Cos);
    case OpKind::Cos: return -g * a.apply(OpKind::Sin);
    case OpKind::Tan: return g * (y * y + one);
    case OpKind::Asin: return g / (one - a * a).apply(OpKind::Sqrt);
    case OpKind::Acos: return -g / (one - a * a).apply(OpKind::Sqrt);
    case OpKind::Atan: return g / (a * a + one);
    case OpKind::Atan2: {
      const Term square = a * a + x[1] * x[1];
      return square.is(0).choose(zero, g * (i == 0 ? x[1] : -a) / square);
    }
    case OpKind::Sinh: return g * a.apply(OpKind::Cosh);
    case OpKind::Cosh: return g * a.apply(OpKind::Sinh);
    case OpKind::Tanh: return g * (one - y * y);
    case OpKind::Erf: return g * bell();
    case OpKind::Erfc: return -g * bell();
    default: internal_error(cat('`', kind, "` has no derivative"));
  }
}

Value* sum_to(Builder& build, Value* tile, const ir::Shape& shape) {
  for (int axis = tile->rank() - 1; axis >= 0; --axis) {
    if ((shape.empty() || shape[axis] == 1) && tile->shape()[axis] > 1)
      tile = build.combine(OpKind::Reduce, tile, axis, OpKind::Add);
  }
  return build.reshape(tile, shape);
}

/// Zero where `x` is infinite or NaN. A float32 is tested before it is rounded to 16 bits.
Term finite_part(Term x) {
  constexpr double kHalfOverflow = 0x1.FFEp15;  // the least numbers that round to infinity
  constexpr double kBrainOverflow = 0x1.FFp127;
  const DType dtype = x.value->dtype();
  const Op* cast = x.value->made_by(OpKind::Cast);
  const bool is_rounded = cast != nullptr && cast->attributes == ir::Attributes{} &&
                          cast->operands[0]->dtype() == DType::F32 && ir::byte_size(dtype) == 2;
  const Term tested = {x.build, is_rounded ? cast->operands[0] : x.value};
  const double limit = dtype == DType::F16 ? kHalfOverflow : kBrainOverflow;
  const Term finite =
      tested.apply(OpKind::Abs).apply(OpKind::Lt, tested.number(is_rounded ? limit : INFINITY));
  return {x.build, x.build->cast(finite.choose(tested, tested.number(0)).value, dtype)};
}

/// The dtype in which the adjoint of a product of these meets them: theirs, if it has the range.
DType product_dtype(DType a, DType b) {
  if (a != b) return a == DType::F64 || b == DType::F64 ? DType::F64 : DType::F32;
  return ir::byte_size(a) == 1 ? DType::BF16 : a;
}

}  // namespace

void Sweep::reverse_elementwise(Builder& build, const Op& op) {
  if (op.kind == OpKind::Bitcast)
    refuse(op, "it makes a float from bits that depend on a differentiated input");
  const auto term = [&](const Value* value) {
    return Term{&build, build.cast(primal(value), adjoint_dtype(value->dtype()))};
  };
  std::vector<Term> x;
  for (const Value* operand : op.operands) x.push_back(term(operand));
  const Term y = term(op.result());
  const Term g = {&build, adjoint(build, op.result())};
  for (size_t i = 0; i < (op.kind == OpKind::CopySign ? 1 : x.size()); ++i) {
    if (!activity_.is_active(op.operands[i])) continue;
    std::optional<Term> part = routed(op.kind, i, x, y, g);
    if (!part) {
      part = scaled(op.kind, i, x, y, g);
      // An element that nothing uses, such as a padded one, adds zero even if its slope is
      // infinite.
      const bool is_product = op.kind == OpKind::Mul || op.kind == OpKind::Fma;
      if (activity_.may_be_singular(is_product ? op.operands[1 - i] : op.result()))
        part = g.is(0).choose(g.number(0), *part);
    }
    contribute(build, op.operands[i], part->value, activity_.is_split(op.result()));
  }
}

void Sweep::reverse_rearrangement(Builder& build, const Op& op) {
  const Value* first = op.operands[0];
  Value* g = block_adjoint(build, op.result());
  switch (op.kind) {
    case OpKind::Broadcast: return contribute(build, first, sum_to(build, g, first->shape()));
    case OpKind::Reshape: return contribute(build, first, build.reshape(g, first->shape()));
    case OpKind::Permute: {
      std::vector<int> back(op.attributes.axes.size());
      for (int axis = 0; axis < g->rank(); ++axis) back[op.attributes.axes[axis]] = axis;
      return contribute(build, first, build.permute(g, back));
    }
    case OpKind::Insert: {
      const Values offsets = primals({op.operands.begin() + 2, op.operands.end()});
      Value* part = build.extract(g, offsets, op.operands[1]->shape());
      contribute(build, op.operands[1], part);
      return contribute(build, first, build.insert(g, build.filled(part->type, 0), offsets));
    }
    case OpKind::Concat: {
      Values offsets(g->rank(), build.integer(0));
      contribute(build, first, build.extract(g, offsets, first->shape()));
      offsets[op.attributes.axis] = build.integer(first->shape()[op.attributes.axis]);
      return contribute(build, op.operands[1], build.extract(g, offsets, op.operands[1]->shape()));
    }
    case OpKind::LanesToTile: {
      Value* lane = build.value(OpKind::LaneId, {}, ir::Type::scalar(DType::I32));
      return contribute(build, first, build.extract(g, {lane}, {}), true);
    }
    default: internal_error(cat('`', op.kind, "` has no adjoint"));
  }
}

void Sweep::reverse_extract(Builder& build, const Op& op) {
  const Value* tile = op.operands[0];
  Values offsets = primals({op.operands.begin() + 1, op.operands.end()});
  Value* part = nullptr;
  if (takes_lanes_element(op, forward_, activity_)) {
    Value* own = adjoint(build, op.result());
    ir::Shape row(tile->rank(), 1);
    row.back() = tile->shape().back();
    part = build.reshape(
        build.value(OpKind::LanesToTile, {own}, ir::Type::tile(own->dtype(), {row.back()})), row);
    offsets.back() = build.integer(0);
  } else {
    part = block_adjoint(build, op.result());
  }
  Value* whole = adjoint(build, tile);
  if (adjoints_.contains(tile))
    part = build.apply(OpKind::Add, {build.extract(whole, offsets, part->shape()), part});
  adjoints_[tile] = build.insert(whole, part, offsets);
}

void Sweep::reverse_collective(Builder& build, const Op& op) {
  const std::optional<OpKind> combiner = direct_combiner(op);
  if (!combiner) refuse(op, "the function that combines the elements has effects");
  const Value* tile = op.operands[0];
  const int axis = op.attributes.axis;
  Value* g = block_adjoint(build, op.result());
  if (op.kind == OpKind::Scan) {
    return contribute(build, tile,
                      build.combine(OpKind::Scan, g, axis, OpKind::Add, !op.attributes.reverse));
  }
  ir::Shape kept = tile->shape();
  kept[axis] = 1;
  const auto spread = [&](Value* reduced) {
    return Term{&build, build.broadcast(build.reshape(reduced, kept), tile->shape())};
  };
  if (combiner == OpKind::Add) return contribute(build, tile, spread(g).value);
  // The elements that tie for the extreme share its adjoint.
  const Term wins = spread(primal(op.result())).apply(OpKind::Eq, {&build, primal(tile)});
  Value* count =
      build.combine(OpKind::Reduce, build.cast(wins.value, g->dtype()), axis, OpKind::Add);
  const Term share = spread(build.apply(OpKind::Div, {g, count}));
  contribute(build, tile, wins.choose(share, share.number(0)).value);
}

void Sweep::reverse_matmul(Builder& build, const Op& op) {
  const DType dtype = product_dtype(op.operands[0]->dtype(), op.operands[1]->dtype());
  Value* g = adjoint(build, op.result());
  for (size_t i = 0; i < 2; ++i) {
    const Value* input = op.operands[i];
    if (!activity_.is_active(input)) continue;
    Term other = {&build, build.cast(primal(op.operands[1 - i]), dtype)};
    if (activity_.may_be_singular(op.operands[1 - i]))
      other = finite_part(other);  // a padded row, say
    Value* left = build.cast(g, dtype);
    Value* right = build.transpose(other.value);
    if (i == 1) std::swap(left, right);
    Value* sum = build.cast(adjoint(build, input), adjoint_dtype(dtype));
    adjoints_[input] = build.cast(build.matmul(left, right, sum), adjoint_dtype(input->dtype()));
  }
  contribute(build, op.operands[2], g);
}

}  // namespace tilec::passes::autodiff
