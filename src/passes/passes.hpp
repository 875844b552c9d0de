#pragma once

#include "ir/kernel.hpp"

// The passes that serve every target. pipeline.cpp has their order.

namespace tilec::passes {

/// Folds constants, shares repeated pure operations, and removes what nothing needs, carried
/// values included.
void simplify(ir::Kernel& kernel);
/// The same, but a small If does not become a Select.
void simplify_keeping_branches(ir::Kernel& kernel);
/// Only removes what nothing needs.
void remove_dead_code(ir::Kernel& kernel);

/// Moves out of loops the heavy operations that give the same on every trip. Cheap ones stay: a
/// tile that is held across a loop takes registers, and cannot fuse with what uses it.
void hoist_invariants(ir::Kernel& kernel);

/// Cuts each deep nest of branches, as a long run of `elif`s or early returns makes, into a row of
/// shallow ones. Its code, and that of its gradient, then grows in step with it.
void flatten_branches(ir::Kernel& kernel);

/// Replaces each OnCpu by its value, and so keeps of each branch on it the arm for this target.
void choose_arms(ir::Kernel& kernel);

/// Replaces each Foresee by its index.
void drop_hints(ir::Kernel& kernel);

/// Replaces each Custom by its body.
void inline_custom(ir::Kernel& kernel);

/// Makes the operands of block-wide operations, and the conditions around them, Uniform.
/// Afterwards: a lane can take its own path only through operations on scalars.
void settle_lanes(ir::Kernel& kernel);

/// Does the arithmetic of narrow floats in float32, rounding after each operation. Sums, products
/// and matrix products round once, at their end.
/// Afterwards: narrow floats are only moved, selected, converted and fed to MatMul.
void widen_narrow_floats(ir::Kernel& kernel);

/// Makes a Function, under its Python name, of each helper on scalars that is large or often
/// called. Needs: a target's other passes done, since they take a Call to have no effect.
void outline_helpers(ir::Kernel& kernel);

}  // namespace tilec::passes
