#pragma once

#include "ir/ir.hpp"

// What is done to a Warp kernel's IR once it is evaluated.

namespace tilec::warp {

/// Turns the Allocs that are only read and written whole into values. In promote.cpp.
void promote_buffers(ir::Region& body);

/// Makes each loop around tile operations count its trips from zero. The lanes must agree on its
/// bounds, and in `range(lane, n, block_dim)` they agree only on that count. In loops.cpp.
void count_trips(ir::Region& body);

}  // namespace tilec::warp
