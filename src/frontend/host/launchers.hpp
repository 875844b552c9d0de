#pragma once

#include "frontend/eval/function.hpp"

namespace tilec::host {

/// Whether a function launches a kernel, itself or through what it calls, as far as its text shows.
bool may_launch(eval::Evaluator& ev, const eval::Function& function);
/// Whether a block has a launch, or a `wp.overload`, written in it.
bool mentions_launch(const syntax::Block& block);
/// Whether a definition is marked as a kernel.
bool is_kernel_definition(const syntax::Definition& definition);

}  // namespace tilec::host
