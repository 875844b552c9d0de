#pragma once

#include "ir/kernel.hpp"

namespace tilec::codegen::cpu {

/// Makes `a[i][j]` into `a[i, j]`, and leaves indices as narrow as they were computed, so that a
/// vector of lanes can carry out the access.
void flatten_accesses(ir::Kernel& kernel);

/// Gives the three operands of each MatMul one dtype, of 32 or 64 bits. An operand is converted
/// before it is transposed, while its rows are still contiguous.
void unify_products(ir::Kernel& kernel);

}  // namespace tilec::codegen::cpu
