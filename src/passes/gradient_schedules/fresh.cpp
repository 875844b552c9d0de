#include "passes/gradient_schedules/fresh.hpp"

#include <algorithm>

#include "analysis/integers.hpp"
#include "ir/access.hpp"
#include "ir/control.hpp"
#include "passes/autodiff/autodiff.hpp"
#include "passes/gradient_schedules/sums.hpp"

namespace tilec::passes::schedules {
namespace {

using analysis::Affine;
using ir::Builder;
using ir::DType;
using ir::Op;
using ir::OpKind;
using ir::Value;

/// Follows the tiles that one Store writes, over all blocks and trips.
class Cover {
 public:
  Cover(Plan& plan, const Op& store, const analysis::Integers& integers)
      : plan_(plan), store_(store), integers_(integers) {}

  /// Nothing, if it may write an element twice. Otherwise, on the host, whether it writes them all.
  std::optional<Count> find() {
    const ir::Access access(store_);
    Count all = plan_.blocks.is_positive();
    for (int axis = 0; axis < access.array()->rank(); ++axis) {
      const int64_t extent = access.tile().shape[axis];
      Value* tiles = count_tiles(integers_.form(access.indices()[axis]), extent);
      if (tiles == nullptr) return std::nullopt;
      const Count reach = Count{&plan_.host, tiles}.wide() * extent;
      all = all.also(plan_.extent(access.array(), axis) <= reach);
    }
    for (const ir::Region* region = store_.parent->parent->parent; region->parent != nullptr;
         region = region->parent->parent) {
      if (ir::Loop::matches(*region->parent)) {
        if (region->arguments.empty() || !counters_.contains(region->argument(0)))
          return std::nullopt;
      } else if (!is_null_guard(*region, access.array())) {
        all = all.also(0);
      }
    }
    return all;
  }

 private:
  /// On the host, how many tiles an offset goes through, edge to edge from the first; or null.
  Value* count_tiles(const Affine& offset, int64_t extent) {
    if (offset.terms.empty()) return plan_.host.integer(offset.constant == 0 ? 1 : 0);
    for (const auto& [atom, step] : offset.terms) {
      const Value* counter = atom.value;
      if (counter == nullptr || std::abs(step) != extent) continue;
      Affine lowest = offset.plus({{{atom, 1}}}, -step);
      Value* count = nullptr;
      if (const Op* id = counter->made_by(OpKind::BlockId); id != nullptr && step > 0) {
        count = plan_.grid.at(id->attributes.axis);
      } else if (const Value* trips = trips_of(counter)) {
        if (step < 0) lowest = lowest.plus(integers_.form(trips), step).plus({{}, extent});
        count = on_host(plan_, plan_.host, trips, {});
      }
      if (count != nullptr && lowest.terms.empty() && lowest.constant == 0 &&
          counters_.insert(counter).second)
        return count;
    }
    return nullptr;
  }

  /// Of the loop whose index this is, if they are the same in every block.
  const Value* trips_of(const Value* index) const {
    Op* loop = index->op == nullptr ? index->region->parent : nullptr;
    if (loop == nullptr || index->index() != 0 || !counts_from_zero(*loop)) return nullptr;
    const Value* trips = ir::Loop(*loop).stop();
    return integers_.is_fixed(trips) && suits_host(trips) ? trips : nullptr;
  }

  Plan& plan_;
  const Op& store_;
  const analysis::Integers& integers_;
  std::set<const Value*> counters_;
};

}  // namespace

void store_fresh_gradients(Plan& plan) {
  ir::Kernel& kernel = plan.first.kernel;
  const analysis::Integers integers(kernel);
  ir::ValueMap zeros;
  for (const Value* gradient : plan.fresh) {
    // The sweep's update is a Load and a Store where gradients lie apart, and otherwise an Atomic.
    const std::vector<Op*> update = accesses_of(kernel, gradient);
    if (update.size() != 3 || update[0]->kind != OpKind::Load || update[1]->kind != OpKind::Store ||
        update[1]->operands[0] != gradient ||
        autodiff::launch_fact_arm(*update[1]) != update[1]->parent)
      continue;
    if (const std::optional<Count> covers = Cover(plan, *update[1], integers).find()) {
      plan.set_whole[gradient] = covers->also(plan.launch_fact()).value;
      zeros[update[0]->result()] = Builder::before(*update[0]).filled(update[0]->result()->type, 0);
    }
  }
  ir::replace_uses(*kernel.body, zeros);
}

std::vector<Launch> zero_fresh_gradients(Plan& plan) {
  constexpr int64_t kTile = 4096;
  constexpr int64_t kWidth = 128;  // of a matrix's tile
  std::vector<Launch> launches;
  for (const Value* gradient : plan.fresh) {
    Launch& launch = launches.emplace_back(plan.start("zeros_of_" + plan.name_of(gradient)));
    launch.kernel.launch.most_rank = 1;
    Value* array = plan.share(launch, gradient);
    ir::Shape shape(gradient->rank(), 1);
    if (shape.size() > 1) shape.end()[-2] = kTile / kWidth;
    if (!shape.empty()) shape.back() = shape.size() > 1 ? kWidth : kTile;
    Builder build(*launch.kernel.body, launch.kernel.location);
    Count blocks = {&plan.host, plan.is_given(gradient).wide().value};
    ir::Values tiles;
    for (int axis = gradient->rank() - 1; axis >= 0; --axis) {
      blocks = blocks * plan.extent(gradient, axis).ceil_div(shape[axis]);
      tiles.push_back(Count{&build, build.extent(array, axis)}.ceil_div(shape[axis]).value);
    }
    if (plan.set_whole.contains(gradient))
      blocks = blocks.only_if(Count{&plan.host, plan.set_whole.at(gradient)}.negated());
    launch.grid = {blocks.value};
    ir::Values offsets = digits(grid_value(build, OpKind::BlockId, 0).wide(), tiles);
    std::ranges::reverse(offsets);
    for (size_t axis = 0; axis < offsets.size(); ++axis)
      offsets[axis] = (Count{&build, offsets[axis]} * shape[axis]).value;
    Value* zeros = build.filled(ir::Type::tile(array->dtype(), shape), 0);
    shape.empty() ? build.scatter(array, {}, zeros) : build.store(array, offsets, zeros);
  }
  return launches;
}

}  // namespace tilec::passes::schedules
