#pragma once

#include "frontend/eval/program.hpp"
#include "frontend/eval/signature.hpp"

namespace tilec::warp {

/// Makes `import warp` work.
void add_modules(eval::Program& program);

/// What `wp.kernel(function)` gives.
eval::Object make_kernel(eval::Function& function, std::optional<bool> has_backward = {});

/// `wp.overload`, which gives a generic kernel with its types fixed. As a decorator of a stub it
/// gives the generic kernel back, except to the code that looks for launches.
eval::Object overload(eval::Call& call);

}  // namespace tilec::warp
