#include <algorithm>

#include "frontend/warp/dialect.hpp"
#include "frontend/warp/tiles.hpp"
#include "support/limits.hpp"

namespace tilec::warp {
namespace {

using Kind = Type::Kind;

Type tile_type(Evaluator& ev, Type element, const Shape& shape) {
  int64_t count = 1;
  for (const int64_t extent : shape) {
    if (extent <= 0 || extent > limits::kTileElements || (count *= extent) > limits::kTileElements)
      ev.fail(cat("a tile has from 1 to ", limits::kTileElements, " elements"), ErrorKind::Value);
  }
  if (shape.empty() || (shape.size() > 4 && !Warp::of(ev).in_library))
    ev.fail("a tile has 1 to 4 dimensions", ErrorKind::Value);
  return Type::of(Kind::Tile, std::move(element), shape);
}

/// An index for each of `rank` axes; zeros if there are none.
Values offsets_argument(const Call& call, int rank, bool may_be_short = false) {
  Evaluator& ev = call.ev;
  Values offsets;
  if (call.has("offset")) {
    for (const Object& offset : eval::tuple_or_single(call["offset"]))
      offsets.push_back(integer_value(ev, offset, "an offset"));
    if (may_be_short ? std::ssize(offsets) > rank : std::ssize(offsets) != rank)
      ev.fail(cat(call.describe("offset"), " has ", offsets.size(), " items, but there are ", rank,
                  " dimensions"),
              ErrorKind::Value);
  }
  offsets.resize(rank, ev.builder().integer(0));
  return offsets;
}

Object load(Call& call) {
  Evaluator& ev = call.ev;
  const Array& array = call.get<Array>("a");
  const Type type = tile_type(ev, array.type.element(), shape_argument(ev, call["shape"]));
  if (type.rank() != array.type.rank())
    ev.fail(cat("cannot load ", type, " from ", array.type), ErrorKind::Value);
  const Values offsets = offsets_argument(call, type.rank());
  Values planes = array.planes(ev);
  for (Value*& plane : planes)
    plane = ev.builder().load(plane, offsets, type.shape, nullptr,
                              {.in_bounds = !call.flag("bounds_check", true)});
  return make<Tile>(type, planes);
}

Object store(Call& call) {
  Evaluator& ev = call.ev;
  const Array& array = call.get<Array>("a");
  const Tile& tile = call.get<Tile>("t");
  const Values offsets = offsets_argument(call, tile.type.rank());
  const Values targets = array.planes(ev);
  const Values planes = tile.read(ev);
  for (size_t i = 0; i < planes.size(); ++i)
    ev.builder().store(targets[i], offsets, planes[i],
                       {.in_bounds = !call.flag("bounds_check", true)});
  return {};
}

Object full(Call& call) {
  Evaluator& ev = call.ev;
  const Type type = tile_type(ev, type_of(call["value"]), shape_argument(ev, call["shape"]));
  Values planes = flatten(ev, call["value"]);
  for (Value*& plane : planes) plane = ev.builder().broadcast(plane, type.shape);
  return make<Tile>(type, planes);
}

Object coordinate(Call& call) {
  const Type type =
      tile_type(call.ev, Type::scalar(DType::I32), shape_argument(call.ev, call["shape"]));
  return make<Tile>(type, Values{call.ev.builder().coordinate(
                              type.shape, static_cast<int>(call.integer("axis")))});
}

Object of_lanes(Call& call) {
  Evaluator& ev = call.ev;
  const Type type = tile_type(ev, type_of(call["x"]), {Warp::of(ev).launch.block_dim});
  Values planes = flatten(ev, call["x"]);
  for (Value*& plane : planes)
    plane = ev.builder().value(OpKind::LanesToTile, {plane},
                               ir::Type::tile(plane->dtype(), type.shape));
  return make<Tile>(type, planes, true);
}

/// A tile of vectors or matrices as a tile of their scalars, whose first axes are the elements'.
Object expand(Call& call) {
  const Tile& tile = call.get<Tile>("t");
  ir::Builder build = call.ev.builder();
  Value* all = nullptr;
  for (Value* plane : tile.read(call.ev))
    all = all == nullptr ? plane : build.concat(all, plane, 0);
  Shape shape = tile.type.element().shape;
  shape.push_back(tile.shape()[0]);
  return make<Tile>(tile_type(call.ev, tile.type.element().element(), shape),
                    Values{build.reshape(all, shape)}, true);
}

Value* first_along(ir::Builder& build, Value* tile, int axis) {
  Shape shape = tile->shape();
  shape[axis] = 1;
  Value* first = build.extract(tile, build.origin(tile), shape);
  if (shape.size() > 1) shape.erase(shape.begin() + axis);
  return build.reshape(first, shape);
}

/// Combines along an axis by `op`, or else adds each scalar of the elements on its own.
Object combine(Call& call, OpKind kind) {
  Evaluator& ev = call.ev;
  const Tile& tile = call.get<Tile>("t");
  const int64_t given = call.integer("axis");
  const int rank = tile.type.rank();
  if (given < -rank || given >= rank)
    ev.fail(cat(tile.type, " has no axis ", given), ErrorKind::Value);
  const int axis = static_cast<int>(given < 0 ? given + rank : given);
  Values planes = tile.read(ev);
  ir::Builder build = ev.builder();
  if (call.has("op")) {
    const ir::Op& op = build.collective(kind, planes, axis);
    const Values arguments = op.region().argument_values();
    const auto middle = arguments.begin() + std::ssize(planes);
    const Type& element = tile.type.element();
    ev.in_region(op.region(), [&] {
      const Object made = ev.call(call["op"], {{unflatten(element, {arguments.begin(), middle}),
                                                unflatten(element, {middle, arguments.end()})}});
      op.region().yields = flatten(ev, conform(ev, made, element, "the result of the operator"));
      return Object();
    });
    planes = op.result_values();
  } else {
    const std::vector<bool> is_summed = summed_leaves(tile.type.element());
    for (size_t i = 0; i < planes.size(); ++i)
      planes[i] = is_summed[i] ? build.combine(kind, planes[i], axis, OpKind::Add)
                               : first_along(build, planes[i], axis);
  }
  for (Value*& plane : planes) {
    if (plane->rank() == 0) plane = build.broadcast(plane, {1});
  }
  return make<Tile>(Type::of(Kind::Tile, tile.type.element(), planes[0]->shape()), planes);
}

/// `c + a b`, summed in the type of `c`.
Object multiply(Call& call) {
  Evaluator& ev = call.ev;
  Values operands;
  for (const char* name : {"a", "b", "c"}) {
    const Tile& tile = call.get<Tile>(name);
    if (tile.type.rank() != 2 || !Type{.name = "Scalar"}.accepts(tile.type.element()))
      ev.fail(cat("a matrix product takes 2D tiles of numbers, not ", tile.type));
    operands.push_back(tile.read(ev)[0]);
  }
  auto [a, b, c] = std::tuple(operands[0], operands[1], operands[2]);
  if (a->shape()[1] != b->shape()[0] || c->shape() != Shape{a->shape()[0], b->shape()[1]})
    ev.fail(cat("cannot multiply ", type_name(call["a"]), " by ", type_name(call["b"]), " into ",
                type_name(call["c"])),
            ErrorKind::Value);
  if (c->dtype() == DType::BF16) ev.fail("a matrix product cannot be summed in bfloat16");
  ir::Builder build = ev.builder();
  const bool is_native =
      a->dtype() == b->dtype() && ir::is_narrow_float(a->dtype()) && c->dtype() == DType::F32;
  if (!is_native) {
    a = build.cast(a, c->dtype());
    b = build.cast(b, c->dtype());
  }
  return make<Tile>(call.get<Tile>("c").type, Values{build.matmul(a, b, c)});
}

/// One of the IR's whole-tile algorithms, on the planes of some tiles. It gives a tile like the
/// last.
Object algorithm(Call& call, OpKind kind, ir::Attributes attributes = {}) {
  const Objects tiles = call.rest("tiles");
  Values planes;
  for (const Object& tile : tiles)
    std::ranges::copy(tile.as<Tile>()->read(call.ev), std::back_inserter(planes));
  Type type = tiles.back().as<Tile>()->type;
  if (kind == OpKind::SortOrder) type = Type::of(Kind::Tile, Type::scalar(DType::I32), type.shape);
  std::vector<ir::Type> results;
  for (const Leaf& leaf : leaves_of(type.element()))
    results.push_back(ir::Type::tile(leaf.dtype, type.shape));
  const ir::Op& op = call.ev.builder().create(kind, planes, results, std::move(attributes));
  return make<Tile>(type, op.result_values());
}

Object concatenate(Call& call) {
  const Tile& first = call.get<Tile>("a");
  Values planes = first.read(call.ev);
  const Values others = call.get<Tile>("b").read(call.ev);
  for (size_t i = 0; i < planes.size(); ++i)
    planes[i] =
        call.ev.builder().concat(planes[i], others[i], static_cast<int>(call.integer("axis")));
  return make<Tile>(Type::of(Kind::Tile, first.type.element(), planes[0]->shape()), planes);
}

std::shared_ptr<Tile> window(const Call& call, const Tile& tile, const Shape& shape) {
  const Values offsets = offsets_argument(call, tile.type.rank(), true);
  bool fits = shape.size() == offsets.size();
  for (size_t axis = 0; fits && axis < shape.size(); ++axis) {
    const ir::Int start = Object(offsets[axis]).integer().value_or(0);
    fits = shape[axis] > 0 && start >= 0 && start + shape[axis] <= tile.shape()[axis];
  }
  if (!fits)
    call.ev.fail(cat("a part of shape ", ir::shape_text(shape), " at this offset does not fit in ",
                     tile.type),
                 ErrorKind::Value);
  View view{View::Kind::Window, {}, shape, Shape(shape.size(), 1)};
  for (Value* offset : offsets)
    view.starts.emplace_back(call.ev.builder().cast(offset, DType::I32));
  return tile.view(call.ev, view);
}

Object part(Call& call) {
  Tile& tile = call.get<Tile>("t");
  if (call.has("shape")) return window(call, tile, shape_argument(call.ev, call["shape"]));
  Objects offsets = eval::tuple_or_single(call["offset"]);
  for (const Object& offset : offsets) {
    if (offset.integer().value_or(0) < 0)
      call.ev.fail("an offset cannot be negative", ErrorKind::Value);
  }
  if (std::ssize(offsets) < tile.type.rank())
    offsets.push_back(make<eval::Slice>(Object(), Object(), Object()));
  Object view = tile.item(call.ev, eval::make_tuple(offsets));
  if (view.as<Tile>() == nullptr)
    call.ev.fail("a view with an offset on every axis needs a `shape`", ErrorKind::Value);
  return view;
}

Object assign(Call& call) {
  const Tile& target = call.get<Tile>("dst");
  const Type& given = call.get<Tile>("src").type;
  const Type& element = target.type.element();
  Object source = call["src"];
  if (element.is(Kind::Scalar) && given.element().is(Kind::Scalar) && element != given.element()) {
    source = map_tiles(call.ev, {source}, [&](const Objects& scalars) {
      return cast_scalar(call.ev, scalars[0], element.dtype);
    });
  }
  window(call, target, given.shape)->write(call.ev, source);
  return {};
}

Object reshape(Call& call) {
  const Tile& tile = call.get<Tile>("t");
  Shape shape;
  for (const Object& extent : eval::tuple_or_single(call["shape"]))
    shape.push_back(call.ev.constant_int(extent, "an extent"));
  const int64_t count = ir::element_count(tile.shape());
  const auto open = std::ranges::find(shape, -1);
  if (open != shape.end() && ir::element_count(shape) != 0)
    *open = count / -ir::element_count(shape);
  if (ir::element_count(tile_type(call.ev, {}, shape).shape) != count)
    call.ev.fail(cat("cannot reshape ", tile.type, " to ", repr(call["shape"])), ErrorKind::Value);
  return tile.view(call.ev, {View::Kind::Reshape, {}, shape});
}

Object transpose(Call& call) {
  const Tile& tile = call.get<Tile>("a");
  if (tile.type.rank() != 2)
    call.ev.fail(cat("only a 2D tile can be transposed, not ", tile.type), ErrorKind::Value);
  return tile.view(call.ev, {View::Kind::Transpose, {}, {tile.shape()[1], tile.shape()[0]}});
}

Object broadcast(Call& call) {
  const Tile& tile = call.get<Tile>("a");
  const Shape shape = tile_type(call.ev, {}, shape_argument(call.ev, call["shape"])).shape;
  const auto spreads = [](int64_t from, int64_t to) { return from == 1 || from == to; };
  if (shape.size() < tile.shape().size() ||
      !std::equal(tile.shape().rbegin(), tile.shape().rend(), shape.rbegin(), spreads))
    call.ev.fail(cat("cannot broadcast ", tile.type, " to ", ir::shape_text(shape)),
                 ErrorKind::Value);
  return tile.view(call.ev, {View::Kind::Broadcast, {}, shape});
}

Builtin lane_value(const char* name, OpKind kind) {
  return {name, "", [kind](Call& call) -> Object {
            return call.ev.builder().value(kind, {}, ir::Type::scalar(DType::I32));
          }};
}

}  // namespace

const Members& tile_functions() {
  static const Members kFunctions = eval::members({
      {"_load", "a, shape, offset, bounds_check", load},
      {"tile_view", "t, offset, shape?", part},
      {"tile_assign", "dst, src, offset?", assign},
      {"tile_reshape", "t, shape", reshape},
      {"tile_transpose", "a", transpose},
      {"tile_broadcast", "a, shape", broadcast},
      {"tile_map", "op, *operands, a?, b?",
       [](Call& call) {
         Objects operands = call.rest("operands");
         for (const char* name : {"a", "b"}) {
           if (call.has(name)) operands.push_back(call[name]);
         }
         return map_tiles(call.ev, operands, [&](const Objects& elements) {
           return call.ev.call(call["op"], {elements});
         });
       }},
      {"_store", "a, t, offset, bounds_check", store},
      {"_full", "shape, value", full},
      {"_coordinate", "shape, axis", coordinate},
      {"_lanes", "x", of_lanes},
      {"_expand", "t", expand},
      {"_reduce", "op, t, axis", [](Call& call) { return combine(call, OpKind::Reduce); }},
      {"_scan", "op, t, axis", [](Call& call) { return combine(call, OpKind::Scan); }},
      {"_multiply", "a, b, c", multiply},
      {"_cholesky", "*tiles", [](Call& call) { return algorithm(call, OpKind::Cholesky); }},
      {"_substitute", "*tiles, transposed",
       [](Call& call) {
         return algorithm(call, OpKind::TriangularSolve,
                          {.reverse = call.flag("transposed", false)});
       }},
      {"_transform", "*tiles", [](Call& call) { return algorithm(call, OpKind::Fourier); }},
      {"_sort_order", "*tiles", [](Call& call) { return algorithm(call, OpKind::SortOrder); }},
      {"_concatenate", "a, b, axis", concatenate},
      {"_in_memory", "t", [](Call& call) { return call.get<Tile>("t").lent(call.ev); }},
      {"_snapshot", "t", [](Call& call) { return call.get<Tile>("t").snapshot(call.ev); }},
      lane_value("_lane", OpKind::LaneId),
      lane_value("_active_lanes", OpKind::ActiveLanes),
  });
  return kFunctions;
}

}  // namespace tilec::warp
