#pragma once

#include <set>

#include "codegen/common/library.hpp"

namespace tilec::codegen {

/// A host function for one target: its plan, its body and its entry point. The library's first
/// target also gets the function that tells the shapes of the results.
KernelCode compile_host_function(const Library& library, const ir::Kernel& function, Target target);

/// The names of the kernels that it launches on a target.
std::set<std::string> launched_kernels(const ir::Kernel& function, Target target);

/// What a target's source file needs in front of its host functions.
std::string host_function_includes(Target target);

}  // namespace tilec::codegen
