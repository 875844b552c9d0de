#include <algorithm>

#include "frontend/cutile/operands.hpp"

namespace tilec::cutile {
namespace {

Value* reduced_operand(Call& call) {
  Value* x = tile_operand(call.ev, call["x"], call.describe("x"));
  if (is_storage_only(x->dtype()))
    call.ev.fail(cat('`', call.function, "` does not apply to ", x->dtype()));
  return x->dtype() == DType::Bool ? call.ev.builder().cast(x, DType::I32) : x;
}

/// Combines along one axis by `kind`, under the call's rounding arguments.
Value* combined(Call& call, OpKind collective, Value* x, int axis, OpKind kind) {
  ir::Builder build = call.ev.builder();
  const ir::Op& op = build.collective(collective, {x}, axis, call.flag("reverse"));
  op.region().yields = {
      build.inside(op.region())
          .apply(kind, op.region().argument_values(), float_attributes(call, x->dtype()))};
  return op.result();
}

Object reduce_by(Call& call, OpKind kind, OpKind propagating) {
  Value* x = reduced_operand(call);
  if (call.flag("propagate_nan") && ir::is_float(x->dtype())) kind = propagating;
  std::set<int, std::greater<>> axes;
  for (int axis = 0; !call.has("axis") && axis < x->rank(); ++axis) axes.insert(axis);
  for (const Object& axis : call.has("axis") ? eval::tuple_or_single(call["axis"]) : Objects()) {
    if (!axes.insert(axis_in(call.ev, axis, x->rank())).second)
      call.ev.fail(cat("axis ", repr(axis), " is named twice"));
  }
  Shape kept = x->shape();
  for (const int axis : axes) {
    x = combined(call, OpKind::Reduce, x, axis, kind);
    kept[axis] = 1;
  }
  return call.flag("keepdims") ? call.ev.builder().reshape(x, kept) : x;
}

Builtin reduction(const char* name, OpKind kind, OpKind propagating) {
  return {name,
          cat("x, /, axis?, *, keepdims?, flush_to_zero?, ",
              kind == propagating ? "rounding_mode?" : "propagate_nan?"),
          [=](Call& call) { return reduce_by(call, kind, propagating); }};
}

Builtin running(const char* name, OpKind kind) {
  return {name, "x, /, axis?, *, reverse?, rounding_mode?, flush_to_zero?", [kind](Call& call) {
            Value* x = reduced_operand(call);
            return combined(call, OpKind::Scan, x,
                            axis_in(call.ev, call.has("axis") ? call["axis"] : 0, x->rank()), kind);
          }};
}

}  // namespace

const Members& reduction_functions() {
  static const Members kFunctions = eval::members({
      reduction("sum", OpKind::Add, OpKind::Add),
      reduction("prod", OpKind::Mul, OpKind::Mul),
      reduction("min", OpKind::Min, OpKind::MinNan),
      reduction("max", OpKind::Max, OpKind::MaxNan),
      running("cumsum", OpKind::Add),
      running("cumprod", OpKind::Mul),
  });
  return kFunctions;
}

}  // namespace tilec::cutile
