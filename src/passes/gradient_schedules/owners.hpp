#pragma once

#include "passes/gradient_schedules/handover.hpp"

namespace tilec::passes::schedules {

/// A CPU copies each transposed factor, and owners would do so in every step. If the other factor
/// is handed over, that one is transposed instead, once. Sets `turned` and `flips`.
void avoid_transposed_factors(Ownership& ownership);

/// Adds a launch with a block for each tile of the gradients, which loops over the units that add
/// to it. A product gets the shape of the forward one's tiles where its factors allow. If the tiles
/// are too few to fill the device, several blocks share each loop, and end with an atomic addition.
void add_owners(Plan& plan, const Ownership& ownership, const Handover& handover,
                const analysis::Integers& integers);

}  // namespace tilec::passes::schedules
