#pragma once

#include "ir/ir.hpp"

namespace tilec::codegen::cpu {

/// Makes an OfNibble of each vector that a StreamFactor's region yields, if its lanes differ only
/// by four bits of an integer. What that replaces is left unused.
void tabulate_nibbles(ir::Region& body);

}  // namespace tilec::codegen::cpu
