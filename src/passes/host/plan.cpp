#include <algorithm>
#include <unordered_set>

#include "ir/builder.hpp"
#include "ir/control.hpp"
#include "passes/host/passes.hpp"
#include "passes/passes.hpp"

namespace tilec::passes::host {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

/// What cannot be told until launches have run, or until the temporaries have their addresses.
class Late {
 public:
  explicit Late(const ir::Region& body) {
    for (size_t count = SIZE_MAX; count != values_.size();) {
      count = values_.size();
      ir::walk(body, [&](const Op& op) { visit(op); });
    }
  }

  /// Whether it has a late operand, or late control decides if it runs.
  bool holds(const Op& op) const { return has_late(op.operands) || is_controlled(op); }
  bool has_late(const ir::Values& values) const {
    return std::ranges::any_of(values, [&](const Value* value) { return values_.contains(value); });
  }
  bool is_late_allocate(const Op& op) const {
    return has_late({op.operands.begin(), op.operands.begin() + op.attributes.axis}) ||
           is_controlled(op);
  }
  /// Whether the condition or the bounds of a control operation are late.
  bool decides(const Op& op) const {
    if (op.kind == OpKind::While) return has_late(op.region().yields);
    const size_t count = op.kind == OpKind::For ? 3 : (op.kind == OpKind::If ? 1 : 0);
    return has_late({op.operands.begin(), op.operands.begin() + static_cast<ptrdiff_t>(count)});
  }

 private:
  bool is_controlled(const Op& op) const {
    const Op* outer = op.parent->parent;
    return outer != nullptr && (decides(*outer) || is_controlled(*outer));
  }

  void visit(const Op& op) {
    if (op.is(ir::Control)) {
      ir::Values merged = op.result_values();
      for (const auto& region : op.regions)
        std::ranges::copy(region->argument_values(), std::back_inserter(merged));
      for (const Value* value : merged) {
        if (decides(op) || has_late(ir::incoming_values(value))) values_.insert(value);
      }
      return;
    }
    const auto is_temporary = [](Value* array) {
      return std::ranges::any_of(memories_of(array),
                                 [](const Value* memory) { return memory->op != nullptr; });
    };
    const bool is_address = (op.kind == OpKind::Address || op.kind == OpKind::Overlaps) &&
                            std::ranges::any_of(op.operands, is_temporary);
    const bool is_late = op.kind == OpKind::Allocate ? is_late_allocate(op) : has_late(op.operands);
    if (!op.results.empty() && (op.kind == OpKind::ReadBack || is_address || is_late))
      values_.insert(op.result());
  }

  std::unordered_set<const Value*> values_;
};

std::vector<Op*> all_ops(const ir::Region& region) {
  std::vector<Op*> ops;
  ir::walk(region, [&](Op& op) { ops.push_back(&op); });
  return ops;
}

/// Leaves the checks and the sizes that are not late. The results of a path that a late condition
/// chooses are taken to have the shapes of the first; the body checks that.
void keep_plan(ir::Region& plan) {
  const Late late(plan);
  std::vector<Op*> dropped;
  std::vector<Op*> late_branches;
  std::vector<Op*> reserved;
  for (Op* op : all_ops(plan)) {
    if (op->kind == OpKind::Result && late.has_late(op->operands)) {
      throw CompileError(
          ErrorKind::Unsupported, op->location,
          cat("the shape of the result `", op->operands[0]->name,
              "` depends on a value that is read back, so its caller could not make it"));
    }
    if (op->kind == OpKind::If && late.decides(*op)) late_branches.push_back(op);
    if (op->kind == OpKind::Allocate && !late.is_late_allocate(*op)) reserved.push_back(op);
    const bool stays =
        op->kind == OpKind::Result ||
        ((op->kind == OpKind::Require || op->kind == OpKind::Save) && !late.holds(*op));
    if (op->is(ir::Writes) && !stays) dropped.push_back(op);
  }
  for (Op* op : dropped) op->erase();
  for (Op* branch : late_branches) {
    const bool has_results = !ir::find_ops(branch->region(0), OpKind::Result).empty();
    branch->operands[0] = ir::Builder::before(*branch).boolean(has_results);
  }
  for (Op* allocate : reserved) {
    allocate->kind = OpKind::Reserve;
    allocate->operands.resize(allocate->attributes.axis);
  }
  for (Op* save : ir::find_ops(plan, OpKind::Save)) {
    save->kind = OpKind::ReserveSave;
    save->attributes = {};
  }
  for (Op* deferred : ir::find_ops(plan, OpKind::Defer)) {
    while (!deferred->region().ops.empty())
      deferred->region().ops.front()->move_before(*deferred->parent, deferred->position);
  }
}

void drop_planned(ir::Region& body) {
  const Late late(body);
  std::vector<Op*> done;
  std::vector<Op*> sized;
  for (Op* op : all_ops(body)) {
    if ((op->kind == OpKind::Require || op->kind == OpKind::Result) && !late.holds(*op))
      done.push_back(op);
    if (op->kind == OpKind::Allocate && op->attributes.count > 0 && !late.is_late_allocate(*op))
      sized.push_back(op);
  }
  for (Op* op : done) op->erase();
  for (Op* allocate : sized) {
    allocate->operands.erase(allocate->operands.begin(),
                             allocate->operands.begin() + allocate->attributes.axis);
    allocate->attributes.axis = 0;
    allocate->attributes.in_bounds = true;
  }
}

}  // namespace

void split_plan(ir::Kernel& function) {
  ir::ValueMap map;
  function.requirements = std::make_unique<ir::Region>();
  ir::copy_region(*function.body, *function.requirements, map);
  keep_plan(*function.requirements);
  drop_planned(*function.body);
  simplify(function);
}

ir::Kernel on_device(const ir::Kernel& function, bool is_cpu) {
  ir::Kernel copy = function.clone();
  for (ir::Region* root : {copy.body.get(), copy.requirements.get()}) {
    ir::ValueMap known;
    for (Op* op : ir::find_ops(*root, OpKind::IsCpu))
      known[op->result()] = ir::Builder::before(*op).integer(is_cpu ? 1 : 0, ir::DType::I64);
    for (Op* op : is_cpu ? ir::find_ops(*root, OpKind::Capability) : std::vector<Op*>())
      known[op->result()] =
          ir::Builder::before(*op).integer(op->attributes.axes.back(), ir::DType::I64);
    ir::replace_uses(*root, known);
  }
  simplify(copy);
  return copy;
}

}  // namespace tilec::passes::host
