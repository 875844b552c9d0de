#pragma once

#include <array>

#include "codegen/cuda/passes/rewriting.hpp"
#include "passes/runner.hpp"

namespace tilec::codegen::cuda {

/// The sizes to which a variant that is too large splits its factors, in the order of trying.
constexpr std::array<int64_t, 2> kSplitFactorBytes = {16384, 4096};

/// The passes that make one variant of a kernel, which starts as `variant`. They add to `remarks`.
passes::PassList pass_list(const ir::GpuVariant& variant, int64_t most_factor_bytes,
                           const std::shared_ptr<Remarks>& remarks);
/// Those of a `hopper` variant that splits its factors, for running one alone.
passes::PassList pass_list();

}  // namespace tilec::codegen::cuda
