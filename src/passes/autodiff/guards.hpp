#pragma once

#include "ir/kernel.hpp"

namespace tilec::passes::autodiff {

/// Tidies the tests that surround each access to a gradient. Neighbours with one condition become
/// one, and tiles that only a null gradient would receive are not computed.
void gather_guards(ir::Kernel& kernel);

}  // namespace tilec::passes::autodiff
