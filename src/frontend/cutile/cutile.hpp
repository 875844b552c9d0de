#pragma once

#include "frontend/eval/program.hpp"
#include "frontend/eval/signature.hpp"

namespace tilec::cutile {

/// Makes `import cuda.tile` work.
void add_modules(eval::Program& program);

/// What `ct.kernel(function)` gives.
eval::Object make_kernel(eval::Function& function);

}  // namespace tilec::cutile
