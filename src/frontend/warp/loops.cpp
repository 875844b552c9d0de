#include <algorithm>
#include <utility>

#include "frontend/warp/rewrites.hpp"
#include "ir/builder.hpp"
#include "ir/control.hpp"

namespace tilec::warp {
namespace {

using ir::OpKind;
using ir::Value;

/// Whether the lanes of a block must go through the region together.
bool has_tile_operations(const ir::Region& region) {
  const auto is_tile = [](const Value* value) {
    return value->type.is_tile() && value->rank() > 0;
  };
  bool found = false;
  ir::walk(region, [&](const ir::Op& op) {
    found = found || op.kind == OpKind::SyncLanes ||
            std::ranges::any_of(op.result_values(), is_tile) ||
            (op.kind != OpKind::Extract && std::ranges::any_of(op.operands, is_tile));
  });
  return found;
}

}  // namespace

void count_trips(ir::Region& body) {
  for (ir::Op* op : ir::find_ops(body, OpKind::For)) {
    const ir::Loop loop(*op);
    Value* start = loop.start();
    Value* step = loop.step();
    if ((start->constant() && step->constant()) || !has_tile_operations(loop.body())) continue;
    ir::Builder build = ir::Builder::before(*op);
    Value* trips =
        build.apply(OpKind::CeilDiv, {build.apply(OpKind::Sub, {loop.stop(), start}), step});
    op->operands[0] = build.integer(0, start->dtype());
    op->operands[1] = trips;
    op->operands[2] = build.integer(1, start->dtype());

    ir::Region prologue;
    ir::Builder inside = build.inside(prologue);
    Value* offset = inside.apply(OpKind::Mul, {loop.index(), step});
    Value* index = inside.create(OpKind::Add, {start, offset}, {start->type}).result();
    ir::replace_uses(loop.body(), {{loop.index(), index}});
    index->name = std::exchange(loop.index()->name, "trip");
    while (!prologue.ops.empty())
      prologue.ops.back()->move_before(loop.body(), loop.body().ops.begin());
  }
}

}  // namespace tilec::warp
