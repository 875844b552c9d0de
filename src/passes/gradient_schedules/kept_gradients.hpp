#pragma once

#include "passes/gradient_schedules/plan.hpp"

// If an output's gradient is kept and LaunchFact holds, what a block takes of it is still there
// for the owners to read. So such a tile is handed over in an array that is shaped like the
// gradient, for which the gradient itself can then stand in.

namespace tilec::passes::schedules {

/// The Load whose tile a value is whenever LaunchFact holds, if it reads a kept gradient at a place
/// that follows from the block's ids. Otherwise null.
const ir::Op* kept_load(const ir::Kernel& backward, const ir::Value* taken);

/// Has the first launch copy the tile, unless LaunchFact holds. Gives the array that the owners
/// read: one more axis comes first, for `place_of_copy`.
ir::Value* hand_over_kept(Plan& plan, ir::Builder& build, ir::Value* taken, const ir::Op& load);

/// Numbers the blocks that store to the same elements, which differ along the axes of the grid
/// that the load ignores.
Count place_of_copy(ir::Builder& build, const ir::Op& load, const ir::Values& ids,
                    const ir::Values& extents);

}  // namespace tilec::passes::schedules
