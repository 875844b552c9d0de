#include "codegen/cpu/tile_uses.hpp"

#include <algorithm>
#include <ranges>

#include "ir/control.hpp"

namespace tilec::codegen::cpu {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

constexpr size_t kMostReaders = 8;

bool is_factor(const Value* value, const Op& product, Value* Factors::*side) {
  return std::ranges::count(factors_of(product), value, side) > 0;
}

/// The outermost loop that repeats `region` but not the making of `value`.
const Op* repeating_loop(const Value* value, const ir::Region* region) {
  const Op* outermost = nullptr;
  for (; region != value->home(); region = region->parent->parent) {
    if (ir::Loop::matches(*region->parent)) outermost = region->parent;
  }
  return outermost;
}

}  // namespace

TileUses::TileUses(const ir::Kernel& kernel, Decide decide) : decide_(std::move(decide)) {
  survey(*kernel.body);
  summarize(*kernel.body);
}

void TileUses::survey(const ir::Region& region) {
  for (const auto& op : region.ops) {
    const int start = ++clock_;
    for (const Value* operand : op->operands) {
      if (is_real_tile(operand)) uses_[operand].push_back({op.get(), &region, false});
    }
    for (const auto& inner : op->regions) survey(*inner);
    times_[op.get()] = {start, op->is(ir::Control) ? ++clock_ : start};
  }
  for (const Value* yielded : region.yields) {
    if (is_real_tile(yielded)) uses_[yielded].push_back({region.parent, &region, true});
  }
}

/// Goes backwards, so that the users of a tile come before it.
void TileUses::summarize(const ir::Region& region) {
  for (const auto& op : std::views::reverse(region.ops)) {
    for (const auto& result : op->results) summarize(result.get());
    for (const auto& inner : op->regions) summarize(*inner);
  }
  for (const auto& argument : region.arguments) summarize(argument.get());
}

void TileUses::summarize(Value* value) {
  if (!is_real_tile(value)) return;
  Summary& tile = summaries_[value];
  const std::vector<Use>& uses = uses_[value];
  for (const Use& use : uses) add_use(value, use, &use == uses.data());
  if (value->op != nullptr) tile.last_use = std::max(tile.last_use, end(*value->op));
  if (decide_) decide_(value, tile);
}

TileUses::Need TileUses::need_of(const Value* value, const Use& use) const {
  const Op& user = *use.user;
  // A loop assigns its variables one by one, so no next value may still be reading them.
  if (use.is_yield)
    return ir::Loop::matches(user) && value->home() == use.region ? Need::RowMajor : Need::Elements;
  if (is_product(user)) {
    const bool streams = user.kind == OpKind::StreamedMma || user.kind == OpKind::FusedMma;
    if (is_factor(value, user, &Factors::a))
      return streams && !user.attributes.accumulates ? Need::RowMajor : Need::Strides;
    return value == user.operands[1] && user.kind != OpKind::FusedMma ? Need::Strides
                                                                      : Need::Elements;
  }
  if (!is_view(user)) return Need::Elements;
  if (!followed_axes(user)) return user.attributes.regroups ? Need::Elements : Need::RowMajor;
  if (!is_real_tile(user.result())) return Need::Strides;
  return is_fused(user.result()) ? summaries_.at(user.result()).need : Need::Elements;
}

std::optional<int> TileUses::streamed_axis(const Value* value, const Op& user) const {
  if (user.kind == OpKind::FusedMma) {
    const bool is_large = value != user.operands[2] && !is_factor(value, user, &Factors::a);
    return is_large ? std::optional(user.attributes.axis) : std::nullopt;
  }
  if (!can_fuse(&user) || user.kind == OpKind::Extract || !is_real_tile(user.result()) ||
      !is_fused(user.result()))
    return std::nullopt;
  const std::optional<int> outer = summaries_.at(user.result()).streamed_axis;
  if (!outer || user.is(ir::Elementwise)) return outer;
  const auto followed = followed_axes(user);
  if (!followed)
    return user.attributes.regroups ? std::optional(row_axis(value->shape())) : std::nullopt;
  const auto inner = std::ranges::find(*followed, *outer);
  return *outer < 0 || inner == followed->end() ? -1 : static_cast<int>(inner - followed->begin());
}

int TileUses::time_of(const Value* value, const Use& use) const {
  const Op* loop = repeating_loop(value, use.region);
  const Times times = times_.at(use.user);
  return loop != nullptr ? times_.at(loop).end : (use.is_yield ? times.end : times.start);
}

void TileUses::add_use(const Value* value, const Use& use, bool is_first) {
  Summary& tile = summaries_.at(value);
  const Op& user = *use.user;
  const Summary* through = can_fuse(&user) && is_real_tile(user.result()) && is_fused(user.result())
                               ? &summaries_.at(user.result())
                               : nullptr;
  for (const Op* reader : through != nullptr ? through->readers : std::vector{&user}) {
    if (tile.readers.size() < kMostReaders && std::ranges::count(tile.readers, reader) == 0)
      tile.readers.push_back(reader);
  }
  const bool spreads = user.kind == OpKind::Broadcast;
  const bool reindexes = uses_.at(value).size() > 1 && is_view(user);
  tile.repeated = tile.repeated || spreads || reindexes || tile.readers.size() > 1 ||
                  repeating_loop(value, use.region) != nullptr;

  tile.need = std::max(tile.need, need_of(value, use));
  tile.last_use = std::max(tile.last_use, time_of(value, use));
  if (through != nullptr) {
    tile.repeated = tile.repeated || through->repeated;
    tile.depth = std::max(tile.depth, through->depth + 1);
    tile.last_use = std::max(tile.last_use, through->last_use);
  }
  const bool multiplied =
      through != nullptr
          ? is_view(user) && through->only_multiplied
          : is_product(user) && need_of(value, use) == Need::Strides && value != user.operands[2];
  const std::optional<int> axis = streamed_axis(value, user);
  tile.streamed_axis = is_first || axis == tile.streamed_axis ? axis : std::nullopt;
  tile.only_multiplied = tile.only_multiplied && multiplied;
}

}  // namespace tilec::codegen::cpu
