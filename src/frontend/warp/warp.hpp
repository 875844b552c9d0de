#pragma once

#include "frontend/eval/program.hpp"
#include "frontend/eval/signature.hpp"

namespace tilec::warp {

/// Makes `import warp` work.
void add_modules(eval::Program& program);

/// What `wp.kernel(function)` gives.
eval::Object make_kernel(eval::Function& function, std::optional<bool> has_backward = {});

}  // namespace tilec::warp
