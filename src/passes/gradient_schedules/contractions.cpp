#include "passes/gradient_schedules/contractions.hpp"

#include <algorithm>
#include <set>

#include "analysis/memory.hpp"
#include "ir/control.hpp"
#include "ir/queries.hpp"
#include "passes/gradient_schedules/kept_products.hpp"
#include "passes/gradient_schedules/rewriting.hpp"
#include "passes/passes.hpp"

namespace tilec::passes::schedules {
namespace {

using ir::Builder;
using ir::Op;
using ir::OpKind;
using ir::Value;

bool has_factor(const Value* product, const Value* factor, int depth = 6) {
  const Op* op = product->op;
  if (product == factor || op == nullptr || depth == 0) return product == factor;
  const auto has = [&](size_t i) { return has_factor(op->operands[i], factor, depth - 1); };
  if (op->kind == OpKind::Mul) return has(0) || has(1);
  return (op->kind == OpKind::Div || op->kind == OpKind::Neg) && has(0);
}

/// The `g * x` of `where(g == 0, 0, g * x)`, which the sweep writes where x may be infinite.
Value* unguarded(Value* tile) {
  const Op* select = tile->made_by(OpKind::Select);
  const Op* test = select != nullptr ? select->operands[0]->made_by(OpKind::Eq) : nullptr;
  const bool guards = test != nullptr && ir::is_zero(test->operands[1]) &&
                      ir::is_zero(select->operands[1]) &&
                      has_factor(select->operands[2], test->operands[0]);
  return guards ? select->operands[2] : tile;
}

Value* guarded_product(Builder& build, Value* g, Value* x) {
  Value* zero = build.filled(g->type, 0);
  Value* is_zero = build.apply(OpKind::Eq, {g, zero});
  Value* factor = build.broadcast(build.cast(x, g->dtype()), g->shape());
  return build.apply(OpKind::Select, {is_zero, zero, build.apply(OpKind::Mul, {g, factor})});
}

/// A tile as `base` times factors and masks that are constant along an axis.
class Scaled {
 public:
  Scaled(Value* tile, int along) : base(tile), axis(along) {
    while (peel(unguarded(base)->op)) {
    }
  }

  bool is_constant_along(const Value* tile) const {
    const Op* spread = tile->made_by(OpKind::Broadcast);
    return tile->constant() || (spread != nullptr && (spread->operands[0]->rank() == 0 ||
                                                      spread->operands[0]->shape()[axis] == 1));
  }

  /// Does to a tile what is done to `base`. It may have any extent along the axis.
  Value* apply(Builder& build, Value* tile) const {
    ir::Type line = base->type;
    line.shape[axis] = 1;
    Value* all = build.filled(line, 1);
    for (const auto& [kind, factor] : factors_) {
      all = factor == nullptr ? build.apply(kind, {all})
                              : build.apply(kind, {all, resized(build, factor, line.shape)});
    }
    if (!factors_.empty()) tile = guarded_product(build, tile, all);
    for (const auto& [mask, kept_if] : masks_) {
      ir::Values operands(3, build.filled(tile->type, 0));
      operands[0] = resized(build, mask, tile->shape());
      operands[kept_if ? 1 : 2] = tile;
      tile = build.apply(OpKind::Select, operands);
    }
    return tile;
  }

  Value* base;
  int axis;

 private:
  static Value* resized(Builder& build, const Value* spread, const ir::Shape& shape) {
    const auto constant = spread->constant();
    return constant ? build.constant(*constant, shape)
                    : build.broadcast(spread->op->operands[0], shape);
  }

  bool peel(const Op* op) {
    if (op == nullptr) return false;
    const auto take = [&](size_t rest, Value* factor) {
      if (factor != nullptr && !is_constant_along(factor)) return false;
      factors_.emplace_back(op->kind, factor);
      base = op->operands[rest];
      return true;
    };
    for (size_t kept = 1; op->kind == OpKind::Select && kept < 3; ++kept) {
      if (!is_constant_along(op->operands[0]) || !ir::is_zero(op->operands[3 - kept])) continue;
      masks_.emplace_back(op->operands[0], kept == 1);
      base = op->operands[kept];
      return true;
    }
    if (op->kind == OpKind::Neg) return take(0, nullptr);
    if (op->kind == OpKind::Div) return take(0, op->operands[1]);
    return op->kind == OpKind::Mul && (take(0, op->operands[1]) || take(1, op->operands[0]));
  }

  std::vector<std::pair<OpKind, Value*>> factors_;  ///< null for a Neg
  std::vector<std::pair<Value*, bool>> masks_;      ///< each with the value that keeps an element
};

/// A Reduce that sums `g * total` along one of the last two axes, but for constant factors.
struct Site {
  Op* reduce;
  Scaled whole;
  Scaled g;
  Scaled total;
};

std::vector<Site> find_sites(const ir::Kernel& kernel) {
  std::vector<Site> sites;
  for (Op* reduce : ir::find_ops(*kernel.body, OpKind::Reduce)) {
    const int axis = reduce->attributes.axis;
    Value* tile = reduce->operands[0];
    if (ir::simple_combiner(*reduce) != OpKind::Add || !ir::is_float(tile->dtype()) ||
        tile->rank() < 2 || axis < tile->rank() - 2)
      continue;
    const Scaled whole(tile, axis);
    const Op* product = unguarded(whole.base)->made_by(OpKind::Mul);
    if (product == nullptr) continue;
    const Site site = {reduce, whole, {product->operands[0], axis}, {product->operands[1], axis}};
    const Op* source = site.total.base->op;
    if (source != nullptr && multiplies(*source) && site.g.base->op != nullptr)
      sites.push_back(site);
  }
  return sites;
}

/// Rewrites all that contracts with one `g`. If it fails, the kernel is left broken.
class Contraction {
 public:
  Contraction(ir::Kernel& kernel, const Scaled& g)
      : kernel_(kernel), g_(g.base), axis_(g.axis), side_(axis_ == g_->rank() - 1 ? 0 : 1) {
    line_ = g_->type;
    line_.shape[axis_] = 1;
  }

  bool apply(const std::vector<Site>& sites) {
    ir::ValueMap replaced;
    for (Op* product : ir::find_ops(*kernel_.body, OpKind::MatMul)) {
      if (Value* outside = scale_outside(*product)) replaced[product->result()] = outside;
    }
    for (const Site& site : sites) {
      if (site.g.base != g_ || site.g.axis != axis_) continue;
      Builder build = Builder::before(*site.reduce);
      Value* line = of(site.total.base);
      for (const Scaled* scaled : {&site.total, &site.g, &site.whole})
        line = scaled->apply(build, line);
      replaced[site.reduce->result()] = build.reshape(line, site.reduce->result()->shape());
    }
    ir::replace_uses(*kernel_.body, replaced);
    return is_in_scope_ && take_g_first();
  }

 private:
  /// The product of `g` and another factor, with `g` on its side.
  Value* times_g(Builder& build, Value* other) const {
    ir::Values factors = {other, other};
    // Not folded yet, so that `take_g_first` sees the use of `g` itself.
    factors[side_] = build.create(OpKind::Cast, {g_}, {g_->type.with(other->dtype())}).result();
    ir::Type type = g_->type;
    type.shape[axis_] = other->shape()[axis_];
    return build.matmul(factors[0], factors[1], build.filled(type, 0));
  }

  /// Makes `(g * r) b` into `r * (g b)`, so that it can be computed before `r` is known.
  Value* scale_outside(Op& product) const {
    Value* factor = product.operands[side_];
    if (factor->shape() != g_->shape() || product.result()->dtype() != g_->dtype() ||
        product.operands[0]->dtype() != product.operands[1]->dtype())
      return nullptr;
    const Op* cast = factor->made_by(OpKind::Cast);
    if (cast != nullptr) factor = cast->operands[0];
    const Scaled scaled(factor, axis_);
    if (scaled.base != g_ || factor == g_) return nullptr;
    Builder build = Builder::before(product);
    Value* result = scaled.apply(build, times_g(build, product.operands[1 - side_]));
    return ir::is_zero(product.operands[2])
               ? result
               : build.apply(OpKind::Add, {result, product.operands[2]});
  }

  /// The sums of `g * tile` along the axis, with an extent of 1 there.
  Value* of(Value* tile) {
    if (lines_.contains(tile)) return lines_.at(tile);
    Builder build = tile->op != nullptr
                        ? Builder::after(*tile->op)
                        : Builder::at_start(*tile->region, tile->region->parent->location);
    if (ir::is_zero(tile)) return build.filled(line_, 0);
    is_in_scope_ = is_in_scope_ && g_->home()->encloses(tile->home());
    Value* line = derive(build, tile);
    return lines_[tile] = line;
  }

  Value* sum_of_product(Builder& build, Value* g, Value* x) const {
    return build.reshape(
        build.combine(OpKind::Reduce, guarded_product(build, g, x), axis_, OpKind::Add),
        line_.shape);
  }

  Value* derive(Builder& build, Value* tile) {
    Op& op = tile->op != nullptr ? *tile->op : *tile->region->parent;
    if (op.kind == OpKind::For) return carry(op, tile);
    if (op.kind == OpKind::If) {
      const ir::Values arms = ir::incoming_values(tile);
      const ir::Values lines = {of(arms[0]), of(arms[1])};
      for (size_t arm = 0; arm < 2; ++arm) op.region(arm).yields.push_back(lines[arm]);
      return op.add_result(line_);
    }
    if (const Scaled scaled(tile, axis_); scaled.base != tile)
      return scaled.apply(build, of(scaled.base));
    Value* term = nullptr;
    if (op.kind == OpKind::Add) term = of(op.operands[0]);
    for (size_t i = 0; op.kind == OpKind::Fma && i < 2 && term == nullptr; ++i) {
      if (Scaled(tile, axis_).is_constant_along(op.operands[i]))
        term = of(build.apply(OpKind::Mul, {op.operands[0], op.operands[1]}));
    }
    if (op.kind == OpKind::MatMul) {
      Value* with_g = times_g(build, build.transpose(op.operands[1 - side_]));
      term = sum_of_product(build, with_g, op.operands[side_]);
    }
    if (term == nullptr) return sum_of_product(build, g_, tile);
    return build.apply(OpKind::Add, {term, of(op.operands.back())});
  }

  Value* carry(Op& op, const Value* tile) {
    const ir::Loop loop(op);
    const size_t old = tile->op != nullptr ? tile->index() : tile->index() - 1;
    const size_t slot = loop.add_carried(of(loop.initial(old)));
    lines_[loop.carried(old)] = loop.carried(slot);
    lines_[op.result(old)] = op.result(slot);
    for (Value* alias : loop.aliases(slot)) alias->name = "contracted";
    Value* next = of(loop.next(old));
    loop.next(slot) = next;
    return lines_.at(tile);
  }

  /// Moves behind `g` the loops that now need it, and all that needs those.
  bool take_g_first() const {
    const std::vector<bool> written = analysis::written_parameters(kernel_);
    ir::Region& region = *g_->home();
    const auto behind = std::next(g_->op->position);
    std::vector<Op*> moved;
    std::set<const Op*> late = {g_->op};
    const auto is_late = [&](const Value* input) { return late.contains(input->op); };
    for (auto next = region.ops.begin(); next != behind; ++next) {
      Op& op = **next;
      if (std::ranges::none_of(inputs_of(op), is_late)) continue;
      if (&op == g_->op || !is_repeatable(op, written)) return false;
      late.insert(moved.emplace_back(&op));
    }
    for (Op* op : moved) op->move_before(region, behind);
    return true;
  }

  ir::Kernel& kernel_;
  Value* g_;
  int axis_;
  size_t side_;  ///< the operand of a product that has the other axis
  ir::Type line_;
  ir::ValueMap lines_;
  bool is_in_scope_ = true;
};

}  // namespace

void contract_products(ir::Kernel& backward) {
  constexpr size_t kMostTrials = 8;
  for (size_t trial = 0, next = 0; trial < kMostTrials && next < find_sites(backward).size();
       ++trial) {
    ir::Kernel rewritten = backward.clone();
    const std::vector<Site> sites = find_sites(rewritten);
    if (Contraction(rewritten, sites[next++].g).apply(sites)) {
      simplify(rewritten);
      if (multiplications_once_kept(rewritten) >= multiplications_once_kept(backward)) continue;
      backward = std::move(rewritten);
      next = 0;
    }
  }
}

}  // namespace tilec::passes::schedules
