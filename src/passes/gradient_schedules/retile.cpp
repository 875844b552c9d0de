#include "passes/gradient_schedules/retile.hpp"

#include <algorithm>

#include "analysis/integers.hpp"
#include "ir/access.hpp"
#include "passes/gradient_schedules/rewriting.hpp"

namespace tilec::passes::schedules {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

bool depends_on(const Value* value, const Value* id, std::map<const Value*, bool>& known) {
  if (value == id || value->op == nullptr) return value == id;
  if (known.contains(value)) return known.at(value);
  return known[value] = std::ranges::any_of(inputs_of(*value->op), [&](const Value* input) {
           return depends_on(input, id, known);
         });
}

}  // namespace

Value* widen(const ir::Kernel& kernel, ir::Builder& build, Value* tile, int axis, int64_t factor,
             const Value* id) {
  const analysis::Integers integers(kernel);
  std::map<const Value*, bool> known;
  const int64_t extent = tile->shape()[axis] * factor;
  const auto is_steady = [&](const Value* value) { return !depends_on(value, id, known); };
  const auto moves_by_extent = [&](const Op& load, int along) {
    if (load.kind != OpKind::Load || load.attributes.in_bounds) return false;
    const Value* start = ir::Access(load).indices()[along];
    const analysis::Affine rest = integers.form(start).plus({{{{id}, 1}}}, -extent);
    return std::ranges::all_of(rest.terms,
                               [&](const auto& term) { return is_steady(term.first.value); });
  };
  Resizer resizer(
      extent, {.may_reload = moves_by_extent, .serves_all = is_steady, .repeats_products = true});
  const bool can = tile->shape()[axis] > 1 && resizer.can_make(tile, axis);
  return can ? resizer.make(tile, axis, nullptr, &build) : nullptr;
}

Value* DepthParts::of(Value* product) {
  if (const auto constant = product->constant()) return constant->is(0) ? product : nullptr;
  const Op* op = product->made_by(OpKind::MatMul);
  if (op == nullptr || op->operands[0]->shape().back() % parts_ != 0) return nullptr;
  const int64_t depth = op->operands[0]->shape().back() / parts_;
  const auto is_load = [](const Op& read, int /*axis*/) { return read.kind == OpKind::Load; };
  Resizer& resizer =
      resizers_
          .try_emplace(depth, depth,
                       Resizer::Rules{.may_reload = is_load, .repeats_products = true})
          .first->second;
  const int last = product->rank() - 1;
  if (!resizer.can_make(op->operands[0], last) || !resizer.can_make(op->operands[1], last - 1))
    return nullptr;
  Value* first = (Count{&build_, part_} * depth).value;
  Value* a = resizer.make(op->operands[0], last, first, &build_);
  Value* b = resizer.make(op->operands[1], last - 1, first, &build_);
  Value* rest = of(op->operands[2]);
  return rest != nullptr ? build_.matmul(a, b, rest) : nullptr;
}

}  // namespace tilec::passes::schedules
