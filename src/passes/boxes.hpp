#pragma once

#include "ir/kernel.hpp"

namespace tilec::passes {

/// Turns each Gather and Scatter whose indices count up along the axes of its tile into a Load or
/// a Store, which targets move in wide accesses. Leaves alone a Scatter whose mask is more than
/// upper bounds on those axes.
void raise_boxes(ir::Kernel& kernel);

}  // namespace tilec::passes
