#pragma once

#include "ir/kernel.hpp"

// A backward kernel runs a loop forward and then in reverse, and both may compute the same product,
// such as attention's scores. A GPU has no room to keep one for each trip, but a CPU's caches do.

namespace tilec::passes::schedules {

/// The multiplications of a kernel's products, each counted once whatever loops it is in, without
/// those that `keep_products` would save.
int64_t multiplications_once_kept(ir::Kernel& backward);

/// Has a loop store the products that later code computes again, which then loads them. The buffers
/// have a fixed size, and the trips that do not fit are computed again. Leaves dead code.
void keep_products(ir::Kernel& backward);

}  // namespace tilec::passes::schedules
