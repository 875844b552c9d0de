#pragma once

#include "passes/autodiff/buffers.hpp"

// Visits the states of a loop from last to first, with a stack of checkpoints.
//
// Positions are written in some base, and the stack holds every position that the digits of the
// present one lead through. In base 10, state 213 lies on 0, 100, 200, 210, 211 and 212. Going back
// pops one state, and 209 is then reached from 200 again. So each digit costs one more forward run
// and (base - 1) checkpoints, and the base is the largest that the stack allows. Past the longest
// count that base 2 covers, the stack is rebuilt from the first state once in each such stretch.

namespace tilec::passes::autodiff {

/// What a schedule does with a loop's state, which is some values and perhaps some memory.
struct Checkpoints {
  int64_t slots;
  std::function<void(ir::Builder&, ir::Value* slot, const ir::Values& state)> save;
  std::function<ir::Values(ir::Builder&, ir::Value* slot)> load;
  /// The state `count` positions after position `from`.
  std::function<ir::Values(ir::Builder&, ir::Value* from, ir::Value* count, const ir::Values&)>
      advance;
};

/// Gives the next values of `carried`, from the state at one position.
using Visit = std::function<ir::Values(ir::Builder&, ir::Value* position, const ir::Values& state,
                                       const ir::Values& carried)>;

/// Adds a loop that visits the positions from `count - 1` down to 0, whose state is `first`.
ir::Values visit_backwards(ir::Builder& build, const Checkpoints& checkpoints, ir::Value* count,
                           const ir::Values& first, ir::Values carried, const Visit& visit);

}  // namespace tilec::passes::autodiff
