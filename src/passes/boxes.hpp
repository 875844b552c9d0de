#pragma once

#include "ir/builder.hpp"
#include "ir/kernel.hpp"

namespace tilec::passes {

/// Divides just the first of a tile of indices by a constant, if all have the same quotient. The
/// remainders then count up as the indices do.
void simplify_quotients(ir::Kernel& kernel);

/// Splits each Gather and Scatter whose last index counts up, except where it is one other number,
/// into an access of each kind.
void split_sentinels(ir::Kernel& kernel);

/// Turns each Gather and Scatter whose indices count up along the axes of its tile into a Load or
/// a Store, which targets move in wide accesses. Leaves alone a Scatter whose mask is more than
/// upper bounds on those axes.
void raise_boxes(ir::Kernel& kernel);

/// Puts in front of a Scatter or an Atomic a Store to the same elements, if they are a box.
ir::Op* store_as_box(const ir::Kernel& kernel, ir::Op& op);

/// Whether an array may be raw memory, which does not know its end.
bool is_raw(const ir::Value* array);

/// Computes, on scalars, the first element of a tile that is an analysis::Progression.
ir::Value* first_element(ir::Builder& build, ir::Value* tile);

}  // namespace tilec::passes
