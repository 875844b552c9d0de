#pragma once

#include "ir/ir.hpp"

namespace tilec::codegen::cuda {

/// Whether an operation is the access of a box, or of elements that are neighbours along its last
/// axis.
bool has_runs(const ir::Op& op);
/// The same, or whether most of them probably are.
bool may_have_runs(const ir::Op& op);

/// Whether the elements of a Gather or a Scatter are neighbours along this axis of its tile.
bool has_runs_along(const ir::Op& op, int axis);

}  // namespace tilec::codegen::cuda
