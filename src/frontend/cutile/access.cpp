#include "frontend/cutile/access.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tilec::cutile {
namespace {

using ir::AtomicKind;
using ir::MemoryOrder;

std::vector<int> order_argument(const Call& call, int rank) {
  if (call.has("order") && call["order"].as<eval::String>() == nullptr)
    return permutation_in(call.ev, call["order"], rank);
  const std::string name = call.has("order") ? call.string("order") : "C";
  if (name != "C" && name != "F")
    call.ev.fail(cat(R"(`order` must be "C", "F" or a permutation, not )", repr(call["order"])));
  std::vector<int> order(rank);
  std::iota(order.begin(), order.end(), 0);
  if (name == "F") std::ranges::reverse(order);
  return order;
}

void read_ordering(const Call& call, OpKind kind, ir::Attributes& attributes) {
  static const std::map<std::string, MemoryOrder> kOrders = {
      {"WEAK", MemoryOrder::Weak},
      {"RELAXED", MemoryOrder::Relaxed},
      {"ACQUIRE", MemoryOrder::Acquire},
      {"RELEASE", MemoryOrder::Release},
      {"ACQ_REL", MemoryOrder::AcquireRelease}};
  const bool atomic = kind == OpKind::Atomic;
  const std::string order = enum_argument(call, "memory_order", "MemoryOrder", "");
  const std::string scope =
      enum_argument(call, "memory_scope", "MemoryScope", atomic ? "DEVICE" : "NONE");
  if (!order.empty()) attributes.order = kOrders.at(order);
  const bool weak = attributes.order == MemoryOrder::Weak;
  const bool one_way =
      weak || order == "RELAXED" || order == (kind == OpKind::Load ? "ACQUIRE" : "RELEASE");
  if (atomic ? weak : !one_way)
    call.ev.fail(cat('`', call.function, "` cannot have the memory order ", order));
  if (scope == "CLUSTER") call.ev.fail("cuTile kernels have no memory scope CLUSTER");
  if (weak != (scope == "NONE")) {
    call.ev.fail(weak ? "a WEAK access cannot have a `memory_scope`"
                      : "an ordered access needs a `memory_scope`");
  }
  if (scope == "BLOCK") attributes.scope = ir::MemoryScope::Block;
  if (scope == "SYS") attributes.scope = ir::MemoryScope::System;
}

ir::Attributes element_attributes(const Call& call, const Elements& at, OpKind kind,
                                  MemoryOrder usual = MemoryOrder::Weak) {
  ir::Attributes attributes = access_attributes(call, kind, usual);
  attributes.in_bounds = at.unchecked;
  return attributes;
}

Value* spread_value(Call& call, std::string_view name, const Elements& at) {
  return broadcast_to(call.ev, stored_value(call, name, at.array), at.shape, call.describe(name));
}

bool supports(AtomicKind kind, DType dtype) {
  if (is_storage_only(dtype)) return false;
  if (kind == AtomicKind::Add && ir::is_float(dtype)) return true;
  return ir::bit_width(dtype) >= 32 && (ir::is_integer(dtype) || kind >= AtomicKind::Exchange);
}

}  // namespace

Tiling make_tiling(Call& call, Value* array, const Shape& shape) {
  if (!shape.empty())
    CuTile::of(call.ev).inference.used_as_array(array, static_cast<int>(shape.size()));
  if (!shape.empty() && std::ssize(shape) != array->rank())
    call.ev.fail(cat("the array has rank ", array->rank(), ", but the tile has shape ",
                     ir::shape_text(shape)));
  return {array, shape, shape.empty() ? Shape(array->rank(), 1) : shape,
          order_argument(call, array->rank())};
}

ir::Values tile_offsets(Call& call, const Tiling& tiling) {
  Evaluator& ev = call.ev;
  const Objects index = eval::tuple_or_single(call["index"]);
  const int rank = tiling.array->rank();
  CuTile::of(ev).inference.used_as_array(tiling.array, static_cast<int>(index.size()));
  if (std::ssize(index) != rank)
    ev.fail(cat("the array has rank ", rank, ", but the index has ", index.size(), " items"));
  ir::Values offsets(rank);
  ir::Builder build = ev.builder();
  for (int axis = 0; axis < rank; ++axis) {
    Value* position = build.cast(index_scalar(ev, index[axis], "an index"), DType::I64);
    offsets[tiling.order[axis]] =
        build.apply(OpKind::Mul, {position, build.integer(tiling.steps[axis], DType::I64)});
  }
  return offsets;
}

Value* load_tile(Call& call, const Tiling& tiling, Value* padding) {
  const ir::Values offsets = tile_offsets(call, tiling);
  const ir::Attributes attributes = access_attributes(call, OpKind::Load);
  ir::Builder build = call.ev.builder();
  if (tiling.shape.empty())
    return build.gather(tiling.array, offsets, {}, nullptr, padding, attributes);
  Shape box(tiling.shape.size());
  for (size_t axis = 0; axis < box.size(); ++axis) box[tiling.order[axis]] = tiling.shape[axis];
  return build.permute(build.load(tiling.array, offsets, box, padding, attributes), tiling.order);
}

void store_tile(Call& call, const Tiling& tiling, Value* tile) {
  const ir::Values offsets = tile_offsets(call, tiling);
  const ir::Attributes attributes = access_attributes(call, OpKind::Store);
  ir::Builder build = call.ev.builder();
  if (tile->type.is_scalar()) {
    build.scatter(tiling.array, offsets, tile, nullptr, attributes);
    return;
  }
  std::vector<int> back(tiling.order.size());
  for (int axis = 0; axis < tile->rank(); ++axis) back[tiling.order[axis]] = axis;
  build.store(tiling.array, offsets, build.permute(tile, back), attributes);
}

Object count_tiles(Call& call, const Tiling& tiling) {
  Evaluator& ev = call.ev;
  const int axis = axis_in(ev, call["axis"], tiling.array->rank());
  const Object extent =
      CuTile::of(ev).measure(ev, tiling.array, OpKind::Extent, tiling.order[axis]);
  return cast_to(ev, ev.call(arithmetic_functions().at("cdiv"), {{extent, tiling.steps[axis]}}),
                 DType::I32);
}

Elements find_elements(Call& call, Value* array, const Objects& indices) {
  Evaluator& ev = call.ev;
  Inference& inference = CuTile::of(ev).inference;
  Elements elements{.array = array, .unchecked = !call.flag("check_bounds", true)};
  if (std::ssize(indices) != array->rank())
    ev.fail(
        cat("the array has rank ", array->rank(), ", but ", indices.size(), " indices are given"));
  for (const Object& index : indices) {
    const Value* value = elements.indices.emplace_back(tile_operand(ev, index, "an index"));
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

Elements indexed_elements(Call& call) {
  const Objects indices = eval::tuple_or_single(call["indices"]);
  return find_elements(call, array_operand(call, "array", static_cast<int>(indices.size())),
                       indices);
}

Object gather_elements(Call& call, const Elements& at) {
  Value* padding = call.ev.builder().constant(padding_argument(call, at.array->dtype()));
  if (call.has("padding_value")) {
    padding = implicit_cast(call.ev, call["padding_value"], at.array->dtype(), "`padding_value`");
    padding = broadcast_to(call.ev, padding, at.shape, "`padding_value`");
  }
  return call.ev.builder().gather(at.array, at.indices, at.shape, at.mask, padding,
                                  element_attributes(call, at, OpKind::Load));
}

Object scatter_elements(Call& call, const Elements& at) {
  Value* values = spread_value(call, call.has("tile") ? "tile" : "value", at);
  call.ev.builder().scatter(at.array, at.indices, values, at.mask,
                            element_attributes(call, at, OpKind::Store));
  return {};
}

Object update_elements(Call& call, const Elements& at, AtomicKind kind, MemoryOrder usual) {
  Evaluator& ev = call.ev;
  const DType dtype = at.array->dtype();
  const bool compares = kind == AtomicKind::CompareExchange;
  const std::string_view name = compares ? "desired" : "update";
  const DType given = operand_type(ev, call[name], call.describe(name)).dtype;
  if (ir::is_integer(given) && kind != AtomicKind::Add)
    CuTile::of(ev).inference.used_as(at.array, given);
  if (!supports(kind, dtype))
    ev.fail(cat('`', call.function, "` does not apply to an array of ", dtype));
  if (kind >= AtomicKind::And && kind <= AtomicKind::Xor && given != dtype)
    ev.fail(cat(call.describe(name), " must be ", dtype, ", like the array, not ", given));
  Value* values = spread_value(call, name, at);
  Value* expected = compares ? spread_value(call, "expected", at) : nullptr;
  ir::Attributes attributes = element_attributes(call, at, OpKind::Atomic, usual);
  attributes.atomic = kind;
  return ev.builder().atomic(at.array, at.indices, values, at.mask, attributes, expected);
}

Value* stored_value(Call& call, std::string_view name, Value* array) {
  const DType dtype = operand_type(call.ev, call[name], call.describe(name)).dtype;
  if (!call[name].is_number() && dtype != array->dtype()) {
    CuTile::of(call.ev).inference.used_as(array, dtype);
    CuTile::of(call.ev).inference.used_as(call[name], array->dtype());
  }
  return implicit_cast(call.ev, call[name], array->dtype(), call.describe(name));
}

ir::Scalar padding_argument(const Call& call, DType dtype) {
  static const std::map<std::string, double> kValues = {
      {"UNDETERMINED", 0}, {"ZERO", 0},           {"NEG_ZERO", -0.0},
      {"NAN", NAN},        {"POS_INF", INFINITY}, {"NEG_INF", -INFINITY}};
  const std::string mode = enum_argument(call, "padding_mode", "PaddingMode", "UNDETERMINED");
  if (!ir::is_float(dtype) && mode != "UNDETERMINED" && mode != "ZERO")
    call.ev.fail(cat("an array of ", dtype, " cannot be padded with ", mode));
  return ir::Scalar::of_float(dtype, kValues.at(mode));
}

ir::Attributes access_attributes(const Call& call, OpKind kind, MemoryOrder usual) {
  if (call.has("latency") && (call.integer("latency") < 1 || call.integer("latency") > 10))
    call.ev.fail("`latency` must be between 1 and 10", ErrorKind::Value);
  call.flag("allow_tma");
  ir::Attributes attributes{.order = usual, .in_bounds = !call.flag("check_bounds", true)};
  read_ordering(call, kind, attributes);
  return attributes;
}

}  // namespace tilec::cutile
