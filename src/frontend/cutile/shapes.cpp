#include <algorithm>
#include <numeric>

#include "frontend/cutile/operands.hpp"

namespace tilec::cutile {
namespace {

Value* subject(Call& call) { return tile_operand(call.ev, call["x"], call.describe("x")); }

Object filled(Call& call, const Object& value) {
  if (!operand_type(call.ev, value, "the fill value").is_scalar()) {
    call.ev.fail(cat("Expected a scalar or a 0D tile as the fill value, not ", type_name(value)));
  }
  return call.ev.builder().broadcast(cast_to(call.ev, value, dtype_argument(call, "dtype")),
                                     shape_argument(call, "shape"));
}

Object arange(Call& call) {
  const DType dtype = dtype_argument(call, "dtype");
  const Shape shape = {call.integer("size")};
  check_tile_shape(call.ev, shape);
  if (dtype == DType::Bool || is_storage_only(dtype))
    call.ev.fail(cat("`arange` cannot count in ", dtype));
  ir::Builder build = call.ev.builder();
  Value* tile = build.cast(build.coordinate(shape, 0), dtype);
  for (const auto& [name, kind] : {std::pair{"step", OpKind::Mul}, {"start", OpKind::Add}}) {
    if (!call.has(name)) continue;
    if (!operand_type(call.ev, call[name], call.describe(name)).is_scalar())
      call.ev.fail(cat(call.describe(name), " must be a scalar"));
    tile = build.apply(kind, {tile, cast_to(call.ev, call[name], dtype)});
  }
  return tile;
}

Object reshape(Call& call) {
  Value* x = subject(call);
  Shape shape;
  for (const Object& extent : eval::tuple_or_single(call["shape"]))
    shape.push_back(call.ev.constant_int(extent, "each extent of a shape"));
  const auto open = std::ranges::find(shape, -1);
  if (open != shape.end()) *open = 1;
  check_tile_shape(call.ev, shape);
  if (open != shape.end())
    *open = std::max<int64_t>(ir::element_count(x->shape()) / ir::element_count(shape), 1);
  if (ir::element_count(shape) != ir::element_count(x->shape())) {
    call.ev.fail(cat("cannot reshape ", ir::shape_text(x->shape()), " to ", repr(call["shape"])));
  }
  return call.ev.builder().reshape(x, shape);
}

Object expand_dims(Call& call) {
  Value* x = subject(call);
  Shape shape = x->shape();
  shape.insert(shape.begin() + axis_in(call.ev, call["axis"], x->rank() + 1), 1);
  return call.ev.builder().reshape(x, shape);
}

Object transpose(Call& call) {
  Value* x = subject(call);
  const bool named = call.has("axis0") && call.has("axis1");
  if (x->rank() < 2 || call.has("axis0") != call.has("axis1") || (!named && x->rank() > 2)) {
    call.ev.fail(cat("`transpose` needs a tile of rank 2, or a larger one and both axes, not ",
                     type_name(x)));
  }
  std::vector<int> axes(x->rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::swap(axes[named ? axis_in(call.ev, call["axis0"], x->rank()) : 0],
            axes[named ? axis_in(call.ev, call["axis1"], x->rank()) : 1]);
  return call.ev.builder().permute(x, axes);
}

/// The offsets of the part that `index` names, when `whole` is cut into parts of this shape.
ir::Values part_offsets(Call& call, const Value* whole, Shape shape) {
  const Objects index = eval::tuple_or_single(call["index"]);
  if (shape.empty()) shape.assign(whole->rank(), 1);
  if (std::ssize(index) != whole->rank() ||
      !std::ranges::equal(shape, whole->shape(), std::less_equal())) {
    call.ev.fail(cat("a tile of shape ", ir::shape_text(whole->shape()), " has no part of shape ",
                     ir::shape_text(shape), " at ", repr(call["index"])));
  }
  ir::Builder build = call.ev.builder();
  ir::Values offsets;
  for (size_t axis = 0; axis < index.size(); ++axis) {
    const auto fixed = index[axis].integer();
    if (fixed && (*fixed < 0 || *fixed >= whole->shape()[axis] / shape[axis])) {
      call.ev.fail(cat("index ", repr(index[axis]), " is out of range on axis ", axis));
    }
    Value* position = build.cast(index_scalar(call.ev, index[axis], "an index"), DType::I32);
    offsets.push_back(build.apply(OpKind::Mul, {position, build.integer(shape[axis])}));
  }
  return offsets;
}

Object extract(Call& call) {
  Value* x = subject(call);
  const Shape shape = shape_argument(call, "shape");
  return call.ev.builder().extract(x, part_offsets(call, x, shape), shape);
}

Object insert(Call& call) {
  Value* x = subject(call);
  Value* part = tile_operand(call.ev, call["value"], call.describe("value"));
  if (part->dtype() != x->dtype())
    call.ev.fail(cat("cannot insert ", type_name(part), " into ", type_name(x)));
  return call.ev.builder().insert(x, part, part_offsets(call, x, part->shape()));
}

Object concatenate(Call& call) {
  const Objects& tiles = call.rest("tiles");
  if (tiles.empty() || tiles.size() > 2) call.ev.fail("`cat` joins one or two tiles");
  Value* first = tile_operand(call.ev, tiles.front(), "each item of `tiles`");
  Value* second = tile_operand(call.ev, tiles.back(), "each item of `tiles`");
  const int axis = axis_in(call.ev, call["axis"], first->rank());
  if (first->type != second->type)
    call.ev.fail(cat("cannot join ", type_name(first), " and ", type_name(second)));
  Value* joined = tiles.size() == 1 ? first : call.ev.builder().concat(first, second, axis);
  check_tile_shape(call.ev, joined->shape());
  return joined;
}

}  // namespace

const Members& shape_functions() {
  static const Members kFunctions = kernel_only(eval::members({
      {"full", "shape, fill_value, dtype",
       [](Call& call) { return filled(call, call["fill_value"]); }},
      {"zeros", "shape, dtype", [](Call& call) { return filled(call, 0); }},
      {"ones", "shape, dtype", [](Call& call) { return filled(call, 1); }},
      {"arange", "size, /, *, dtype, start?, step?", arange},
      {"reshape", "x, /, shape", reshape},
      {"expand_dims", "x, /, axis", expand_dims},
      {"transpose", "x, /, axis0?, axis1?", transpose},
      {"permute", "x, /, axes",
       [](Call& call) {
         Value* x = subject(call);
         return call.ev.builder().permute(x, permutation_in(call.ev, call["axes"], x->rank()));
       }},
      {"broadcast_to", "x, /, shape",
       [](Call& call) {
         return broadcast_to(call.ev, subject(call), shape_argument(call, "shape"),
                             call.describe("x"));
       }},
      {"extract", "x, /, index, shape", extract},
      {"insert", "x, /, index, value", insert},
      {"cat", "tiles, /, axis", concatenate},
  }));
  return kFunctions;
}

}  // namespace tilec::cutile
