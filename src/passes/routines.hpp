#pragma once

#include "ir/kernel.hpp"

namespace tilec::passes {

/// Turns each Cholesky, TriangularSolve, Fourier and SortOrder into a Routine on buffers of the
/// block, which are laid out for CUDA if the kernel has a variant, and otherwise for the CPU.
/// A triangle is stored once, however many solves read it or its transpose.
void call_routines(ir::Kernel& kernel);

}  // namespace tilec::passes
