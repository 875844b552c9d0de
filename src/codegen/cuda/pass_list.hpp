#pragma once

#include <array>

#include "codegen/cuda/passes/gpu_passes.hpp"
#include "passes/runner.hpp"

namespace tilec::codegen::cuda {

/// How a variant that is too large splits its products, in the order of trying.
constexpr std::array<ProductSplit, 2> kSplits = {{{16384}, {4096}}};
/// For a variant that fits nowhere otherwise. They may cost a product its tensor cores.
constexpr std::array<ProductSplit, 2> kShallowSplits = {
    {{.most_factor_bytes = 4096, .least_depth_bytes = 1}, {.most_factor_bytes = 0}}};

/// The passes that make one variant of a kernel, which starts as `variant`. They add to `remarks`.
passes::PassList pass_list(const ir::GpuVariant& variant, ProductSplit split,
                           const std::shared_ptr<Remarks>& remarks);
/// Those of a `hopper` variant that splits its factors, for running one alone.
passes::PassList pass_list();

}  // namespace tilec::codegen::cuda
