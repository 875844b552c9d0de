#pragma once

#include "ir/kernel.hpp"

namespace tilec::ir {

/// Reads what `to_string` writes for some kernels, and verifies them. Operations get their places
/// in `file`, which must outlive them. Throws CompileError at the first fault.
Module parse(const SourceFile& file);

}  // namespace tilec::ir
