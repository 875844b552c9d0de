#pragma once

#include "ir/kernel.hpp"

namespace tilec::codegen::cpu {

/// How many of the kernel's blocks one thread probably does in the few microseconds that it takes
/// to wake another. It is 1 if a block's work depends on the arguments. A wrong guess costs only
/// time.
int64_t few_blocks(const ir::Kernel& kernel);

}  // namespace tilec::codegen::cpu
