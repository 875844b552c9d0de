#include "codegen/cpu/tile_plan.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "ir/access.hpp"
#include "ir/control.hpp"
#include "passes/aliases.hpp"

namespace tilec::codegen::cpu {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

/// The dearest element that is computed again rather than kept.
constexpr int kCheap = 4;
constexpr int kDeepestFusion = 100;
constexpr size_t kMostReaders = 8;

bool is_view(const Op& op) {
  return op.kind == OpKind::Broadcast || op.kind == OpKind::Reshape || op.kind == OpKind::Permute ||
         op.kind == OpKind::Extract;
}

bool can_fuse(const Op* op) {
  return op != nullptr && (op->is(ir::Elementwise) || is_view(*op) ||
                           op->kind == OpKind::Constant || op->kind == OpKind::Iota);
}

int own_cost(const Op& op) {
  if (!op.is(ir::Elementwise)) return 0;
  const bool divides = op.kind >= OpKind::Div && op.kind <= OpKind::Mod;
  const bool encodes = op.kind == OpKind::Cast && (ir::is_narrow_float(op.result()->dtype()) ||
                                                   ir::byte_size(op.operands[0]->dtype()) == 1);
  return op.is(ir::Costly) || divides || encodes ? kCheap + 1 : 1;
}

/// The outermost loop that repeats `region` but not the making of `value`.
const Op* repeating_loop(const Value* value, const ir::Region* region) {
  const Op* outermost = nullptr;
  for (; region != value->home(); region = region->parent->parent) {
    if (ir::Loop::matches(*region->parent)) outermost = region->parent;
  }
  return outermost;
}

/// Whether other blocks may take the operation as leave to write what this one has read.
bool synchronises(const Op& op) {
  if (op.kind != OpKind::Atomic) return op.attributes.order != ir::MemoryOrder::Weak;
  return op.attributes.atomic != ir::AtomicKind::Add || !ir::is_float(op.operands[0]->dtype());
}

}  // namespace

std::optional<std::vector<int>> followed_axes(const Op& op) {
  if (!is_view(op)) return std::nullopt;
  const ir::Shape& from = op.operands[0]->shape();
  const ir::Shape& to = op.result()->shape();
  std::vector<int> followed(from.size(), -1);
  size_t next = 0;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    if (to[axis] == 1 || from.empty()) continue;
    size_t source = op.kind == OpKind::Permute ? op.attributes.axes[axis] : axis;
    if (op.kind == OpKind::Reshape) {
      while (from[next] == 1) ++next;
      if (from[source = next++] != to[axis]) return std::nullopt;
    }
    if (from[source] > 1) followed[source] = static_cast<int>(axis);
  }
  return followed;
}

TilePlan::TilePlan(const ir::Kernel& kernel) {
  survey(*kernel.body);
  decide(*kernel.body);
}

void TilePlan::survey(const ir::Region& region) {
  for (const auto& argument : region.arguments) {
    if (is_real_tile(argument.get())) tiles_[argument.get()] = {};
  }
  for (const auto& op : region.ops) {
    const int start = ++clock_;
    int cost = own_cost(*op);
    for (const Value* operand : op->operands) {
      if (!is_real_tile(operand)) continue;
      tiles_.at(operand).uses.push_back({op.get(), &region, false});
      cost += tiles_.at(operand).cost;
    }
    if (ir::Access::matches(*op) && ir::has_effects(*op)) effects_.push_back(op.get());
    for (const auto& inner : op->regions) survey(*inner);
    times_[op.get()] = {start, op->is(ir::Control) ? ++clock_ : start};
    for (const auto& result : op->results) {
      if (is_real_tile(result.get()))
        tiles_[result.get()].cost = can_fuse(op.get()) ? std::min(cost, kCheap + 1) : 0;
    }
  }
  for (const Value* yielded : region.yields) {
    if (is_real_tile(yielded)) tiles_.at(yielded).uses.push_back({region.parent, &region, true});
  }
}

/// Goes backwards, so that the users of a tile are decided before it.
void TilePlan::decide(const ir::Region& region) {
  for (const auto& op : std::views::reverse(region.ops)) {
    for (const auto& result : op->results) decide(result.get());
    for (const auto& inner : op->regions) decide(*inner);
  }
  for (const auto& argument : region.arguments) decide(argument.get());
}

TilePlan::Need TilePlan::need_of(const Value* value, const Use& use) const {
  const Op& user = *use.user;
  // A loop assigns its variables one by one, so no next value may still be reading them.
  if (use.is_yield)
    return ir::Loop::matches(user) && value->home() == use.region ? Need::RowMajor : Need::Elements;
  if (user.kind == OpKind::MatMul)
    return value == user.operands[0] || value == user.operands[1] ? Need::Strides : Need::Elements;
  if (!is_view(user)) return Need::Elements;
  if (!followed_axes(user)) return Need::RowMajor;
  if (!is_real_tile(user.result())) return Need::Strides;
  return is_fused(user.result()) ? tiles_.at(user.result()).need : Need::Elements;
}

int TilePlan::time_of(const Value* value, const Use& use) const {
  const Op* loop = repeating_loop(value, use.region);
  const Times times = times_.at(use.user);
  return loop != nullptr ? times_.at(loop).end : (use.is_yield ? times.end : times.start);
}

void TilePlan::add_use(const Value* value, const Use& use) {
  Tile& tile = tiles_.at(value);
  const Op& user = *use.user;
  const Tile* through = can_fuse(&user) && is_real_tile(user.result()) && is_fused(user.result())
                            ? &tiles_.at(user.result())
                            : nullptr;
  for (const Op* reader : through != nullptr ? through->readers : std::vector{&user}) {
    if (tile.readers.size() < kMostReaders && std::ranges::count(tile.readers, reader) == 0)
      tile.readers.push_back(reader);
  }
  const bool spreads = user.kind == OpKind::Broadcast;
  const bool reindexes = tile.uses.size() > 1 && is_view(user);
  tile.repeated = tile.repeated || spreads || reindexes || tile.readers.size() > 1 ||
                  repeating_loop(value, use.region) != nullptr;

  tile.need = std::max(tile.need, need_of(value, use));
  tile.last_use = std::max(tile.last_use, time_of(value, use));
  if (through != nullptr) {
    tile.repeated = tile.repeated || through->repeated;
    tile.depth = std::max(tile.depth, through->depth + 1);
    tile.last_use = std::max(tile.last_use, through->last_use);
  }
  const bool multiplied = through != nullptr
                              ? is_view(user) && through->only_multiplied
                              : user.kind == OpKind::MatMul && value != user.operands[2];
  tile.only_multiplied = tile.only_multiplied && multiplied;
}

void TilePlan::decide(const Value* value) {
  if (!is_real_tile(value)) return;
  Tile& tile = tiles_.at(value);
  for (const Use& use : tile.uses) add_use(value, use);
  if (value->op != nullptr) tile.last_use = std::max(tile.last_use, times_.at(value->op).end);
  if (!can_fuse(value->op) || tile.depth >= kDeepestFusion) return;
  if (is_view(*value->op) && is_real_tile(value->op->operands[0])) {
    tile.fused = tile.need != Need::RowMajor || !followed_axes(*value->op);
  } else {
    tile.fused = tile.need == Need::Elements && (!tile.repeated || tile.cost <= kCheap);
  }
}

TilePlan::Sources TilePlan::sources(const ir::Values& aligned_operands,
                                    const ir::Values& other_operands) const {
  Sources found;
  std::set<std::pair<const Value*, bool>> seen;
  const std::function<void(const Value*, bool)> visit = [&](const Value* value, bool aligned) {
    if (!is_real_tile(value) || !seen.emplace(value, aligned).second) return;
    found.widest_bytes = std::max(found.widest_bytes, ir::byte_size(value->dtype()));
    if (!is_fused(value)) return (aligned ? found.aligned : found.others).push_back(value);
    for (const Value* operand : value->op->operands)
      visit(operand, aligned && value->op->is(ir::Elementwise));
  };
  for (const Value* operand : aligned_operands) visit(operand, true);
  for (const Value* operand : other_operands) visit(operand, false);
  return found;
}

const Value* TilePlan::donor(const Op& op) const {
  Sources found;
  if (op.is(ir::Elementwise)) found = sources(op.operands);
  if (op.kind == OpKind::MatMul)
    found = sources({op.operands[2]}, {op.operands[0], op.operands[1]});
  if (op.kind == OpKind::Insert) found = sources({op.operands[0]}, {op.operands[1]});
  const Op* owner = op.parent->parent;
  const bool in_test =
      owner != nullptr && owner->kind == OpKind::While && op.parent == &owner->region(0);
  const Value* best = nullptr;
  for (const Value* tile : found.aligned) {
    const bool is_carried = tile->op == nullptr;
    const bool is_free = tile->type == op.result()->type && tile->home() == op.parent &&
                         last_use(tile) == start(op) && tile->made_by(OpKind::Load) == nullptr &&
                         !(is_carried && in_test) && std::ranges::count(found.others, tile) == 0;
    if (is_free && (best == nullptr || is_carried)) best = tile;
  }
  return best;
}

std::optional<TilePlan::Borrowing> TilePlan::borrowing(const Op& load) const {
  constexpr int kMostEffects = 64;  // to look at, for time that is linear in the kernel's size
  const Tile& tile = tiles_.at(load.result());
  const ir::Values read = passes::memory_roots(load.operands[0]);
  if (tile.need == Need::RowMajor || synchronises(load) || read.size() != 1) return std::nullopt;
  Borrowing borrowing = {read[0], {}};
  const auto first =
      std::ranges::upper_bound(effects_, start(load), {}, [&](const Op* op) { return start(*op); });
  for (auto next = first; next != effects_.end() && start(**next) <= tile.last_use; ++next) {
    if (next - first == kMostEffects || synchronises(**next)) return std::nullopt;
    for (Value* root : passes::memory_roots((*next)->operands[0])) {
      if (root == read[0]) return std::nullopt;
      if (root->op != nullptr || read[0]->op != nullptr) continue;  // an Alloc overlaps nothing
      if (root->type.is_list() || read[0]->type.is_list()) return std::nullopt;
      if (std::ranges::count(borrowing.written, root) == 0) borrowing.written.push_back(root);
    }
  }
  return borrowing;
}

}  // namespace tilec::codegen::cpu
