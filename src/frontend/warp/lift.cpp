#include <algorithm>

#include "frontend/warp/dialect.hpp"
#include "frontend/warp/rewrites.hpp"
#include "frontend/warp/tiles.hpp"
#include "ir/lift.hpp"

namespace tilec::warp {

using ir::Builder;
using ir::Op;

namespace {

/// Beside a tile with an element for each lane, a lane's own scalar meets its own element.
Objects with_lane_values(Evaluator& ev, Objects operands) {
  const auto model = std::ranges::find_if(operands, [&](const Object& operand) {
    const auto* tile = operand.as<Tile>();
    return tile != nullptr && tile->of_lanes() &&
           tile->shape().back() == Warp::of(ev).launch.block_dim;
  });
  if (model == operands.end()) return operands;
  const Object shape = eval::shape_tuple(model->as<Tile>()->shape());
  for (Object& operand : operands) {
    if (is_constant(operand) || !(operand.is_data() || type_of(operand).is_packed())) continue;
    const Object lanes = ev.call(tile_functions().at("_lanes"), {{operand}});
    operand = ev.call(tile_functions().at("tile_broadcast"), {{lanes, shape}});
  }
  return operands;
}

}  // namespace

Object map_tiles(Evaluator& ev, const Objects& operands,
                 const std::function<Object(const Objects&)>& function) {
  const Objects inputs = with_lane_values(ev, operands);
  const Tile* first = nullptr;
  bool of_lanes = false;
  Values planes;
  for (const Object& operand : inputs) {
    const auto* tile = operand.as<Tile>();
    if (tile == nullptr) continue;
    if (first == nullptr) first = tile;
    if (tile->shape() != first->shape())
      ev.fail(cat("the shapes of ", first->type, " and ", tile->type,
                  " differ; `wp.tile_broadcast` makes them agree"));
    of_lanes = of_lanes || tile->of_lanes();
    std::ranges::copy(tile->read(ev), std::back_inserter(planes));
  }
  if (first == nullptr) ev.fail("at least one argument must be a tile");

  // The scalar code is the body of an operation that lasts only until it is lifted.
  const std::unique_ptr<Op, void (*)(Op*)> holder(&ev.builder().create(OpKind::Custom, {}),
                                                  [](Op* op) { op->erase(); });
  ir::Region& code = holder->add_region();
  Objects elements = inputs;
  for (Object& element : elements) {
    const auto* tile = element.as<Tile>();
    if (tile == nullptr) continue;
    Values leaves;
    for (const Leaf& leaf : leaves_of(tile->type.element()))
      leaves.push_back(code.add_argument(ir::Type::scalar(leaf.dtype)));
    element = unflatten(tile->type.element(), leaves);
  }
  const Object result = ev.in_region(code, [&] {
    const Object made = function(elements);
    if (!made.is_none()) code.yields = flatten(ev, made);
    return made.is_none() ? made : type_object(type_of(made));
  });
  Builder build = ev.builder();
  promote_buffers(code);  // a custom gradient gathers its sums in them
  const Values results = ir::lift(build, code, planes);
  if (result.is_none()) return {};
  return make<Tile>(Type::of(Type::Kind::Tile, type_argument(ev, result), first->shape()), results,
                    of_lanes);
}

}  // namespace tilec::warp
