#pragma once

#include "frontend/eval/function.hpp"
#include "frontend/warp/types.hpp"
#include "ir/kernel.hpp"

namespace tilec::warp {

/// The attribute of a function whose signatures replace its annotations, rather than fill them in.
/// Where a loop on the host makes kernels, the annotations' names have only their last values.
inline const std::string kRetyped = "_retyped";

/// Adds a Python parameter to the kernel, a vector or a struct as its parts, and gives its value.
/// `given` is what the signature says of it, if anything.
Object declare_parameter(Evaluator& ev, ir::Kernel& kernel, eval::Function& function,
                         const syntax::Parameter& parameter, const Object* given,
                         std::vector<Diagnostic>& notes);

/// A generic type with float32, and the least rank, for what it leaves open.
Type assumed_type(Type type);
/// As a signature would give it.
std::string signature_text(const Type& type);

}  // namespace tilec::warp
