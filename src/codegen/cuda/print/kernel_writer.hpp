#pragma once

#include "codegen/common/library.hpp"
#include "codegen/cuda/variants.hpp"

namespace tilec::codegen::cuda {

/// A `__global__` function for each variant, and the entry point that chooses among them.
std::string write_kernel(const Library& library, const ir::Kernel& kernel,
                         const std::vector<Variant>& variants);

}  // namespace tilec::codegen::cuda
