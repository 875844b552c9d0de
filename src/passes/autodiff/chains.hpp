#pragma once

#include <unordered_set>

#include "analysis/dependences.hpp"

// In `for j in joints: pose[child[j]] = pose[parent[j]] * local[j]`, a thread reads what it wrote
// on an earlier trip. The gradient can read those elements again unless a later trip overwrote
// them, and only the tables know that. So the backward entry first follows the indices, and checks.

namespace tilec::passes::autodiff {

struct Chains {
  std::unordered_set<const ir::Op*> reads;  ///< that leave a mark on their element
  ir::ValueMap marks;                       ///< for their arrays, and the views of those
};

/// The reads of `forward` that are `lost` in its backward entry, and that are links of such a
/// chain. Adds the parameters for their marks.
Chains find_chains(ir::Kernel& forward, const analysis::Dependences& dependences,
                   const std::vector<const ir::Op*>& lost);

}  // namespace tilec::passes::autodiff
