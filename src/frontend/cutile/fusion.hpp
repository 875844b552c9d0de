#pragma once

#include "ir/ir.hpp"

namespace tilec::cutile {

/// cuTile rounds `a * b + c` once. Turns each float Add or Sub of a product that nothing else uses
/// into an Fma, if both round and flush alike. Leaves the dead products in place.
void fuse_multiply_adds(ir::Region& body);

}  // namespace tilec::cutile
