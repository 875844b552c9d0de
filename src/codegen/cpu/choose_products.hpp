#pragma once

#include "ir/ir.hpp"

namespace tilec::codegen::cpu {

/// Whether choose_products will make this MatMul a FusedMma whose vectors run along the depth.
bool computes_factor_along_depth(const ir::Op& product);

}  // namespace tilec::codegen::cpu
