#include "passes/gradient_schedules/handover.hpp"

#include "ir/control.hpp"
#include "passes/autodiff/buffers.hpp"
#include "passes/gradient_schedules/kept_gradients.hpp"

namespace tilec::passes::schedules {
namespace {

using ir::Builder;
using ir::DType;
using ir::Op;
using ir::OpKind;
using ir::Value;
using ir::Values;

autodiff::Place row(Builder& build, Value* rows, Value* unit, const ir::Shape& of) {
  if (rows->rank() == 1) return {rows, {unit}, build.boolean(true), {}, {.in_bounds = true}};
  autodiff::Place place = {
      rows, build.origin(rows), nullptr, ir::squeezed(of), {.in_bounds = true}};
  place.indices[0] = unit;
  place.shape.insert(place.shape.begin(), 1);
  return place;
}

/// A counting sort, with a block for each list. `keys` holds each unit's list, from 1, or zero.
Launch sort_units(Plan& plan, Value* keys, Value* lists, const Handover& handover) {
  constexpr int64_t kChunk = 256;
  Launch launch = plan.start("unit_lists");
  launch.grid = {lists};
  launch.kernel.launch.most_rank = 1;
  Builder build(*launch.kernel.body, launch.kernel.location);
  Value* all = launch.receive(keys, {"keys", keys->type});
  Value* order = launch.receive(handover.order, {"order", handover.order->type});
  Value* bounds = launch.receive(handover.bounds, {"bounds", handover.bounds->type});
  const Count list = grid_value(build, OpKind::BlockId, 0);
  Value* own = (list + 1).value;
  Value* chunks = Count{&build, build.extent(all, 0)}.ceil_div(kChunk).as(DType::I32).value;
  // Gives `before` plus the number of units that `choose` picks, a chunk at a time.
  const auto count = [&](Value* before, const std::function<Count(Count, Count, Count)>& choose) {
    return autodiff::repeat(
        build, chunks, {before}, [&](Builder& inner, Value* chunk, const Values& so_far) {
          const Count first = Count{&inner, chunk} * kChunk;
          const Count picked = choose({&inner, inner.load(all, {first.value}, {kChunk})}, first,
                                      {&inner, so_far[0]});
          return Values{(Count{&inner, so_far[0]} +
                         inner.combine(OpKind::Reduce, picked.as(DType::I32).value, 0, OpKind::Add))
                            .value};
        })[0];
  };
  Value* start = count(build.integer(0),
                       [&](Count key, Count, Count) { return key.is_positive().also(key < own); });
  Value* end = count(start, [&](Count key, Count first, Count placed) {
    Builder& inner = *key.build;
    const Count is_own = key.apply(OpKind::Eq, own);
    const Count place =
        placed + inner.combine(OpKind::Scan, is_own.as(DType::I32).value, 0, OpKind::Add) - 1;
    inner.scatter(order, {place.value}, (first + inner.coordinate({kChunk}, 0)).value,
                  is_own.value);
    return is_own;
  });
  build.scatter(bounds, {list.value, build.integer(0)}, start);
  build.scatter(bounds, {list.value, build.integer(1)}, end);
  return launch;
}

}  // namespace

Value* Handovers::most_trips(Op& loop) {
  Value*& most = most_trips_[&loop];
  if (most != nullptr) return most;
  const Value* trips = ir::Loop(loop).stop();
  most = autodiff::repeat(
      plan_.host, plan_.blocks.value, {plan_.host.integer(0, DType::I64)},
      [&](Builder& inner, Value* block, const Values& so_far) {
        Value* own = on_host(plan_, inner, trips, digits({&inner, block}, plan_.grid));
        return Values{Count{&inner, so_far[0]}.at_least(own).value};
      })[0];
  most->name = "most_trips";
  const Count most_units = number(plan_.host, INT32_MAX, DType::I64);
  const Count fits = Count{&plan_.host, most} <= most_units / plan_.blocks.at_least(1);
  plan_.host.create(
      OpKind::Require, {fits.value}, {},
      {.text = "the blocks make too many trips for this gradient, unless it has one_launch=True"});
  return most;
}

Handover Handovers::make(const Ownership& ownership) {
  Op& anchor = *ownership.anchor;
  Handover handover = {.units = plan_.blocks.value};
  Builder build = Builder::before(anchor);
  Count unit = number(build, 0);
  for (int axis = std::ssize(plan_.grid) - 1; axis >= 0; --axis) {
    unit = unit * grid_value(build, OpKind::GridExtent, axis);
    unit = unit + grid_value(build, OpKind::BlockId, axis);
  }
  if (ownership.unit_loop != nullptr) {
    handover.most_trips = most_trips(*ownership.unit_loop);
    handover.units = (plan_.blocks * handover.most_trips).named("units").value;
    unit = unit * plan_.first.receive(handover.most_trips) + ir::Loop(*ownership.unit_loop).index();
  }
  unit = unit.named("unit");
  for (Value* value : ownership.handed) {
    const bool turns = value == ownership.turned;
    Value*& rows = rows_[{value, anchor.parent, turns}];
    if (const Op* load = rows == nullptr && !turns ? kept_load(plan_.first.kernel, value) : nullptr)
      rows = hand_over_kept(plan_, build, value, *load);
    if (rows == nullptr) {
      hoist_before(anchor, value);
      Value* tile = value;
      if (turns) tile = build.transpose(build.reshape(value, ir::squeezed(value->shape())));
      Values extents = {handover.units};
      for (const int64_t extent : ir::squeezed(tile->shape()))
        extents.push_back(plan_.host.integer(extent));
      rows = plan_.temporary("handed_" + (value->name.empty() ? "tile" : value->name),
                             value->dtype(), extents);
      const autodiff::Place place =
          row(build, plan_.first.receive(rows), unit.value, tile->shape());
      place.write(build, build.reshape(tile, place.shape));
    }
    handover.rows[value] = rows;
  }
  if (ownership.has_lists) make_lists(ownership, unit, handover);
  return handover;
}

void Handovers::make_lists(const Ownership& ownership, Count unit, Handover& handover) {
  Builder& build = *unit.build;
  Count lists = number(plan_.host, 1, DType::I64);
  Count list = number(build, 0, DType::I64);
  Count is_inside = {&build, build.boolean(true)};
  for (const Key& key : ownership.keys) {
    if (key.kind != Key::Kind::Listed) continue;
    Value* offset = ownership.sums[0].offsets[key.axis];
    hoist_before(*ownership.anchor, offset);
    const Count tiles = count_tiles(plan_, ownership, key.axis, key.extent);
    const Count tile = Count{&build, offset} / key.extent;
    Value* limit = plan_.first.receive(tiles.value);
    is_inside = is_inside.also((tile + 1).is_positive()).also(tile < limit);
    list = list * limit + tile;
    lists = lists * tiles;
  }
  const std::string& name = ownership.sums[0].gradient->name;
  Value* keys = plan_.temporary(name + "_keys", DType::I32, {handover.units}, true);
  build.scatter(plan_.first.receive(keys), {unit.value},
                (list + 1).only_if(is_inside).as(DType::I32).value);
  handover.order = plan_.temporary(name + "_order", DType::I32, {handover.units});
  handover.bounds =
      plan_.temporary(name + "_bounds", DType::I32, {lists.value, plan_.host.integer(2)});
  plan_.later.push_back(sort_units(plan_, keys, lists.value, handover));
}

Count count_tiles(Plan& plan, const Ownership& ownership, int axis, int64_t extent) {
  Count longest = plan.extent(ownership.sums[0].gradient, axis);
  for (const Sum& sum : std::span(ownership.sums).subspan(1))
    longest = longest.at_least(plan.extent(sum.gradient, axis));
  return longest.ceil_div(extent).named(cat("tiles", axis));
}

Value* read_row(Builder& build, Value* rows, Value* unit, const ir::Type& type) {
  return build.reshape(row(build, rows, unit, type.shape).read(build), type.shape);
}

}  // namespace tilec::passes::schedules
