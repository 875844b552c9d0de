#pragma once

#include "ir/kernel.hpp"

namespace tilec::codegen::cpu {

/// Gathers what the lanes do between two collective operations into a loop over the lanes. A scalar
/// that outlives its loop goes through memory. Loops also end where a lane may touch what another
/// did to the block's own memory, as barriers would stand on a GPU.
/// Needs: settled lanes. Afterwards: only the values inside a lane loop vary, and LaneId and
/// ThreadId elsewhere mean the first lane. No Uniform, LanesToTile or per-lane Alloc is left.
///
/// Threads that cannot tell which block they are in go by rows: the body runs once for each run of
/// a block's threads along the last axis whose id they use. Only that id then varies. ActiveLanes
/// is the length of the run, and its `count` is the number of axes up to that one.
/// Where that is quicker they go `by_columns` instead, in runs along the first axis.
void split_lanes(ir::Kernel& kernel);

enum class ThreadOrder : uint8_t { Rows, Columns };
/// The same, with the order given.
void split_lanes_in(ir::Kernel& kernel, ThreadOrder order);

/// That `count`, or 0 if the kernel goes neither by rows nor by columns.
int row_rank(const ir::Kernel& kernel);
bool goes_by_columns(const ir::Kernel& kernel);

/// A lane loop is a For over the active lanes, marked `per_lane`, that carries nothing.
inline bool is_lane_loop(const ir::Op& op) {
  return op.kind == ir::OpKind::For && op.attributes.per_lane;
}

/// Visits an operation and everything inside it.
void walk_from(ir::Op& op, const std::function<void(ir::Op&)>& visit);

/// Whether the operation is or holds a loop that may be waiting for another lane or block.
bool may_spin(ir::Op& op);

}  // namespace tilec::codegen::cpu
