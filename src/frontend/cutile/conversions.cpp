#include <algorithm>

#include "frontend/cutile/operands.hpp"
#include "frontend/cutile/releases.hpp"

namespace tilec::cutile {
namespace {

using ir::Rounding;

/// cuTile's table of the modes in which one float converts to another.
bool can_round(DType from, DType to, Rounding mode) {
  if (to == DType::F8E8M0) return mode == Rounding::Zero || mode == Rounding::Up;
  if (mode == Rounding::Nearest || to == DType::F64) return true;
  if (mode == Rounding::Zero) return ir::bit_width(to) >= 16;
  if (from == DType::F8E8M0) return false;
  if (to == DType::F16) return ir::bit_width(from) <= 16;
  if (mode != Rounding::NearestAway) return to == DType::F32;
  return from != DType::F64 && ir::bit_width(to) == 32;
}

Object astype(Call& call) {
  static const std::map<std::string, Rounding> kModes = {{"RN", Rounding::Nearest},
                                                         {"RZ", Rounding::Zero},
                                                         {"RM", Rounding::Down},
                                                         {"RP", Rounding::Up},
                                                         {"RA", Rounding::NearestAway}};
  const DType from = operand_type(call.ev, call["x"], call.describe("x")).dtype;
  const DType to = dtype_argument(call, "dtype");
  const std::string name = enum_argument(call, "rounding_mode", "RoundingMode", "RN");
  const bool between_floats = ir::is_float(from) && ir::is_float(to);
  if (!between_floats && call.has("rounding_mode"))
    call.ev.fail(
        cat("a rounding mode is for conversions between floats, not from ", from, " to ", to));
  check_conversion(call.ev, call["x"], to);
  if (!between_floats || from == to) return cast_to(call.ev, call["x"], to);
  if (!kModes.contains(name) || !can_round(from, to, kModes.at(name)))
    call.ev.fail(cat("cannot convert ", from, " to ", to, " in the rounding mode ", name));
  if (name == "RN") return cast_to(call.ev, call["x"], to);
  Value* x = cast_to(call.ev, call["x"], call["x"].is_number() ? DType::F64 : from);
  return call.ev.builder().cast(x, to, kModes.at(name));
}

Object bitcast(Call& call) {
  Value* x = tile_operand(call.ev, call["x"], call.describe("x"));
  const DType dtype = dtype_argument(call, "dtype");
  if (ir::bit_width(dtype) != ir::bit_width(x->dtype()) || dtype == DType::Bool ||
      x->dtype() == DType::Bool)
    call.ev.fail(cat("cannot take the bits of ", x->dtype(), " for ", dtype));
  return call.ev.builder().bitcast(x, dtype);
}

/// The same little-endian string of bits as a rank-1 tile of another dtype.
Value* repack(Evaluator& ev, Value* x, DType dtype) {
  const int from = ir::bit_width(x->dtype());
  const int to = ir::bit_width(dtype);
  const int64_t bits = ir::element_count(x->shape()) * from;
  if (x->dtype() == DType::Bool || dtype == DType::Bool || bits % to != 0)
    ev.fail(cat("cannot take the bits of ", type_name(x), " for ", dtype));
  check_tile_shape(ev, {bits / to});
  ir::Builder build = ev.builder();
  if (from == to) return build.bitcast(build.reshape(x, {bits / to}), dtype);
  const auto holder = [](int width) { return ir::integer_dtype(std::max(width, 8), false); };
  const auto [narrow, wide] = std::minmax(from, to);
  const Shape pieces = {bits / wide, wide / narrow};
  Value* shifts = build.apply(OpKind::Mul, {build.coordinate(pieces, 1, holder(wide)),
                                            build.integer(narrow, holder(wide))});
  x = build.cast(build.bitcast(x, holder(from)), holder(wide));
  if (from < to) {
    x = build.apply(OpKind::Shl, {build.reshape(x, pieces), shifts});
    return build.bitcast(build.combine(OpKind::Reduce, x, 1, OpKind::Or), dtype);
  }
  x = build.apply(OpKind::Shr, {build.broadcast(build.reshape(x, {pieces[0], 1}), pieces), shifts});
  x = build.apply(OpKind::And, {x, build.integer((1 << to) - 1, holder(wide))});
  return build.bitcast(build.reshape(build.cast(x, holder(to)), {bits / to}), dtype);
}

Object unpack(Call& call) {
  Value* x = tile_operand(call.ev, call["x"], call.describe("x"));
  CuTile::of(call.ev).inference.used_as(x, DType::U8);
  if (x->rank() != 1 || x->dtype() != DType::U8)
    call.ev.fail(cat(call.describe("x"), " must be a uint8 tile of rank 1, not ", type_name(x)));
  return repack(call.ev, x, dtype_argument(call, "dtype"));
}

/// Gives the shape of nested tuples, and adds their scalars to `leaves`.
Shape flatten(Evaluator& ev, const Object& value, Objects& leaves) {
  const auto* tuple = value.as<eval::Sequence>();
  if (tuple == nullptr) {
    if (!operand_type(ev, value, "each item").is_scalar())
      ev.fail(cat("`astile` takes scalars and tuples of them, not ", type_name(value)));
    leaves.push_back(value);
    return {};
  }
  Shape shape;
  for (const Object& item : tuple->elements) {
    const Shape inner = flatten(ev, item, leaves);
    if (&item != tuple->elements.data() && inner != shape)
      ev.fail("the tuples of `astile` differ in shape");
    shape = inner;
  }
  shape.insert(shape.begin(), std::ssize(tuple->elements));
  check_tile_shape(ev, shape);
  return shape;
}

Object astile(Call& call) {
  const DType dtype = dtype_argument(call, "dtype");
  Objects leaves;
  const Shape shape = flatten(call.ev, call["value"], leaves);
  ir::Builder build = call.ev.builder();
  Value* position = build.coordinate({std::ssize(leaves)}, 0);
  Value* tile = build.broadcast(cast_to(call.ev, leaves[0], dtype), position->shape());
  for (size_t i = 1; i < leaves.size(); ++i) {
    if (leaves[i].is(leaves[0])) continue;
    Value* here = build.apply(OpKind::Eq, {position, build.integer(i)});
    tile = build.apply(OpKind::Select, {here, cast_to(call.ev, leaves[i], dtype), tile});
  }
  return build.reshape(tile, shape);
}

}  // namespace

const Members& conversion_functions() {
  static const Members kFunctions = kernel_only(eval::members({
      {"astype", "x, /, dtype, *, rounding_mode?", astype},
      {"bitcast", "x, /, dtype", bitcast},
      {"astile", "value, /, *, dtype", astile},
      {"pack_to_bytes", "x, /",
       [](Call& call) {
         return repack(call.ev, tile_operand(call.ev, call["x"], call.describe("x")), DType::U8);
       }},
      {"unpack_from_bytes", "x, /, dtype", unpack},
  }));
  return kFunctions;
}

}  // namespace tilec::cutile
