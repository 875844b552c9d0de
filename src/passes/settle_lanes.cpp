#include "analysis/divergence.hpp"
#include "ir/builder.hpp"
#include "ir/control.hpp"
#include "passes/passes.hpp"

namespace tilec::passes {

using ir::Op;
using ir::OpKind;
using ir::Value;

void settle_lanes(ir::Kernel& kernel) {
  if (kernel.launch.block_dim == 0) return;
  const analysis::Divergence divergence(kernel);
  const std::function<Value*(ir::Builder&, Value*)> settled = [&](ir::Builder& build,
                                                                  Value* value) -> Value* {
    if (!divergence.varies(value)) return value;
    if (value->type.is_scalar()) return build.value(OpKind::Uniform, {value}, value->type);
    const Op* view = value->op;
    if (view == nullptr || !view->is(ir::Pure)) {
      throw CompileError(ErrorKind::Unsupported, build.location,
                         "the lanes of a block must agree on the array that a tile operation uses");
    }
    ir::Values operands = view->operands;
    for (Value*& operand : operands) operand = settled(build, operand);
    return build.value(view->kind, operands, value->type, view->attributes);
  };
  ir::walk(*kernel.body, [&](Op& op) {
    if (op.kind == OpKind::Uniform || op.kind == OpKind::LanesToTile ||
        !divergence.is_collective(op))
      return;
    ir::Builder build =
        op.kind == OpKind::While ? ir::Builder(op.region(), op.location) : ir::Builder::before(op);
    for (Value*& operand : op.is(ir::Control) ? ir::conditions_of(op) : op.operands)
      operand = settled(build, operand);
  });
}

}  // namespace tilec::passes
