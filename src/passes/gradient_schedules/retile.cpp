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

/// The axis of a Reshape's operand that becomes this one whole.
std::optional<int> axis_before(const Op& reshape, int axis) {
  const ir::Shape& from = reshape.operands[0]->shape();
  const ir::Shape& to = reshape.result()->shape();
  const int64_t outer = ir::element_count({to.begin(), to.begin() + axis});
  for (int own = 0; own < std::ssize(from); ++own) {
    if (from[own] == to[axis] && ir::element_count({from.begin(), from.begin() + own}) == outer)
      return own;
  }
  return std::nullopt;
}

/// Gives one axis of a tile another extent.
struct Resizer {
  ir::Builder& build;
  int64_t extent;
  /// Whether a value that lacks the axis serves all of the new tile.
  std::function<bool(const Value*)> serves_all;
  /// Where the new load starts along its axis, or null.
  std::function<Value*(const Op& load, int axis)> offset;
  ResizedTiles& done;
  Value* first = nullptr;  ///< where the new tile starts in the old one, if it is a part of that

  Value* resized(Value* tile, int axis) {
    if (tile->op == nullptr || tile->shape()[axis] == 1) return nullptr;
    if (done.contains({tile, axis})) return done.at({tile, axis});
    const Op& op = *tile->op;
    ir::Values operands = op.operands;
    ir::Type type = tile->type;
    type.shape[axis] = extent;
    if (op.kind == OpKind::Iota && first != nullptr)
      return done[{tile, axis}] = (Count{&build, build.value(op.kind, {}, type)} + first).value;
    const bool can =
        resize_operands(op, axis, operands) && std::ranges::count(operands, nullptr) == 0;
    Value* made = can ? build.create(op.kind, operands, {type}, op.attributes).result() : nullptr;
    if (can) {
      made->name = tile->name;
      made->op->location = op.location;
    }
    return done[{tile, axis}] = made;
  }

  bool resize_operands(const Op& op, int axis, ir::Values& operands) {
    const auto resize = [&](size_t i, int along) {
      return (operands[i] = resized(operands[i], along)) != nullptr;
    };
    switch (op.kind) {
      case OpKind::Constant: return true;
      case OpKind::Load: {
        operands.erase(operands.begin() + 2 + axis);
        const bool stays = std::ranges::all_of(operands, serves_all);
        operands.insert(operands.begin() + 2 + axis, offset(op, axis));
        return stays;
      }
      case OpKind::Permute: return resize(0, op.attributes.axes[axis]);
      case OpKind::Reshape: {
        const auto before = axis_before(op, axis);
        return before && resize(0, *before);
      }
      case OpKind::Broadcast:
        return operands[0]->rank() == 0 || operands[0]->shape()[axis] == 1 ? serves_all(operands[0])
                                                                           : resize(0, axis);
      case OpKind::MatMul: {
        const int factor = axis - (op.result()->rank() - 2);
        return factor >= 0 && resize(factor, axis) && serves_all(operands[1 - factor]) &&
               resize(2, axis);
      }
      default:
        for (size_t i = 0; op.is(ir::Elementwise) && i < operands.size(); ++i) resize(i, axis);
        return op.is(ir::Elementwise);
    }
  }
};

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
  const auto offset = [&](const Op& load, int along) {
    Value* own = ir::Access(load).indices()[along];
    const analysis::Affine rest = integers.form(own).plus({{{{id}, 1}}}, -extent);
    const auto is_steady_term = [&](const auto& term) { return is_steady(term.first.value); };
    return std::ranges::all_of(rest.terms, is_steady_term) && !load.attributes.in_bounds ? own
                                                                                         : nullptr;
  };
  ResizedTiles done;
  return Resizer{build, extent, is_steady, offset, done}.resized(tile, axis);
}

Value* DepthParts::of(Value* product) {
  if (const auto constant = product->constant()) return constant->is(0) ? product : nullptr;
  const Op* op = product->made_by(OpKind::MatMul);
  if (op == nullptr || op->operands[0]->shape().back() % parts_ != 0) return nullptr;
  const int64_t depth = op->operands[0]->shape().back() / parts_;
  Value* first = (Count{&build_, part_} * depth).value;
  const auto offset = [&](const Op& load, int axis) {
    return (Count{&build_, ir::Access(load).indices()[axis]} + first).value;
  };
  Resizer resizer{build_, depth, [](const Value*) { return true; }, offset, done_, first};
  Value* a = resizer.resized(op->operands[0], product->rank() - 1);
  Value* b = resizer.resized(op->operands[1], product->rank() - 2);
  Value* rest = of(op->operands[2]);
  return a != nullptr && b != nullptr && rest != nullptr ? build_.matmul(a, b, rest) : nullptr;
}

}  // namespace tilec::passes::schedules
