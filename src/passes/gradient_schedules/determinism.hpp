#pragma once

#include "ir/kernel.hpp"

// What a deterministic gradient must refuse, when it is built or when it is launched.

namespace tilec::passes::schedules {

/// Has each launch of a backward kernel check what its plain updates need. Throws if blocks are
/// sure to store to the same element.
void require_own_elements(ir::Kernel& backward);

/// Removes the atomics that stand in for plain updates. Throws if any others add floats.
void remove_atomic_sums(ir::Kernel& kernel);

/// A host function's backward entry runs its launches again. Throws if one of them adds floats
/// atomically, and the sum may reach a gradient.
void refuse_unsteady_values(const ir::Kernel& function, const ir::Module& module);

}  // namespace tilec::passes::schedules
