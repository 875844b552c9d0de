#pragma once

#include "ir/kernel.hpp"

// What `--checked` adds.

namespace tilec::passes {

/// Asserts what the kernel only promises: that accesses, views and list items are in range. The
/// promise is then withdrawn, so a block that runs on after a failure touches nothing foreign.
void check_bounds(ir::Kernel& kernel);

/// Asserts that the lanes do agree on each Uniform that fills a tile or decides a branch or a loop,
/// or on every one. Needs: lanes settled.
void check_lanes_agree(ir::Kernel& kernel, bool everywhere);

}  // namespace tilec::passes
