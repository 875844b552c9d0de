#pragma once

#include "codegen/cuda/passes/rewriting.hpp"
#include "passes/runner.hpp"

namespace tilec::codegen::cuda {

/// The passes that make one variant of a kernel, which starts as `variant`. They add to `remarks`.
passes::PassList pass_list(const ir::GpuVariant& variant, const std::shared_ptr<Remarks>& remarks);
/// Those of the `hopper` variant, for running one alone.
passes::PassList pass_list();

}  // namespace tilec::codegen::cuda
