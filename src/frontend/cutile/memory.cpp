#include <algorithm>
#include <cmath>
#include <numeric>

#include "frontend/cutile/operands.hpp"

namespace tilec::cutile {
namespace {

Object grid_value(Call& call, OpKind kind) {
  const int64_t axis = call.integer("axis");
  if (axis < 0 || axis > 2) call.ev.fail(cat("a grid has the axes 0, 1 and 2, not ", axis));
  return call.ev.builder().value(kind, {}, ir::Type::scalar(DType::I32),
                                 {.axis = static_cast<int>(axis)});
}

/// Tile axis i walks array axis order[i].
std::vector<int> order_argument(const Call& call, int rank) {
  if (call.has("order") && call["order"].as<eval::String>() == nullptr)
    return permutation_in(call.ev, call["order"], rank);
  const std::string name = call.has("order") ? call.string("order") : "C";
  if (name != "C" && name != "F")
    call.ev.fail(cat("`order` must be \"C\", \"F\" or a permutation, not ", repr(call["order"])));
  std::vector<int> order(rank);
  std::iota(order.begin(), order.end(), 0);
  if (name == "F") std::ranges::reverse(order);
  return order;
}

/// The part of an array that a load or a store moves, in the array's own order of axes.
struct Box {
  Value* array;
  std::vector<int> order;
  ir::Values offsets;
  Shape shape;
};

Box find_box(Call& call, Shape shape) {
  Evaluator& ev = call.ev;
  const Objects index = eval::tuple_or_single(call["index"]);
  Value* array = array_operand(call, "array", static_cast<int>(index.size()));
  const int rank = array->rank();
  if (std::ssize(index) != rank)
    ev.fail(cat("the array has rank ", rank, ", but the index has ", index.size(), " items"));
  if (shape.empty()) shape.assign(rank, 1);
  if (std::ssize(shape) != rank)
    ev.fail(cat("the array has rank ", rank, ", but the tile has shape ", ir::shape_text(shape)));
  Box box{array, order_argument(call, rank), ir::Values(rank), Shape(rank)};
  ir::Builder build = ev.builder();
  for (int axis = 0; axis < rank; ++axis) {
    if (index[axis].value() != nullptr && ir::is_float(index[axis].value()->dtype()))
      CuTile::of(ev).inference.used_as(index[axis], DType::I32);
    Value* position = build.cast(signed_scalar(ev, index[axis], "an index"), DType::I64);
    box.offsets[box.order[axis]] =
        build.apply(OpKind::Mul, {position, build.integer(shape[axis], DType::I64)});
    box.shape[box.order[axis]] = shape[axis];
  }
  return box;
}

ir::Attributes access_attributes(const Call& call) {
  if (call.has("latency") && (call.integer("latency") < 1 || call.integer("latency") > 10)) {
    call.ev.fail("`latency` must be between 1 and 10", ErrorKind::Value);
  }
  call.flag("allow_tma");
  return {.in_bounds = !call.flag("check_bounds", true)};
}

Value* padding_argument(const Call& call, DType dtype) {
  static const std::map<std::string, double> kValues = {
      {"UNDETERMINED", 0}, {"ZERO", 0},           {"NEG_ZERO", -0.0},
      {"NAN", NAN},        {"POS_INF", INFINITY}, {"NEG_INF", -INFINITY}};
  const std::string mode = enum_argument(call, "padding_mode", "PaddingMode", "UNDETERMINED");
  if (!ir::is_float(dtype) && mode != "UNDETERMINED" && mode != "ZERO")
    call.ev.fail(cat("an array of ", dtype, " cannot be padded with ", mode));
  return call.ev.builder().filled(ir::Type::scalar(dtype), kValues.at(mode));
}

Object load(Call& call) {
  const Shape shape = shape_argument(call, "shape");
  const Box box = find_box(call, shape);
  Value* padding = padding_argument(call, box.array->dtype());
  ir::Builder build = call.ev.builder();
  if (shape.empty())
    return build.gather(box.array, box.offsets, {}, nullptr, padding, access_attributes(call));
  return build.permute(
      build.load(box.array, box.offsets, box.shape, padding, access_attributes(call)), box.order);
}

/// A value on its way into an array, which takes the value's dtype if its own was only guessed.
Value* stored_value(Call& call, std::string_view name, Value* array) {
  const DType dtype = operand_type(call.ev, call[name], call.describe(name)).dtype;
  if (!call[name].is_number() && dtype != array->dtype()) {
    CuTile::of(call.ev).inference.used_as(array, dtype);
    CuTile::of(call.ev).inference.used_as(call[name], array->dtype());
  }
  return implicit_cast(call.ev, call[name], array->dtype(), call.describe(name));
}

Object store(Call& call) {
  const Box box = find_box(call, operand_type(call.ev, call["tile"], call.describe("tile")).shape);
  Value* tile = stored_value(call, "tile", box.array);
  ir::Builder build = call.ev.builder();
  if (tile->type.is_scalar()) {
    build.scatter(box.array, box.offsets, tile, nullptr, access_attributes(call));
    return {};
  }
  std::vector<int> back(box.order.size());
  for (int axis = 0; axis < tile->rank(); ++axis) back[box.order[axis]] = axis;
  build.store(box.array, box.offsets, build.permute(tile, back), access_attributes(call));
  return {};
}

/// The elements that a gather, a scatter or an atomic reaches.
struct Elements {
  Value* array;
  ir::Values indices = {};
  Shape shape = {};
  Value* mask = nullptr;
};

Elements find_elements(Call& call) {
  Evaluator& ev = call.ev;
  Inference& inference = CuTile::of(ev).inference;
  const Objects given = eval::tuple_or_single(call["indices"]);
  Elements elements{array_operand(call, "array", static_cast<int>(given.size()))};
  if (std::ssize(given) != elements.array->rank()) {
    ev.fail(cat("the array has rank ", elements.array->rank(), ", but ", given.size(),
                " indices are given"));
  }
  for (const Object& index : given) {
    Value* value = elements.indices.emplace_back(tile_operand(ev, index, "an index"));
    if (!ir::is_integer(value->dtype())) {
      inference.used_as(index, DType::I32);
      ev.fail(cat("an index must be an integer, not ", type_name(index)));
    }
    elements.shape = common_shape(ev, elements.shape, value->shape());
  }
  if (call.has("mask")) {
    inference.used_as(call["mask"], DType::Bool);
    elements.mask =
        broadcast_to(ev, tile_operand(ev, call["mask"], "`mask`"), elements.shape, "`mask`");
    if (elements.mask->dtype() != DType::Bool)
      ev.fail(cat("`mask` must be of bool_, not ", elements.mask->dtype()));
  }
  return elements;
}

Object gather(Call& call) {
  const Elements at = find_elements(call);
  Value* padding = nullptr;
  if (call.has("padding_value")) {
    padding = implicit_cast(call.ev, call["padding_value"], at.array->dtype(), "`padding_value`");
    padding = broadcast_to(call.ev, padding, at.shape, "`padding_value`");
  }
  return call.ev.builder().gather(at.array, at.indices, at.shape, at.mask, padding,
                                  access_attributes(call));
}

Object scatter(Call& call) {
  const Elements at = find_elements(call);
  Value* values = broadcast_to(call.ev, stored_value(call, "value", at.array), at.shape, "`value`");
  call.ev.builder().scatter(at.array, at.indices, values, at.mask, access_attributes(call));
  return {};
}

Object num_tiles(Call& call) {
  const Shape shape = shape_argument(call, "shape");
  Value* array = array_operand(call, "array", shape.empty() ? -1 : static_cast<int>(shape.size()));
  if (!shape.empty() && std::ssize(shape) != array->rank()) {
    call.ev.fail(cat("the array has rank ", array->rank(), ", but the tile has shape ",
                     ir::shape_text(shape)));
  }
  const int axis = axis_in(call.ev, call["axis"], array->rank());
  const Object extent = CuTile::of(call.ev).measure(call.ev, array, OpKind::Extent,
                                                    order_argument(call, array->rank())[axis]);
  return cast_to(
      call.ev,
      call.ev.call(arithmetic_functions().at("cdiv"), {{extent, shape.empty() ? 1 : shape[axis]}}),
      DType::I32);
}

}  // namespace

const Members& memory_functions() {
  static const Members kFunctions = eval::members({
      {"bid", "axis", [](Call& call) { return grid_value(call, OpKind::BlockId); }},
      {"num_blocks", "axis", [](Call& call) { return grid_value(call, OpKind::GridExtent); }},
      {"num_tiles", "array, /, axis, shape, order?", num_tiles},
      {"load",
       "array, /, index, shape, *, order?, padding_mode?, check_bounds?, latency?, allow_tma?",
       load},
      {"store", "array, /, index, tile, *, order?, check_bounds?, latency?, allow_tma?", store},
      {"gather", "array, indices, /, *, mask?, padding_value?, check_bounds?, latency?", gather},
      {"scatter", "array, indices, value, /, *, mask?, check_bounds?, latency?", scatter},
  });
  return kFunctions;
}

}  // namespace tilec::cutile
