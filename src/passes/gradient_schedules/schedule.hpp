#pragma once

#include "ir/kernel.hpp"

namespace tilec::passes::schedules {

/// Takes the atomic additions out of backward kernels, where a gradient can be summed by the blocks
/// that own its tiles (owners.hpp) or by persistent blocks (partial_sums.hpp). What is left of the
/// kernel runs first, and the sums follow in launches of their own. A backward entry so becomes a
/// host function with the same parameters and grid; within a host function, the launches take the
/// place of the one.
///
/// Fresh gradients (fresh.hpp) also make such a function.
///
/// `deterministic` is for the kernels that do not choose their own `sums`. It leaves no sum to
/// atomics, and throws at the line where it would have to.
void schedule_gradients(ir::Module& module, bool deterministic);

/// A pass of the CPU, for backward kernels with no lanes. It keeps the products that they would
/// compute twice (kept_products.hpp), does without those that are only contracted
/// (contractions.hpp), and transposes factors instead of results. Defined in cpu_products.cpp.
void save_products_on_cpu(ir::Kernel& kernel);

}  // namespace tilec::passes::schedules
