#pragma once

#include "passes/gradient_schedules/plan.hpp"
#include "passes/gradient_schedules/sums.hpp"

namespace tilec::passes::schedules {

/// Makes the first launch persistent: each of its blocks stands in for a run of the caller's, and
/// adds to a copy of its own of each of these gradients. A box that never moves is summed in
/// registers on the way. A further launch adds up the copies.
///
/// Unless the plan is deterministic, a launch does without the copies, and takes atomics, if it has
/// too few blocks to gain by them or if they would be large.
void add_partial_sums(Plan& plan, const std::vector<Sum>& sums);

}  // namespace tilec::passes::schedules
