#pragma once

#include "analysis/dependences.hpp"

// A store normally takes its element's gradient and leaves zero, which is what keeps any other
// store to that element from counting it again. A kept gradient cannot be zeroed, so its stores
// mark what they have taken in an array of the launch's own.

namespace tilec::passes::autodiff {

struct KeptGradients {
  std::unordered_set<const ir::Value*> arrays;  ///< the parameters whose gradients stores leave
  ir::ValueMap marks;                           ///< for those that have stores, and their views
  /// One whose loads add to a gradient that its stores take. A mark cannot tell that more has
  /// come, so a single thread must do both.
  const ir::Value* read_back = nullptr;
};

/// Keeps the gradients of the `wanted` parameters, where that can be done, and adds the
/// parameters for their marks.
KeptGradients keep_gradients(ir::Kernel& forward, const analysis::Dependences& dependences,
                             const ir::Values& wanted, const ir::ValueMap& gradient_of);

}  // namespace tilec::passes::autodiff
