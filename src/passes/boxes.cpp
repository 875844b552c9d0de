#include "passes/boxes.hpp"

#include <algorithm>

#include "analysis/integers.hpp"
#include "analysis/memory.hpp"
#include "ir/access.hpp"

namespace tilec::passes {
namespace {

using ir::DType;
using ir::Op;
using ir::OpKind;
using ir::Value;

constexpr int kNowhere = -1;
constexpr int kIrregular = -2;

/// The one axis along which a tile counts up by 1.
int counting_axis(const analysis::Progression& form) {
  const auto moves = [](int64_t step) { return step != 0; };
  const auto first = std::ranges::find_if(form.steps, moves);
  if (first == form.steps.end()) return kNowhere;
  const bool alone = *first == 1 && std::ranges::count_if(form.steps, moves) == 1;
  return alone ? static_cast<int>(first - form.steps.begin()) : kIrregular;
}

class Raiser {
 public:
  Raiser(const ir::Kernel& kernel, const analysis::Integers& integers, Op& op)
      : kernel_(kernel),
        integers_(integers),
        op_(op),
        access_(op),
        build_(ir::Builder::before(op)) {}

  /// Whether the indices describe a box.
  bool find_box() {
    const ir::Shape& shape = access_.tile().shape;
    for (Value* index : access_.indices()) {
      const auto form = integers_.progression(index);
      const int axis = form ? counting_axis(*form) : kIrregular;
      if (!form || axis == kIrregular || (axis >= 0 && std::ranges::count(axes_, axis) > 0))
        return false;
      if (!form->exact && !wrapping_leaves_array()) return false;
      axes_.push_back(axis);
      box_.push_back(axis < 0 ? 1 : shape[axis]);
    }
    if (ir::element_count(box_) != ir::element_count(shape)) return false;
    for (Value* index : access_.indices()) offsets_.push_back(wide_first(index));
    return true;
  }

  /// Gives what replaces a Gather.
  Value* load() {
    const bool masked = access_.mask()->constant() != ir::Scalar::of_bool(true);
    const Op* spread = access_.padding()->made_by(OpKind::Broadcast);
    Value* padding = spread != nullptr ? spread->operands[0] : nullptr;
    if (const auto constant = access_.padding()->constant()) padding = build_.constant(*constant);
    // Elements that the mask hides are read too, which needs an array that knows its end.
    if (padding == nullptr || padding->rank() > 0 || (masked && is_raw(access_.array())))
      return nullptr;
    Value* box = build_.load(access_.array(), offsets_, box_, padding,
                             {.in_bounds = op_.attributes.in_bounds && !masked});
    const std::vector<int> order = axes_by_tile();
    Value* tile = build_.reshape(build_.permute(box, order), access_.tile().shape);
    return build_.apply(OpKind::Select, {access_.mask(), tile, access_.padding()});
  }

  Op* store() {
    Value* array = access_.array();
    if (!absorb(access_.mask(), array)) return nullptr;
    const bool masked = array != access_.array();
    if (masked && is_raw(access_.array())) return nullptr;
    const std::vector<int> order = axes_by_tile();
    ir::Shape sorted;
    std::vector<int> back(order.size());
    for (size_t i = 0; i < order.size(); ++i) {
      sorted.push_back(box_[order[i]]);
      back[order[i]] = static_cast<int>(i);
    }
    return &build_.store(array, offsets_,
                         build_.permute(build_.reshape(access_.values(), sorted), back),
                         {.in_bounds = op_.attributes.in_bounds && !masked});
  }

 private:
  Value* wide_first(Value* tile) { return build_.cast(first_element(build_, tile), DType::I64); }

  /// An index that has wrapped is negative, and one that has not is past an int32 extent.
  bool wrapping_leaves_array() const {
    Value* array = access_.array();
    return !is_raw(array) &&
           std::ranges::none_of(analysis::memory_roots(array), [&](const Value* root) {
             return root->op == nullptr && kernel_.parameters[root->index()].wide_indices;
           });
  }

  /// The array's axes in the order in which the tile has them.
  std::vector<int> axes_by_tile() const {
    std::vector<int> order(axes_.size());
    for (size_t i = 0; i < order.size(); ++i) order[i] = static_cast<int>(i);
    std::ranges::stable_sort(order, {}, [&](int axis) { return axes_[axis]; });
    return order;
  }

  /// Cuts `array` down to where the mask holds, if it is a conjunction of upper bounds.
  bool absorb(Value* mask, Value*& array) {
    if (mask->constant() == ir::Scalar::of_bool(true)) return true;
    const Op* test = mask->op;
    if (test == nullptr) return false;
    if (test->kind == OpKind::And)
      return absorb(test->operands[0], array) && absorb(test->operands[1], array);
    if (test->kind == OpKind::Broadcast && test->operands[0]->rank() > 0)
      return absorb(test->operands[0], array);
    if (test->kind != OpKind::Lt || test->operands[0]->dtype() != DType::I32) return false;
    const auto place = integers_.progression(test->operands[0]);
    const auto bound = integers_.progression(test->operands[1]);
    if (!place || !bound || counting_axis(*bound) != kNowhere || counting_axis(*place) < 0 ||
        !place->exact)
      return false;
    const auto axis =
        static_cast<int>(std::ranges::find(axes_, counting_axis(*place)) - axes_.begin());
    Value* room =
        build_.apply(OpKind::Sub, {wide_first(test->operands[1]), wide_first(test->operands[0])});
    Value* end = build_.apply(OpKind::Min, {build_.apply(OpKind::Add, {offsets_[axis], room}),
                                            build_.extent(array, axis)});
    Value* zero = build_.integer(0, DType::I64);
    array = build_.slice(array, axis, zero, build_.apply(OpKind::Max, {end, zero}));
    return true;
  }

  const ir::Kernel& kernel_;
  const analysis::Integers& integers_;
  Op& op_;
  ir::Access access_;
  ir::Builder build_;
  std::vector<int> axes_;  ///< for each axis of the array, that of the tile along which it counts
  ir::Values offsets_;
  ir::Shape box_;
};

Value* build_first(ir::Builder& build, Value* tile, ir::ValueMap& made) {
  if (tile->rank() == 0) return tile;
  if (made.contains(tile)) return made.at(tile);
  const Op& op = *tile->op;
  if (op.kind == OpKind::Constant) return build.constant(op.attributes.value);
  if (op.kind == OpKind::Iota) return build.integer(0, tile->dtype());
  ir::Values firsts = op.operands;
  for (Value*& operand : firsts) operand = build_first(build, operand, made);
  if (!op.is(ir::Elementwise)) return firsts[0];
  return made[tile] = build.value(op.kind, firsts, ir::Type::scalar(tile->dtype()), op.attributes);
}

}  // namespace

bool is_raw(const Value* array) {
  const Op* view = array->op;
  return view != nullptr && (view->kind == OpKind::RawMemory || view->is(ir::Control) ||
                             (!view->operands.empty() && is_raw(view->operands[0])));
}

Value* first_element(ir::Builder& build, Value* tile) {
  ir::ValueMap made;
  return build_first(build, tile, made);
}

Op* store_as_box(const ir::Kernel& kernel, Op& op) {
  const analysis::Integers integers(kernel);
  Raiser raiser(kernel, integers, op);
  return raiser.find_box() ? raiser.store() : nullptr;
}

void simplify_quotients(ir::Kernel& kernel) {
  ir::ValueMap replaced;
  ir::walk(*kernel.body, [&](Op& op) {
    if ((op.kind != OpKind::FloorDiv && op.kind != OpKind::Mod) || op.result()->rank() == 0) return;
    Value* flat = op.operands[0] = ir::mapped(replaced, op.operands[0]);
    const auto divisor = op.operands[1]->constant();
    const auto form = divisor ? analysis::Integers(kernel).progression(flat) : std::nullopt;
    if (!form || divisor->as_int() <= 0 || form->least < 0 ||
        form->most >=
            std::min(analysis::known_multiple(flat), analysis::known_multiple(op.operands[1])))
      return;
    ir::Builder build = ir::Builder::before(op);
    Value* first = first_element(build, flat);
    Value* result = build.apply(op.kind, {first, build.constant(*divisor)});
    for (int axis = 0; op.kind == OpKind::Mod && axis < flat->rank(); ++axis) {
      Value* place = build.coordinate(flat->shape(), axis, flat->dtype());
      Value* step = build.integer(form->steps[axis], flat->dtype());
      result = build.apply(OpKind::Add, {result, build.apply(OpKind::Mul, {place, step})});
    }
    replaced[op.result()] = build.broadcast(result, flat->shape());
    replaced[op.result()]->name = op.result()->name;
  });
  ir::replace_uses(*kernel.body, replaced);
}

void raise_boxes(ir::Kernel& kernel) {
  const analysis::Integers integers(kernel);
  ir::ValueMap replaced;
  std::vector<Op*> raised;
  ir::walk(*kernel.body, [&](Op& op) {
    if (op.kind != OpKind::Gather && op.kind != OpKind::Scatter) return;
    if (ir::element_count(ir::Access(op).tile().shape) == 1 ||
        op.attributes.order != ir::MemoryOrder::Weak)
      return;
    Raiser raiser(kernel, integers, op);
    if (op.kind == OpKind::Scatter) {
      if (raiser.find_box() && raiser.store() != nullptr) raised.push_back(&op);
    } else if (Value* tile = raiser.find_box() ? raiser.load() : nullptr) {
      tile->name = op.result()->name;
      replaced[op.result()] = tile;
    }
  });
  ir::replace_uses(*kernel.body, replaced);
  for (Op* op : raised) op->erase();
}

}  // namespace tilec::passes
