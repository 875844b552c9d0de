#pragma once

#include "ir/kernel.hpp"

namespace tilec::ir {

/// The first way in which a kernel is ill-formed, if any. Every value must be defined before its
/// use. Every operation must obey its type rule, have only the attributes that ops.def gives it,
/// and be legal at the kernel's stage.
std::optional<Diagnostic> find_fault(const Kernel& kernel);

/// Throws InternalError for such a fault. `step` names what last touched the kernel.
void verify(const Kernel& kernel, std::string_view step);

}  // namespace tilec::ir
