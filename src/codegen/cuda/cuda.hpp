#pragma once

#include "codegen/common/library.hpp"

namespace tilec::codegen::cuda {

/// Throws CompileError for a kernel that this target cannot run.
KernelCode compile(const Library& library, const ir::Kernel& kernel);

/// `<name>_cuda.cu`, from the texts of its kernels.
std::string source_file(const Library& library, const std::vector<std::string>& kernels);

}  // namespace tilec::codegen::cuda
