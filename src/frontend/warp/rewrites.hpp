#pragma once

#include "ir/ir.hpp"

// What is done to a Warp kernel's IR once it is evaluated.

namespace tilec::warp {

/// Turns the Allocs that are only read and written whole into values. In promote.cpp.
void promote_buffers(ir::Region& body);

/// Makes each loop around tile operations count its trips from zero. The lanes must agree on its
/// bounds, and in `range(lane, n, block_dim)` they agree only on that count. In loops.cpp.
void count_trips(ir::Region& body);

/// The `text` of a Custom that finds eigenvalues or singular values. Its operands are a square
/// matrix, a precision and a flag; its results are the values, and then the vectors.
inline const std::string kDecomposition = "decomposition";

/// Sets each such flag to whether the kernel computes with the values and the vectors together.
/// Where values repeat, the gradient then needs them apart; see library/decompositions.py. In
/// factors.cpp.
void find_mixed_factors(ir::Region& body);

/// The first access to floats in one of these arrays, as the reason why the kernel has no gradient.
/// In addresses.cpp.
std::optional<Diagnostic> untracked_access(const ir::Region& body, const ir::Values& addressed);

}  // namespace tilec::warp
