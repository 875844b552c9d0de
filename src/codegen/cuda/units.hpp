#pragma once

#include <unordered_set>

#include "ir/kernel.hpp"

// What the matrix units can do with a MatMul.

namespace tilec::codegen::cuda {

bool is_float8(ir::DType dtype);
bool rounds_to_tfloat32(const ir::Op& op);
bool fits_tensor_cores(const ir::Op& product);
/// Whether each tile's product is summed apart before it joins the total.
bool needs_two_sums(const ir::Op& product);

/// The tiles that depend on the result of a MatMul that `counts`.
std::unordered_set<const ir::Value*> after_products(
    const ir::Kernel& kernel, const std::function<bool(const ir::Op&)>& counts);
/// Whether the first factor of one product is made from the result of another.
bool has_chained_products(const ir::Kernel& kernel);

}  // namespace tilec::codegen::cuda
