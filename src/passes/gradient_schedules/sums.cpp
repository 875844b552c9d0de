#include "passes/gradient_schedules/sums.hpp"

#include <algorithm>
#include <set>

#include "analysis/memory.hpp"
#include "ir/access.hpp"
#include "ir/queries.hpp"
#include "passes/autodiff/autodiff.hpp"
#include "passes/autodiff/buffers.hpp"
#include "passes/boxes.hpp"

namespace tilec::passes::schedules {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

/// The parameter of which an array is a slice or a sub-array, or null.
Value* viewed_parameter(Value* array) {
  while (array->made_by(OpKind::Slice) != nullptr || array->made_by(OpKind::SubArray) != nullptr)
    array = array->op->operands[0];
  return array->op == nullptr && array->region->parent == nullptr ? array : nullptr;
}

bool is_in_loop_test(const Op& op) {
  const Op* outer = op.parent->parent;
  return outer != nullptr && ((outer->kind == OpKind::While && op.parent == &outer->region()) ||
                              is_in_loop_test(*outer));
}

Value* unrounded(ir::Builder& build, Value* addend) {
  const Op* cast = addend->made_by(OpKind::Cast);
  const ir::DType dtype = autodiff::adjoint_dtype(addend->dtype());
  return cast != nullptr && cast->operands[0]->dtype() == dtype ? cast->operands[0]
                                                                : build.cast(addend, dtype);
}

void find_box(const ir::Kernel& kernel, Sum& sum) {
  ir::Builder build = ir::Builder::before(*sum.atomic);
  const ir::Access access(*sum.atomic);
  Value* shown =
      build.apply(OpKind::Select, {access.mask(), sum.addend, build.filled(sum.addend->type, 0)});
  Op& scatter = build.scatter(access.array(), access.indices(), shown);
  Op* store = store_as_box(kernel, scatter);
  scatter.erase();
  if (store == nullptr) return;
  ir::Values offsets = ir::Access(*store).indices();
  Value* box = ir::Access(*store).values();
  store->erase();
  ir::Shape shape = box->shape();
  const Value* array = access.array();
  for (; array->made_by(OpKind::SubArray) != nullptr; array = array->op->operands[0]) {
    offsets.insert(offsets.begin() + array->op->attributes.axis, array->op->operands[1]);
    shape.insert(shape.begin() + array->op->attributes.axis, 1);
  }
  if (array != sum.gradient) return;
  sum.offsets = offsets;
  sum.box = build.reshape(box, shape);
}

}  // namespace

std::vector<Sum> find_sums(ir::Kernel& backward, const analysis::Divergence& divergence) {
  std::set<const Value*> used;
  ir::for_each_use(*backward.body, [&](Value*& use) { used.insert(use); });
  std::vector<Op*> additions;
  std::set<const Value*> read_or_taken;
  ir::walk(*backward.body, [&](Op& op) {
    const ir::Region* arm = autodiff::launch_fact_arm(op);
    if (arm != nullptr && arm == &arm->parent->region()) return;  // the other arm does the same
    if (op.kind == OpKind::Atomic && op.attributes.atomic == ir::AtomicKind::Add &&
        !used.contains(op.result())) {
      if (arm == nullptr) additions.push_back(&op);
      return;
    }
    for (const analysis::Effect effect : analysis::effects_of(op))
      read_or_taken.insert(effect.root);
  });
  std::vector<Sum> sums;
  for (Op* op : additions) {
    Value* gradient = viewed_parameter(op->operands[0]);
    if (gradient == nullptr || backward.parameters[gradient->index()].gradient_of.empty() ||
        !ir::is_float(gradient->dtype()) || gradient->rank() == 0 ||
        read_or_taken.contains(gradient) || divergence.is_by_lane(*op) ||
        divergence.is_divergent(*op) || is_in_loop_test(*op) ||
        std::ranges::any_of(op->operands, [&](const Value* x) { return divergence.varies(x); }))
      continue;
    ir::Builder build = ir::Builder::before(*op);
    sums.push_back({op, gradient, unrounded(build, ir::Access(*op).values())});
    find_box(backward, sums.back());
  }
  return sums;
}

bool is_null_guard(const ir::Region& arm, const Value* gradient) {
  const Op& op = *arm.parent;
  return ir::guarded_array(op) == gradient && &arm == &op.region();
}

std::vector<Op*> accesses_of(const ir::Kernel& kernel, const Value* parameter) {
  std::vector<Op*> found;
  ir::walk(*kernel.body, [&](Op& op) {
    if (std::ranges::count(analysis::effects_of(op), parameter, &analysis::Effect::root) != 0)
      found.push_back(&op);
  });
  return found;
}

}  // namespace tilec::passes::schedules
