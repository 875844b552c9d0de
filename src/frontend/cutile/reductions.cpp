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
          .apply(kind, op.region().argument_values(), float_attributes(call, kind, x->dtype()))};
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

/// Whether the first of two candidates wins: by value, then by the lower index. It is symmetric, so
/// the order of combination does not matter.
Value* first_wins(ir::Builder build, const ir::Values& pair, bool largest, bool nan_wins) {
  Value* a = pair[0];
  Value* b = pair[2];
  const auto both = [&](Value* x, Value* y) { return build.apply(OpKind::And, {x, y}); };
  const auto either = [&](Value* x, Value* y) { return build.apply(OpKind::Or, {x, y}); };
  Value* better = build.apply(OpKind::Lt, {largest ? b : a, largest ? a : b});
  Value* tied = build.apply(OpKind::Eq, {a, b});
  if (ir::is_float(a->dtype())) {
    const auto is_nan = [&](Value* x) { return build.apply(OpKind::Ne, {x, x}); };
    Value* number = nan_wins ? b : a;
    better =
        either(better, both(is_nan(nan_wins ? a : b), build.apply(OpKind::Eq, {number, number})));
    tied = either(tied, both(is_nan(a), is_nan(b)));
  }
  return either(better, both(tied, build.apply(OpKind::Lt, {pair[1], pair[3]})));
}

Builtin position_of(const char* name, bool largest) {
  return {name, "x, /, axis?, *, keepdims?, propagate_nan?", [largest](Call& call) {
            Value* x = reduced_operand(call);
            ir::Builder build = call.ev.builder();
            Shape kept = call.has("axis") ? x->shape() : Shape(x->rank(), 1);
            const int axis = call.has("axis") ? axis_in(call.ev, call["axis"], x->rank()) : 0;
            if (call.has("axis")) {
              kept[axis] = 1;
            } else {
              x = build.reshape(x, {ir::element_count(x->shape())});
            }
            const ir::Op& op =
                build.collective(OpKind::Reduce, {x, build.coordinate(x->shape(), axis)}, axis);
            const ir::Values pair = op.region().argument_values();
            ir::Builder inner = build.inside(op.region());
            Value* first = first_wins(inner, pair, largest, call.flag("propagate_nan"));
            op.region().yields = {inner.apply(OpKind::Select, {first, pair[0], pair[2]}),
                                  inner.apply(OpKind::Select, {first, pair[1], pair[3]})};
            return call.flag("keepdims") ? build.reshape(op.result(1), kept) : op.result(1);
          }};
}

/// The function of `reduce` or `scan` may only compute with scalars.
void check_combiner(const Call& call, const ir::Region& region) {
  const auto is_tile = [](const Value* value) {
    return value->type.is_tile() && value->rank() > 0;
  };
  for (const auto& op : region.ops) {
    std::string_view deed;
    if (std::ranges::any_of(op->operands, is_tile) ||
        std::ranges::any_of(op->result_values(), is_tile))
      deed = "use tiles";
    if (!op->is(ir::Pure))
      deed = op->is(ir::Control) ? "loop or branch; `ct.where` chooses" : "touch memory";
    if (!deed.empty())
      throw CompileError(ErrorKind::Syntax, op->location,
                         cat("the function of `", call.function, "` cannot ", deed));
  }
}

void fill_combiner(Call& call, ir::Region& region, bool several) {
  Evaluator& ev = call.ev;
  const ir::Values scalars = region.argument_values();
  ev.in_region(region, [&] {
    const Object result = ev.call(call["func"], {{scalars.begin(), scalars.end()}});
    const Objects results = several ? eval::tuple_or_single(result) : Objects{result};
    if (2 * results.size() != scalars.size() || (several && result.is_data()))
      ev.fail(cat(call.describe("func"), " must give a tuple of ", scalars.size() / 2, " values"));
    for (const Object& item : results) {
      const DType dtype = scalars[region.yields.size()]->dtype();
      if (!region.yields.emplace_back(implicit_cast(ev, item, dtype, "the function's result"))
               ->type.is_scalar())
        ev.fail(cat(call.describe("func"), " must give scalars, not ", type_name(item)));
    }
    return Object();
  });
  check_combiner(call, region);
}

/// Tiles are never empty, so the identities are checked and then not needed.
Object combine_by_function(Call& call, OpKind collective) {
  Evaluator& ev = call.ev;
  const bool several = !call["x"].is_data();
  ir::Values tiles;
  Shape shape;
  for (const Object& item : eval::tuple_or_single(call["x"]))
    shape = common_shape(ev, shape,
                         tiles.emplace_back(tile_operand(ev, item, call.describe("x")))->shape());
  const Objects identities = eval::tuple_or_single(call["identity"]);
  if (tiles.empty() || identities.size() != tiles.size() || several == call["identity"].is_data() ||
      !std::ranges::all_of(identities,
                           [](const Object& item) { return item.real().has_value(); })) {
    ev.fail(cat(call.describe("identity"), " must be one constant for each of ", tiles.size(),
                " tiles"));
  }
  const int axis = axis_in(ev, call["axis"], static_cast<int>(shape.size()));
  ir::Builder build = ev.builder();
  for (Value*& tile : tiles) tile = build.broadcast(tile, shape);
  const ir::Op& op = build.collective(collective, tiles, axis, call.flag("reverse"));
  fill_combiner(call, op.region(), several);
  shape[axis] = 1;
  Objects results;
  for (Value* result : op.result_values())
    results.emplace_back(call.flag("keepdims") ? build.reshape(result, shape) : result);
  return several ? eval::make_tuple(results) : results[0];
}

}  // namespace

const Members& reduction_functions() {
  static const Members kFunctions = kernel_only(eval::members({
      reduction("sum", OpKind::Add, OpKind::Add),
      reduction("prod", OpKind::Mul, OpKind::Mul),
      reduction("min", OpKind::Min, OpKind::MinNan),
      reduction("max", OpKind::Max, OpKind::MaxNan),
      running("cumsum", OpKind::Add),
      running("cumprod", OpKind::Mul),
      position_of("argmin", false),
      position_of("argmax", true),
      {"reduce", "x, /, axis, func, identity, *, keepdims?",
       [](Call& call) { return combine_by_function(call, OpKind::Reduce); }},
      {"scan", "x, /, axis, func, identity, *, reverse?",
       [](Call& call) { return combine_by_function(call, OpKind::Scan); }},
  }));
  return kFunctions;
}

}  // namespace tilec::cutile
