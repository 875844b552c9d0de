#pragma once

#include "analysis/divergence.hpp"
#include "ir/kernel.hpp"

namespace tilec::passes::schedules {

/// An atomic addition that a whole block makes, to a gradient that the kernel only ever adds to. It
/// may therefore be made later, by any block.
struct Sum {
  ir::Op* atomic;
  ir::Value* gradient;  ///< a parameter
  ir::Value* addend;    ///< before it is rounded to the gradient's dtype
  /// If the elements are a box of the parameter: where it starts, and the addend in its shape, with
  /// zeros where the mask hides an element.
  ir::Values offsets = {};
  ir::Value* box = nullptr;
};

/// Adds to the kernel the operations that compute the boxes.
std::vector<Sum> find_sums(ir::Kernel& backward, const analysis::Divergence& divergence);

/// Whether the operation only tests that the gradient is not null, and runs `arm` if so.
bool is_null_guard(const ir::Region& arm, const ir::Value* gradient);

/// All the operations that read or write a parameter's elements, in order.
std::vector<ir::Op*> accesses_of(const ir::Kernel& kernel, const ir::Value* parameter);

}  // namespace tilec::passes::schedules
