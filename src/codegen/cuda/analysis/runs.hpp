#pragma once

#include "ir/ir.hpp"

namespace tilec::codegen::cuda {

/// Whether an operation is the access of a box, or of elements that are neighbours along its last
/// axis.
bool has_runs(const ir::Op& op);

}  // namespace tilec::codegen::cuda
