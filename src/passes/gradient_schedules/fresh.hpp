#pragma once

#include "passes/gradient_schedules/plan.hpp"

// A fresh gradient is set, not added to. A launch that writes each of its elements just once need
// not read them first, and if that launch reaches them all, nothing need zero them either.

namespace tilec::passes::schedules {

/// Makes plain stores of the first launch's updates of fresh gradients, where no element gets two.
/// Needs: the blocks are still the caller's.
void store_fresh_gradients(Plan& plan);

/// The launches that zero each fresh gradient, unless the host finds that another sets all of it.
std::vector<Launch> zero_fresh_gradients(Plan& plan);

}  // namespace tilec::passes::schedules
