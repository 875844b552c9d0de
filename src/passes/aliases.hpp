#pragma once

#include "ir/kernel.hpp"

namespace tilec::passes {

/// The parameters and Allocs whose memory an array may be a view of.
ir::Values memory_roots(ir::Value* array);

/// Whether two arrays may share memory.
bool may_alias(const ir::Kernel& kernel, ir::Value* a, ir::Value* b);

/// For each parameter, whether the kernel may write through it.
std::vector<bool> written_parameters(const ir::Kernel& kernel);

}  // namespace tilec::passes
