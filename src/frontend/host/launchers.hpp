#pragma once

#include "frontend/eval/function.hpp"
#include "frontend/eval/program.hpp"

namespace tilec::host {

/// Whether a function launches a kernel, itself or through what it calls, as far as its text shows.
bool may_launch(eval::Evaluator& ev, const eval::Function& function);
/// The same, but quick: in a large program it looks no further than the function's file.
bool is_worth_surveying(eval::Evaluator& ev, const eval::Function& function);
/// Whether a function copies or fills whole arrays, as only host code can.
bool writes_arrays(eval::Evaluator& ev, const eval::Function& function);
/// Whether a block has a launch, or a `wp.overload`, written in it.
bool mentions_launch(const syntax::Block& block);
/// Whether a definition is marked as a kernel.
bool is_kernel_definition(const syntax::Definition& definition);

/// Whether so many files have been read that a search for launches should keep to its own.
bool is_large(const eval::Program& program);

/// False for a file of plain Warp kernels, whose annotations say all that a launch could. Following
/// its host code, perhaps through a large package, would take long and change nothing.
bool launches_may_tell(const syntax::Block& file);

}  // namespace tilec::host
