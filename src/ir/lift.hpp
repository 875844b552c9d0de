#pragma once

#include "ir/builder.hpp"

namespace tilec::ir {

/// Adds code that runs a region of scalar operations on every element of `tiles`, which stand for
/// its arguments, and gives the tiles of what it yields. Branches and loops that depend on an
/// element become masks.
Values lift(Builder& build, const Region& code, const Values& tiles);

}  // namespace tilec::ir
