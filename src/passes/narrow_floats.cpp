#include "ir/builder.hpp"
#include "ir/control.hpp"
#include "ir/queries.hpp"
#include "passes/passes.hpp"

namespace tilec::passes {
namespace {

using ir::DType;
using ir::Op;
using ir::OpKind;
using ir::Value;

bool is_narrow(const Value* value) { return ir::is_narrow_float(value->dtype()); }

/// Makes `op` give float32 where it gave a narrow float. Its old result moves to a Cast after it.
void round_result(Op& op) {
  if (!is_narrow(op.result())) return;
  const ir::Rounding rounding = op.attributes.rounding == ir::Rounding::Approximate
                                    ? ir::Rounding::Nearest
                                    : op.attributes.rounding;
  Op& cast = ir::Builder::after(op).create(
      OpKind::Cast, {}, {ir::Type::tile(DType::F32, op.result()->shape())}, {.rounding = rounding});
  std::swap(op.results, cast.results);
  op.result()->op = &op;
  cast.result()->op = &cast;
  cast.operands = {op.result()};
}

void widen(Op& op, Value*& operand) {
  if (is_narrow(operand)) operand = ir::Builder::before(op).cast(operand, DType::F32);
}

}  // namespace

void widen_narrow_floats(ir::Kernel& kernel) {
  const auto visit = [](Op& op) {
    const bool collective = op.kind == OpKind::Reduce || op.kind == OpKind::Scan;
    if (op.kind == OpKind::MatMul) {
      widen(op, op.operands[2]);
      round_result(op);
    } else if (op.kind == OpKind::Print) {
      for (Value*& operand : op.operands) widen(op, operand);
    } else if (collective && is_narrow(op.result()) && ir::simple_combiner(op)) {
      widen(op, op.operands[0]);
      round_result(op);
      for (Value* scalar :
           {op.region().argument(0), op.region().argument(1), op.region().yields[0]})
        scalar->type.dtype = DType::F32;
    } else if (ir::computes_on_narrow_floats(op)) {
      for (Value*& operand : op.operands) widen(op, operand);
      round_result(op);
    }
  };
  ir::walk(*kernel.requirements, visit);
  ir::walk(*kernel.body, visit);
}

}  // namespace tilec::passes
