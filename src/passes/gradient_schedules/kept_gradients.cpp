#include "passes/gradient_schedules/kept_gradients.hpp"

#include <algorithm>

#include "analysis/dependences.hpp"
#include "ir/access.hpp"
#include "passes/autodiff/buffers.hpp"
#include "passes/gradient_schedules/sums.hpp"

namespace tilec::passes::schedules {

using ir::Builder;
using ir::DType;
using ir::Op;
using ir::OpKind;
using ir::Value;
using ir::Values;

namespace {

std::vector<size_t> ignored_axes(const Op& load, size_t rank) {
  const analysis::Sources sources(load);
  std::vector<size_t> axes;
  for (size_t axis = 0; axis < rank; ++axis) {
    if (!sources.grid_axes.contains(static_cast<int>(axis))) axes.push_back(axis);
  }
  return axes;
}

/// The same elements, under a first axis of extent 1.
Value* with_leading_axis(Builder& host, Value* array) {
  const ir::Type count = ir::Type::scalar(DType::I64);
  Values operands = {host.value(OpKind::RawMemory, {array}, ir::Type::array(array->dtype(), 1)),
                     host.integer(0, DType::I64)};
  for (const OpKind kind : {OpKind::Extent, OpKind::Stride}) {
    operands.push_back(host.integer(1, DType::I64));
    for (int axis = 0; axis < array->rank(); ++axis)
      operands.push_back(host.value(kind, {array}, count, {.axis = axis}));
  }
  return host.value(OpKind::View, operands, ir::Type::array(array->dtype(), array->rank() + 1));
}

}  // namespace

const Op* kept_load(const ir::Kernel& backward, const Value* taken) {
  constexpr int kMostRank = 4;  // that leaves a tensor map one more axis
  const Op* guard = taken->made_by(OpKind::If);
  const Op* unmarked =
      guard != nullptr ? guard->region().yields[taken->index()]->made_by(OpKind::Select) : nullptr;
  const Op* load = unmarked != nullptr ? unmarked->operands[1]->made_by(OpKind::Load) : nullptr;
  if (load == nullptr || guard->parent != backward.body.get() || backward.launch.block_dim > 0)
    return nullptr;
  const Value* gradient = load->operands[0];
  const auto marks_it = [&](const ir::Parameter& each) {
    return each.marks && !each.marks->always && each.marks->gradient == gradient->index();
  };
  const bool is_kept = gradient->op == nullptr &&
                       std::ranges::any_of(backward.parameters, marks_it) &&
                       accesses_of(backward, gradient).size() == 1;
  return is_kept && is_null_guard(guard->region(), gradient) && gradient->rank() <= kMostRank &&
                 std::ranges::all_of(ir::Access(*load).indices(),
                                     [&](const Value* offset) {
                                       return suits_host(offset) && !is_inside(offset, *guard);
                                     })
             ? load
             : nullptr;
}

Value* hand_over_kept(Plan& plan, Builder& build, Value* taken, const Op& load) {
  const Value* gradient = load.operands[0];
  const Count fact = plan.launch_fact();
  Count copies = {&plan.host, plan.host.cast(fact.negated().value, DType::I64)};
  for (const size_t axis : ignored_axes(load, plan.grid.size())) copies = copies * plan.grid[axis];
  Values extents = {copies.value};
  for (int axis = 0; axis < gradient->rank(); ++axis)
    extents.push_back(plan.extent(gradient, axis).value);
  Value* copy = plan.temporary("taken_" + gradient->name, gradient->dtype(), extents);

  Values ids;
  Values grid;
  for (int axis = 0; axis < std::ssize(plan.grid); ++axis) {
    ids.push_back(grid_value(build, OpKind::BlockId, axis).value);
    grid.push_back(grid_value(build, OpKind::GridExtent, axis).value);
  }
  Values offsets = ir::Access(load).indices();
  offsets.insert(offsets.begin(), place_of_copy(build, load, ids, grid).value);
  ir::Shape shape = taken->shape();
  shape.insert(shape.begin(), 1);
  plan.idle_under_fact.insert(plan.first.receive(copy));
  build.store(plan.first.receive(copy), offsets, build.reshape(taken, shape));

  Value* own = plan.arguments[gradient->index()];
  Value* source = autodiff::choose(
      plan.host, fact.value, [&](Builder& host) { return Values{with_leading_axis(host, own)}; },
      [&](Builder&) { return Values{copy}; })[0];
  source->name = "handed_" + gradient->name;
  return source;
}

Count place_of_copy(Builder& build, const Op& load, const Values& ids, const Values& extents) {
  Count place = number(build, 0);
  for (const size_t axis : ignored_axes(load, ids.size()))
    place = place * extents[axis] + ids[axis];
  return place;
}

}  // namespace tilec::passes::schedules
