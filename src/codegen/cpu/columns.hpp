#pragma once

#include "ir/kernel.hpp"

// A batch of simulations has a grid of (world, part). Along its last axis, the threads follow a
// model's tables, each in its own way. Along its first they all do the same, to other rows of the
// arrays: that is a column of the grid.

namespace tilec::codegen::cpu {

/// The threads of a column that a block takes at a time, as tilec::cpu::Column has it.
constexpr int kColumnThreads = 16;

/// Whether vectors down the grid's columns would be much quicker than the best along its rows.
/// Needs: lanes that are not yet split.
bool prefers_columns(const ir::Kernel& kernel);

/// In a kernel that goes by columns, marks `by_columns` on each read and write of which only the
/// first index varies, by one from lane to lane.
void mark_columns(ir::Kernel& kernel);

}  // namespace tilec::codegen::cpu
