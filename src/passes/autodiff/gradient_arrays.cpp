#include <algorithm>

#include "analysis/memory.hpp"
#include "ir/control.hpp"
#include "passes/autodiff/sweep.hpp"

namespace tilec::passes::autodiff {
namespace {

using ir::Builder;
using ir::Op;
using ir::OpKind;
using ir::Value;

/// Whether a custom gradient has this array from GradientOf.
bool is_gradient(const Value* array) {
  return array->op != nullptr && array->op->is(ir::Pure) && !array->op->operands.empty() &&
         (array->op->kind == OpKind::GradientOf || is_gradient(array->op->operands[0]));
}

class Mirror {
 public:
  /// With no `activity`, it leaves buffers alone.
  Mirror(const Activity* activity, ir::ValueMap parameters)
      : gradients{std::move(parameters), {}}, activity_(activity) {}

  void mirror(ir::Region& region) {
    std::vector<Op*> ops;
    for (const auto& op : region.ops) ops.push_back(op.get());
    for (Op* op : ops) {
      if (op->is(ir::Control)) {
        mirror_control(*op);
      } else if (op->kind == OpKind::GradientOf) {
        Builder build = Builder::before(*op);
        replaced[op->result()] = gradient_or_null(build, op->operands[0]);
      } else if (ir::Access::matches(*op) && is_gradient(op->operands[0])) {
        op->attributes.in_bounds = false;  // it may be null, and so empty
      } else if (!op->results.empty() && has_gradient(op->result())) {
        mirror_array(*op);
      }
    }
  }

  GradientArrays gradients;
  ir::ValueMap replaced;

 private:
  bool has_gradient(Value* array) const {
    if (array->type.is_tile() || !(ir::is_float(array->dtype()) || array->dtype() == ir::DType::U8))
      return false;
    return std::ranges::any_of(analysis::memory_roots(array), [&](const Value* root) {
      return root->op != nullptr ? activity_ != nullptr && activity_->is_active(root)
                                 : gradients.of.contains(root);
    });
  }

  Value* gradient_or_null(Builder& build, const Value* array) const {
    return gradients.of.contains(array) ? gradients.of.at(array) : build.placeholder(array->type);
  }

  void mirror_array(Op& op) {
    Builder build = Builder::after(op);
    ir::Values operands = op.operands;
    if (!operands.empty()) operands[0] = gradient_or_null(build, operands[0]);
    Value* twin = build.create(op.kind, operands, {op.result()->type}, op.attributes).result();
    if (activity_ != nullptr && !op.result()->name.empty())
      twin->name = "grad_" + op.result()->name;
    gradients.of[op.result()] = twin;
    if (op.kind != OpKind::Alloc) return;
    gradients.buffers.insert(twin);
    copy_buffer(build, op, twin, nullptr);
  }

  void mirror_control(Op& op) {
    std::vector<size_t> arrays;
    for (size_t i = 0; i < op.results.size(); ++i) {
      if (has_gradient(op.result(i))) arrays.push_back(i);
      if (op.result(i)->type.is_tile()) continue;
      for (const Value* root : analysis::memory_roots(op.result(i))) {
        if (!root->home()->encloses(op.parent))
          refuse(op, "a tile that can change is made in here, and used after it");
      }
    }
    if (op.kind == OpKind::Custom && !arrays.empty())
      refuse(op, "a function with its own gradient or replay returns an array");
    const size_t first = op.results.size();
    for (const size_t i : arrays) {
      if (op.kind == OpKind::If) {
        gradients.of[op.result(i)] = op.add_result(op.result(i)->type);
        continue;
      }
      const ir::Loop loop(op);
      Builder build = Builder::before(op);
      const ir::Values twins =
          loop.aliases(loop.add_carried(gradient_or_null(build, loop.initial(i))));
      for (size_t k = 0; k < twins.size(); ++k) gradients.of[loop.aliases(i)[k]] = twins[k];
    }
    for (const auto& region : op.regions) {
      mirror(*region);
      if (op.kind == OpKind::While && region == op.regions[0]) continue;
      Builder build(*region, op.location);
      region->yields.resize(arrays.empty() ? region->yields.size() : first);
      for (const size_t i : arrays)
        region->yields.push_back(gradient_or_null(build, region->yields[i]));
    }
  }

  const Activity* activity_;
};

}  // namespace

GradientArrays add_gradient_arrays(ir::Kernel& kernel, const Activity& activity,
                                   ir::ValueMap parameters) {
  Mirror mirror(&activity, std::move(parameters));
  mirror.mirror(*kernel.body);
  ir::replace_uses(*kernel.body, mirror.replaced);
  return std::move(mirror.gradients);
}

ir::ValueMap mirror_views(ir::Kernel& kernel, ir::ValueMap parameters) {
  Mirror mirror(nullptr, std::move(parameters));
  mirror.mirror(*kernel.body);
  return std::move(mirror.gradients.of);
}

}  // namespace tilec::passes::autodiff
