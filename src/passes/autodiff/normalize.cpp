#include "passes/autodiff/normalize.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "analysis/dependences.hpp"
#include "analysis/memory.hpp"
#include "ir/control.hpp"
#include "passes/autodiff/buffers.hpp"
#include "passes/autodiff/units.hpp"
#include "passes/passes.hpp"

namespace tilec::passes::autodiff {
namespace {

using ir::Builder;
using ir::Op;
using ir::OpKind;
using ir::Value;

void share_ids_and_arrays(ir::Kernel& kernel) {
  std::vector<Op*> ids;
  ir::ValueMap replaced;
  ir::walk(*kernel.body, [&](Op& op) {
    if (op.kind >= OpKind::BlockId && op.kind <= OpKind::LaneId) ids.push_back(&op);
    if (op.kind != OpKind::Custom) return;
    for (const auto& region : op.regions) {
      for (size_t i = 0; i < std::min(op.operands.size(), region->arguments.size()); ++i) {
        if (!op.operands[i]->type.is_tile()) replaced[region->argument(i)] = op.operands[i];
      }
    }
  });
  ir::replace_uses(*kernel.body, replaced);
  for (Op* id : std::views::reverse(ids)) id->move_before(*kernel.body, kernel.body->ops.begin());
  simplify_keeping_branches(kernel);
}

/// In `for start in range(a, b, 64)`, makes a counter of `start // 64`, whose steps are then known.
void count_quotients(ir::Kernel& kernel) {
  ir::ValueMap counters;
  for (const Op* quotient : ir::find_ops(*kernel.body, OpKind::FloorDiv)) {
    const Value* index = quotient->operands[0];
    Op* op = index->op == nullptr && index->index() == 0 ? index->region->parent : nullptr;
    if (op == nullptr || op->kind != OpKind::For) continue;
    const ir::Loop loop(*op);
    const auto step = loop.step()->constant();
    const auto divisor = quotient->operands[1]->constant();
    if (!step || !divisor || divisor->as_int() <= 0 || step->as_int() % divisor->as_int() != 0)
      continue;
    Builder before = Builder::before(*op);
    const size_t slot =
        loop.add_carried(before.apply(OpKind::FloorDiv, {loop.start(), before.constant(*divisor)}));
    Value* by = before.integer(step->as_int() / divisor->as_int(), index->dtype());
    loop.next(slot) = before.inside(loop.body()).apply(OpKind::Add, {loop.carried(slot), by});
    loop.carried(slot)->name = quotient->result()->name;
    counters[quotient->result()] = loop.carried(slot);
  }
  ir::replace_uses(*kernel.body, counters);
}

/// Moves each Alloc to the store that fills it, if all its uses follow in that region. What a trip
/// of a loop fills anew is then no part of the loop's state.
void narrow_lifetimes(ir::Kernel& kernel) {
  std::unordered_map<const Value*, Op*> fillers;  // null where there is none
  ir::walk(*kernel.body, [&](Op& op) {
    for (const Value* operand : op.operands) {
      if (operand->made_by(OpKind::Alloc) == nullptr) continue;
      const bool fills = op.kind == OpKind::Store && op.attributes.in_bounds &&
                         op.operands[1]->shape() == operand->op->attributes.extents;
      Op*& filler = fillers.try_emplace(operand, fills ? &op : nullptr).first->second;
      if (filler != nullptr && (!filler->parent->encloses(op.parent) || !ir::Access::matches(op)))
        filler = nullptr;
    }
    for (const auto& region : op.regions) {
      for (const Value* yielded : region->yields) fillers[yielded] = nullptr;
    }
  });
  for (const auto& [buffer, filler] : fillers) {
    if (filler != nullptr) buffer->op->move_before(*filler->parent, filler->position);
  }
}

/// A buffer that holds a tile from where it is made.
Value* buffer_for(Value* tile, const Location& location) {
  Builder build =
      tile->op != nullptr ? Builder::after(*tile->op) : Builder::at_start(*tile->region);
  build.location = location;
  Value* buffer = build.alloc(tile->dtype(), tile->shape());
  buffer->name = tile->name;
  build.store(buffer, build.origin(tile), tile, {.in_bounds = true});
  return buffer;
}

Value* read_from_buffer(Op& extract, Value* buffer) {
  Builder build = Builder::before(extract);
  ir::Values indices;
  for (const int64_t extent : extract.operands[0]->shape()) {
    Value* above =
        build.apply(OpKind::Max, {extract.operands[indices.size() + 1], build.integer(0)});
    indices.push_back(build.apply(OpKind::Min, {above, build.integer(extent - 1)}));
  }
  return build.gather(buffer, indices, {}, nullptr, nullptr, {.in_bounds = true});
}

bool differ_in_a_constant(const ir::Values& a, const ir::Values& b) {
  for (size_t i = 0; i < a.size(); ++i) {
    if (a[i]->constant() && b[i]->constant() &&
        a[i]->constant()->as_int() != b[i]->constant()->as_int())
      return true;
  }
  return false;
}

/// The store of exactly the elements that `read` reads, if nothing can come between them.
const Op* store_before(const ir::Kernel& kernel, const Op& read) {
  const Place wanted = Place::of(read);
  for (auto earlier = read.position; earlier != read.parent->ops.begin();) {
    const Op& op = **--earlier;
    if (!ir::has_effects(op)) continue;
    if (!ir::Access::matches(op) || op.kind == OpKind::Atomic || !op.is(ir::Writes)) break;
    const Place place = Place::of(op);
    if (place.array == wanted.array && place.shape == wanted.shape && place.mask == wanted.mask) {
      if (place.indices == wanted.indices) return &op;
      if (place.mask != nullptr && differ_in_a_constant(place.indices, wanted.indices)) continue;
    }
    if (analysis::may_alias(kernel, place.array, wanted.array)) break;
  }
  return nullptr;
}

}  // namespace

std::optional<OpKind> direct_combiner(const Op& op) {
  const ir::Region& region = op.region();
  const Op* only = op.results.size() == 1 ? region.yields[0]->op : nullptr;
  if (only == nullptr || !std::ranges::is_permutation(only->operands, region.argument_values()))
    return std::nullopt;
  const bool direct =
      only->kind == OpKind::Add || (is_extreme(only->kind) && op.kind == OpKind::Reduce);
  return direct ? std::optional(only->kind) : std::nullopt;
}

bool takes_lanes_element(const Op& extract, const ir::Kernel& kernel, const Activity& activity) {
  const auto varies = [&](const Value* value) { return activity.divergence.varies(value); };
  return extract.result()->rank() == 0 && !activity.divergence.is_divergent(extract) &&
         extract.operands.back()->made_by(OpKind::LaneId) != nullptr &&
         extract.operands[0]->shape().back() == kernel.launch.block_dim &&
         std::ranges::count_if(extract.operands, varies) == 1;
}

void normalize(ir::Kernel& kernel, const ir::Values& differentiated) {
  share_ids_and_arrays(kernel);
  count_quotients(kernel);
  narrow_lifetimes(kernel);
  const Activity activity(kernel, differentiated);
  const analysis::Dependences dependences(kernel, activity.divergence);
  std::vector<Op*> ops;
  ir::walk(*kernel.body, [&](Op& op) { ops.push_back(&op); });
  ir::ValueMap replaced;
  ir::ValueMap buffers;
  std::set<ir::Values> stored_at;  // spares the search where it cannot succeed
  for (Op* op : ops) {
    if (ir::Access::matches(*op) && op->kind != OpKind::Atomic && op->is(ir::Writes))
      stored_at.insert(Place::of(*op).indices);
    if (op->is(ir::Reads) && !op->is(ir::Writes) && dependences.overwriter(*op) != nullptr &&
        stored_at.contains(Place::of(*op).indices)) {
      if (const Op* store = store_before(kernel, *op)) {
        Builder build = Builder::before(*op);
        replaced[op->result()] = build.apply(
            OpKind::Select, {Place::of(*op).reached(build), store->operands[1], op->operands[1]});
      }
    }
    if (!activity.is_active(*op)) continue;
    if ((op->kind == OpKind::Reduce || op->kind == OpKind::Scan) && !direct_combiner(*op))
      expand_combiner(*op, replaced);
    if (op->kind == OpKind::Extract && op->result()->rank() == 0 &&
        activity.divergence.is_by_lane(*op) && !takes_lanes_element(*op, kernel, activity)) {
      Value*& buffer = buffers[op->operands[0]];
      if (buffer == nullptr) buffer = buffer_for(op->operands[0], op->location);
      replaced[op->result()] = read_from_buffer(*op, buffer);
    }
  }
  ir::replace_uses(*kernel.body, replaced);
  remove_dead_code(kernel);
}

}  // namespace tilec::passes::autodiff
