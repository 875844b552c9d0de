#include <algorithm>

#include "codegen/cuda/analysis/runs.hpp"
#include "codegen/cuda/analysis/structure.hpp"
#include "codegen/cuda/passes/gpu_passes.hpp"
#include "ir/access.hpp"
#include "passes/boxes.hpp"
#include "passes/passes.hpp"

namespace tilec::codegen::cuda {

using ir::Builder;
using ir::DType;
using ir::Op;
using ir::OpKind;
using ir::Value;

namespace {

bool has_vector_atomics(DType dtype) {
  return dtype == DType::F32 || dtype == DType::F16 || dtype == DType::BF16;
}

Value* uncast(Value* tile) {
  return tile->made_by(OpKind::Cast) != nullptr ? tile->op->operands[0] : tile;
}

/// What a Store adds to the elements of a gradient that it has just loaded, or null.
Value* added_by(const ir::Kernel& kernel, const Op& store) {
  const ir::Access access(store);
  const Op* sum = uncast(access.values())->made_by(OpKind::Add);
  const Op* load = sum != nullptr ? uncast(sum->operands[0])->made_by(OpKind::Load) : nullptr;
  if (load == nullptr || load->parent != store.parent || load->operands[0] != access.array() ||
      ir::Access(*load).indices() != access.indices() || !is_parameter(access.array()) ||
      kernel.parameters[access.array()->index()].gradient_of.empty() ||
      std::any_of(load->position, store.position,
                  [](const auto& op) { return ir::has_effects(*op); }))
    return nullptr;
  return sum->operands[1];
}

}  // namespace

void index_ordered_boxes(ir::Kernel& kernel) {
  ir::walk(*kernel.body, [&](Op& op) {
    if (!ir::Access::matches(op) || !ir::Access(op).is_box() ||
        op.attributes.order == ir::MemoryOrder::Weak)
      return;
    const ir::Access access(op);
    const ir::Shape& shape = access.tile().shape;
    Builder build = Builder::before(op);
    ir::Values operands = {access.array(), build.broadcast(access.values(), shape),
                           build.broadcast(build.boolean(true), shape)};
    for (int axis = 0; axis < std::ssize(shape); ++axis)
      operands.push_back(build.apply(
          OpKind::Add, {access.indices()[axis], build.coordinate(shape, axis, DType::I64)}));
    op.operands = operands;
    op.kind = op.kind == OpKind::Load ? OpKind::Gather : OpKind::Scatter;
  });
}

void accumulate_boxes(ir::Kernel& kernel) {
  const Users users = find_users(*kernel.body);
  for (Op* op : ir::find_ops(*kernel.body, OpKind::Atomic)) {
    const Value* old = op->result();
    const ir::Attributes& form = op->attributes;
    if (!has_vector_atomics(old->dtype()) || users.contains(old) ||
        ir::element_count(old->shape()) == 1 || form.atomic != ir::AtomicKind::Add ||
        form.order > ir::MemoryOrder::Relaxed || form.scope == ir::MemoryScope::System ||
        !is_parameter(op->operands[0]))
      continue;
    if (Op* store = passes::store_as_box(kernel, *op)) {
      store->attributes.accumulates = true;
      op->erase();
    }
  }
  if (kernel.gpu->tier != ir::Tier::Hopper) return;
  for (Op* store : ir::find_ops(*kernel.body, OpKind::Store)) {
    const DType dtype = store->operands[0]->dtype();
    if (Value* addend = has_vector_atomics(dtype) && !store->attributes.accumulates
                            ? added_by(kernel, *store)
                            : nullptr) {
      store->operands[1] = Builder::before(*store).cast(addend, dtype);
      store->attributes.accumulates = true;
    }
  }
  passes::remove_dead_code(kernel);
}

void orient_gathers(ir::Kernel& kernel) {
  ir::ValueMap replaced;
  for (Op* op : ir::find_ops(*kernel.body, OpKind::Gather)) {
    const Value* tile = op->result();
    if (tile->rank() != 2 || tile->shape()[1] == 1 || !has_runs_along(*op, 0)) continue;
    Builder build = Builder::before(*op);
    ir::Values operands = op->operands;
    for (size_t i = 1; i < operands.size(); ++i) operands[i] = build.transpose(operands[i]);
    Value* turned = build.create(op->kind, operands, {operands[1]->type}, op->attributes).result();
    replaced[tile] = build.transpose(turned);
    turned->name = tile->name;
  }
  ir::replace_uses(*kernel.body, replaced);
  passes::remove_dead_code(kernel);
}

void widen_sub_arrays(ir::Kernel& kernel) {
  ir::ValueMap replaced;
  ir::walk(*kernel.body, [&](Op& op) {
    if (!ir::Access::matches(op) || !ir::Access(op).is_box()) return;
    const ir::Access access(op);
    Value* array = access.array();
    ir::Values offsets = access.indices();
    ir::Shape shape = access.tile().shape;
    while (const Op* view = array->made_by(OpKind::SubArray)) {
      offsets.insert(offsets.begin() + view->attributes.axis, view->operands[1]);
      shape.insert(shape.begin() + view->attributes.axis, 1);
      array = view->operands[0];
    }
    if (array == access.array() || array->op != nullptr || shape.back() == 1) return;
    Builder build = Builder::before(op);
    if (op.kind == OpKind::Load) {
      Value* box = build.load(array, offsets, shape, access.padding(), op.attributes);
      replaced[op.result()] = build.reshape(box, access.tile().shape);
      replaced[op.result()]->name = op.result()->name;
    } else {
      offsets.insert(offsets.begin(), {array, build.reshape(access.values(), shape)});
      op.operands = offsets;
    }
  });
  ir::replace_uses(*kernel.body, replaced);
  passes::remove_dead_code(kernel);
}

}  // namespace tilec::codegen::cuda
