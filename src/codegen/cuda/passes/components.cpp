#include <algorithm>

#include "codegen/cuda/passes/gpu_passes.hpp"
#include "ir/access.hpp"
#include "passes/passes.hpp"

// The layouts keep a short last axis in a thread's registers, so that nvcc is left with no work to
// take a component from a tile, or to put one in.

namespace tilec::codegen::cuda {
namespace {

using ir::Builder;
using ir::Op;
using ir::OpKind;
using ir::Value;

/// The array of which a Load or a Store moves this component, or null.
Value* whole_array(const Op& op, int64_t component) {
  if (op.kind != OpKind::Load && op.kind != OpKind::Store) return nullptr;
  const Op* view = op.operands[0]->made_by(OpKind::SubArray);
  const bool fits = view != nullptr && view->attributes.axis == view->result()->rank() &&
                    view->operands[1]->constant() == ir::Scalar::of_int(ir::DType::I64, component);
  return fits && view->result()->dtype() != ir::DType::Bool ? view->operands[0] : nullptr;
}

/// The accesses to the same box of components 0, 1 and so on, with only pure operations between.
std::vector<Op*> components_from(Op& first) {
  constexpr size_t kMostComponents = 16;
  const Value* whole = whole_array(first, 0);
  std::vector<Op*> found;
  for (auto next = first.position;
       whole != nullptr && next != first.parent->ops.end() && found.size() < kMostComponents;
       ++next) {
    Op& op = **next;
    if (op.is(ir::Pure)) continue;
    const ir::Access model(first);
    if (op.kind != first.kind || whole_array(op, std::ssize(found)) != whole ||
        op.attributes != first.attributes || ir::Access(op).indices() != model.indices() ||
        ir::Access(op).tile() != model.tile() ||
        (op.kind == OpKind::Load && ir::Access(op).padding() != model.padding()))
      break;
    found.push_back(&op);
  }
  return found;
}

Value* is_component(Builder& build, const ir::Shape& shape, int64_t component) {
  Value* own = build.coordinate(shape, static_cast<int>(shape.size()) - 1);
  return build.apply(OpKind::Eq, {own, build.integer(component)});
}

Value* take_component(Builder& build, Value* tile, int64_t component) {
  Value* bits = build.bitcast(tile, ir::integer_dtype(8 * ir::byte_size(tile->dtype()), false));
  Value* is_wanted = is_component(build, tile->shape(), component);
  Value* alone = build.apply(OpKind::Select, {is_wanted, bits, build.filled(bits->type, 0)});
  return build.bitcast(build.combine(OpKind::Reduce, alone, tile->rank() - 1, OpKind::Add),
                       tile->dtype());
}

void merge(const std::vector<Op*>& parts, ir::ValueMap& replaced) {
  const Op& first = *parts.front();
  const bool loads = first.kind == OpKind::Load;
  Builder build = Builder::before(loads ? *parts.front() : *parts.back());
  Value* array = whole_array(first, 0);
  ir::Values offsets = ir::Access(first).indices();
  offsets.push_back(build.integer(0, ir::DType::I64));
  ir::Shape single = ir::Access(first).tile().shape;
  single.push_back(1);
  ir::Shape shape = single;
  shape.back() = std::ssize(parts);
  Value* all =
      loads ? build.load(array, offsets, shape, first.operands[1], first.attributes) : nullptr;
  for (int64_t i = 0; i < shape.back(); ++i) {
    if (loads) {
      (replaced[parts[i]->result()] = take_component(build, all, i))->name =
          parts[i]->result()->name;
      continue;
    }
    Value* own = build.broadcast(build.reshape(parts[i]->operands[1], single), shape);
    all = i == 0 ? own : build.apply(OpKind::Select, {is_component(build, shape, i), own, all});
  }
  if (loads) return;
  build.store(array, offsets, all, first.attributes);
  for (Op* part : parts) part->erase();
}

}  // namespace

void merge_components(ir::Kernel& kernel) {
  std::vector<std::vector<Op*>> groups;
  ir::walk(*kernel.body, [&](Op& op) {
    if (std::vector<Op*> parts = components_from(op); parts.size() > 1)
      groups.push_back(std::move(parts));
  });
  if (groups.empty()) return;
  ir::ValueMap replaced;
  for (const std::vector<Op*>& parts : groups) merge(parts, replaced);
  ir::replace_uses(*kernel.body, replaced);
  passes::remove_dead_code(kernel);
}

}  // namespace tilec::codegen::cuda
