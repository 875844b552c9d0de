#pragma once

#include "ir/kernel.hpp"

// The gradient of `total / weight` needs `total` only in the sums of the rows of `g * total`. If
// `total` is a sum of products `a b`, those are the sums of the rows of `a * (g b^T)`. The gradient
// of `a` needs `g b^T` too, so a kernel that keeps it never computes `a b`.

namespace tilec::passes::schedules {

/// Rewrites such sums, of rows or of columns, where kept_products.hpp then leaves fewer
/// multiplications.
void contract_products(ir::Kernel& backward);

}  // namespace tilec::passes::schedules
