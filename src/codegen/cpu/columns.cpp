#include "codegen/cpu/columns.hpp"

#include <algorithm>

#include "analysis/integers.hpp"
#include "codegen/cpu/lane_costs.hpp"
#include "codegen/cpu/passes.hpp"
#include "codegen/cpu/split_lanes.hpp"
#include "codegen/cpu/terms.hpp"
#include "ir/access.hpp"
#include "passes/components.hpp"

namespace tilec::codegen::cpu {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

/// Only a launch knows the grid, but an array with a fixed row for each id tells how long it is.
bool has_long_columns(const ir::Kernel& kernel) {
  bool is_long = false;
  bool has_rows = false;
  ir::walk(*kernel.body, [&](const Op& op) {
    has_rows = has_rows || (op.kind == OpKind::ThreadId && op.attributes.axis > 0);
    if (!ir::Access::matches(op) || op.operands[0]->region != kernel.body.get() ||
        op.operands[0]->rank() == 0)
      return;
    const Value* index = analysis::plain_index(ir::Access(op).indices()[0]);
    const ir::Shape& extents = kernel.parameters[op.operands[0]->index()].extents;
    if (index->made_by(OpKind::ThreadId) == nullptr || index->op->attributes.axis != 0 ||
        extents.empty() || extents[0] < kColumnThreads)
      return;
    is_long = is_long || extents[0] % kColumnThreads == 0 || extents[0] > 3 * kColumnThreads;
  });
  return is_long && has_rows;
}

/// The time of the threads, as a part of what they would take one at a time.
double relative_time(const ir::Kernel& kernel, ThreadOrder order) {
  ir::Kernel trial = kernel.clone();
  split_lanes_in(trial, order);
  if (row_rank(trial) == 0) return 1;
  flatten_accesses(trial);
  mark_columns(trial);
  passes::group_components(trial);
  choose_lane_widths(trial);
  double most = 0;
  for (const Op* loop : ir::find_ops(*trial.body, OpKind::For)) {
    if (!is_lane_loop(*loop)) continue;
    const analysis::Divergence divergence(loop->region());
    most = std::max(most, loop->attributes.lane_bytes > 0 ? vector_time(*loop, divergence) : 1);
  }
  return most;
}

}  // namespace

bool prefers_columns(const ir::Kernel& kernel) {
  if (kernel.launch.grid != ir::GridKind::Threads ||
      kernel.launch.block_dim % kColumnThreads != 0 || !has_long_columns(kernel))
    return false;
  constexpr double kMargin = 0.6;  // for the caches, which suit rows better
  const double time = relative_time(kernel, ThreadOrder::Columns);
  return time < kMargin && time < relative_time(kernel, ThreadOrder::Rows);
}

void mark_columns(ir::Kernel& kernel) {
  if (!goes_by_columns(kernel)) return;
  for (const Op* loop : ir::find_ops(*kernel.body, OpKind::For)) {
    if (!is_lane_loop(*loop)) continue;
    const analysis::Divergence divergence(loop->region());
    ir::walk(loop->region(), [&](Op& op) {
      if (op.kind != OpKind::Gather && op.kind != OpKind::Scatter) return;
      const ir::Access access(op);
      const ir::Values indices = access.indices();
      const auto varies = [&](const Value* index) { return divergence.varies(index); };
      op.attributes.by_columns = indices.size() > 1 && op.attributes.in_bounds &&
                                 access.mask()->constant() == ir::Scalar::of_bool(true) &&
                                 counts_lanes(indices[0], divergence) &&
                                 std::ranges::count_if(indices, varies) == 1;
    });
  }
}

}  // namespace tilec::codegen::cpu
