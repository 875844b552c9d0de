#include <algorithm>

#include "analysis/divergence.hpp"
#include "codegen/cuda/analysis/layout.hpp"
#include "codegen/cuda/passes/gpu_passes.hpp"
#include "ir/access.hpp"
#include "ir/control.hpp"
#include "passes/passes.hpp"

namespace tilec::codegen::cuda {
namespace {

using ir::Builder;
using ir::DType;
using ir::Op;
using ir::OpKind;
using ir::Value;

/// True for every element of the tile, and false for those that pad it along this axis.
Value* is_real(Builder& build, const ir::Shape& shape, int axis) {
  if (padded(shape[axis]) == shape[axis]) return build.boolean(true);
  return build.apply(OpKind::Lt, {build.coordinate(shape, axis), build.integer(shape[axis])});
}

Value* is_real(Builder& build, const ir::Shape& shape) {
  Value* real = build.boolean(true);
  for (int axis = 0; axis < std::ssize(shape); ++axis)
    real = build.apply(OpKind::And, {real, is_real(build, shape, axis)});
  return real;
}

void pad_with_zeros(Builder& build, Value*& tile, int axis) {
  Value* zero = build.filled(tile->type, -0.0);
  tile = build.apply(OpKind::Select, {is_real(build, tile->shape(), axis), tile, zero});
}

/// Gives a Reduce or a Scan one more tile, which tells its combiner what to pass over.
void combine_real_elements(Builder& build, Op& op) {
  ir::Region& region = op.region();
  const auto count = std::ssize(op.operands);
  op.operands.push_back(is_real(build, op.operands[0]->shape(), op.attributes.axis));
  op.add_result(ir::Type::tile(DType::Bool, op.result()->shape()));
  Value* left_real = region.add_argument(ir::Type::scalar(DType::Bool));
  std::rotate(region.arguments.begin() + count, region.arguments.end() - 1, region.arguments.end());
  Value* right_real = region.add_argument(left_real->type);
  Builder inside = build.inside(region);
  for (int i = 0; i < count; ++i) {
    Value* either =
        inside.apply(OpKind::Select, {right_real, region.yields[i], region.argument(i)});
    region.yields[i] =
        inside.apply(OpKind::Select, {left_real, either, region.argument(count + 1 + i)});
  }
  region.yields.push_back(inside.apply(OpKind::Or, {left_real, right_real}));
}

void mask(Op& op) {
  Builder build = Builder::before(op);
  if (ir::Access::matches(op) && !ir::Access(op).is_box()) {
    op.operands[2] =
        build.apply(OpKind::And, {op.operands[2], is_real(build, op.operands[2]->shape())});
  } else if (op.kind == OpKind::Assert) {
    Value* padding = build.apply(OpKind::Not, {is_real(build, op.operands[0]->shape())});
    op.operands[0] = build.apply(OpKind::Or, {op.operands[0], padding});
  } else if (op.kind == OpKind::MatMul) {
    pad_with_zeros(build, op.operands[0], op.result()->rank() - 1);
    pad_with_zeros(build, op.operands[1], op.result()->rank() - 2);
  } else if (op.kind == OpKind::Reduce || (op.kind == OpKind::Scan && op.attributes.reverse)) {
    const int64_t extent = op.operands[0]->shape()[op.attributes.axis];
    if (padded(extent) == extent) return;
    ir::simple_combiner(op) == OpKind::Add
        ? pad_with_zeros(build, op.operands[0], op.attributes.axis)
        : combine_real_elements(build, op);
  }
}

class LaneGuard {
 public:
  explicit LaneGuard(ir::Kernel& kernel) : divergence_(kernel) {
    Builder build = Builder::before(*kernel.body->ops.front());
    build.location = {};
    const ir::Type number = ir::Type::scalar(DType::I32);
    active_ = build.apply(OpKind::Lt, {build.value(OpKind::LaneId, {}, number),
                                       build.value(OpKind::ActiveLanes, {}, number)});
    active_->name = "active";
  }

  void guard(ir::Region& region) {
    for (auto next = region.ops.begin(); next != region.ops.end();) {
      Op& op = **next++;
      const bool varies = std::ranges::any_of(
          op.operands, [&](const Value* value) { return divergence_.varies(value); });
      if (op.is(ir::Control) && !divergence_.diverges(op)) {
        for (const auto& inner : op.regions) guard(*inner);
      } else if (ir::Access::matches(op) && (varies || op.attributes.per_lane)) {
        op.operands[2] = Builder::before(op).apply(OpKind::And, {active_, op.operands[2]});
      } else if (op.is(ir::Control) || (op.kind == OpKind::Call && varies) ||
                 (op.is(ir::Writes) && op.attributes.per_lane)) {
        ir::Values unused = op.result_values();
        for (Value*& value : unused) value = Builder::before(op).placeholder(value->type);
        make_conditional(op, active_, unused);
      }
    }
  }

 private:
  analysis::Divergence divergence_;
  Value* active_;
};

}  // namespace

void mask_padding(ir::Kernel& kernel) {
  std::vector<Op*> ops;
  ir::walk(*kernel.body, [&](Op& op) { ops.push_back(&op); });
  for (Op* op : ops) mask(*op);
  passes::remove_dead_code(kernel);
}

void guard_lanes(ir::Kernel& kernel) {
  const ir::LaunchForm& launch = kernel.launch;
  const bool all_active =
      launch.grid == ir::GridKind::Blocks && launch.block_dim >= kernel.gpu->threads;
  if (launch.block_dim == 0 || all_active || kernel.gpu->lanes_are_independent) return;
  LaneGuard(kernel).guard(*kernel.body);
  passes::remove_dead_code(kernel);
}

}  // namespace tilec::codegen::cuda
