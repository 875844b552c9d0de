#include <algorithm>
#include <bit>

#include "codegen/cpu/passes.hpp"
#include "codegen/cpu/tile_uses.hpp"

namespace tilec::codegen::cpu {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

using Need = TileUses::Need;

/// The dearest element that is computed again rather than kept.
constexpr int kCheap = 4;
constexpr int kDeepestFusion = 100;

int own_cost(const Op& op) {
  if (!op.is(ir::Elementwise)) return 0;
  const bool divides = op.kind >= OpKind::Div && op.kind <= OpKind::Mod;
  const bool encodes = op.kind == OpKind::Cast && (ir::is_narrow_float(op.result()->dtype()) ||
                                                   ir::byte_size(op.operands[0]->dtype()) == 1);
  return op.is(ir::Costly) || divides || encodes ? kCheap + 1 : 1;
}

/// Of an element of each tile, if everything were fused that can be.
std::unordered_map<const Value*, int> element_costs(const ir::Kernel& kernel) {
  std::unordered_map<const Value*, int> costs;
  ir::walk(*kernel.body, [&](const Op& op) {
    if (!can_fuse(&op) || !is_real_tile(op.result())) return;
    int cost = own_cost(op);
    for (const Value* operand : op.operands) cost += costs.contains(operand) ? costs[operand] : 0;
    costs[op.result()] = std::min(cost, kCheap + 1);
  });
  return costs;
}

/// No vector may cross the end of a row, of either shape.
bool can_regroup(const Op& reshape, const TileUses::Summary& uses) {
  const ir::Shape& from = reshape.operands[0]->shape();
  const ir::Shape& to = reshape.result()->shape();
  return uses.streamed_axis == row_axis(to) &&
         std::has_single_bit(static_cast<uint64_t>(ir::element_count(to))) &&
         std::min(from[row_axis(from)], to[row_axis(to)]) >= kWidestVector;
}

}  // namespace

void fuse_tiles(ir::Kernel& kernel) {
  const auto costs = element_costs(kernel);
  const TileUses decided(kernel, [&](Value* tile, const TileUses::Summary& uses) {
    Op* op = tile->op;
    if (!can_fuse(op) || uses.depth >= kDeepestFusion) return;
    if (is_view(*op) && is_real_tile(op->operands[0])) {
      const bool keeps_axes = followed_axes(*op).has_value();
      op->attributes.fused = uses.need != Need::RowMajor || !keeps_axes;
      op->attributes.regroups = !keeps_axes && can_regroup(*op, uses);
      return;
    }
    // A product takes a scale from memory for nothing, and would convert it for every vector.
    const bool is_scale = uses.streamed_axis == -1 && op->is(ir::Elementwise);
    op->attributes.fused =
        uses.need == Need::Elements && !is_scale && (!uses.repeated || costs.at(tile) <= kCheap);
  });
}

}  // namespace tilec::codegen::cpu
