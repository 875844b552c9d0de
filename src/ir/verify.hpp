#pragma once

#include "ir/kernel.hpp"

namespace tilec::ir {

/// Throws InternalError unless every value is defined before its use and every operation obeys
/// its type rule. `stage` names what last touched the kernel.
void verify(const Kernel& kernel, std::string_view stage);

}  // namespace tilec::ir
