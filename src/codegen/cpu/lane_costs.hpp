#pragma once

#include "analysis/divergence.hpp"

// Whether vectors of lanes pay. They do for arithmetic, and for lanes that read neighbouring
// elements. An access that goes anywhere costs more as a vector than as so many scalars.

namespace tilec::codegen::cpu {

/// Whether an index is sure to rise by one from each lane to the next.
bool counts_lanes(const ir::Value* index, const analysis::Divergence& divergence);

/// If the lanes of an Extract or a Gather each choose from one row, which is short enough for two
/// registers, its length. Otherwise 0.
int64_t picked_row(const ir::Op& op, const analysis::Divergence& divergence);

/// The time that a lane loop takes as vectors, if it takes 1 a lane at a time.
double vector_time(const ir::Op& lane_loop, const analysis::Divergence& divergence);

/// If a lane loop would be quicker one lane at a time, the operation that is most to blame.
const ir::Op* slower_as_vectors(const ir::Op& lane_loop, const analysis::Divergence& divergence);

}  // namespace tilec::codegen::cpu
