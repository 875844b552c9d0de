#pragma once

#include "ir/ir.hpp"

namespace tilec::ir {

constexpr int kMostGridAxes = 4;

/// What an operation lacks to obey the type rule that ops.def names for it, if anything, as in
/// "2 operands". The operation may have any number of operands, results and regions.
std::optional<std::string> broken_type_rule(const Op& op);

}  // namespace tilec::ir
