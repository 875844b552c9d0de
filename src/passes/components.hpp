#pragma once

#include "ir/kernel.hpp"

namespace tilec::passes {

/// Puts side by side a thread's accesses to all the components of a short vector, such as a vec3,
/// and gives each their `count`. They are reads, writes, or additions whose old values nothing
/// uses; on CUDA only the last. The lanes then make them as one. Accesses `by_columns` are
/// grouped four at a time, from any component.
void group_components(ir::Kernel& kernel);

/// The two to four accesses of such a group, if this is the first and they are still together.
std::vector<const ir::Op*> components_from(const ir::Op& first);

/// Whether an array is sure to be the block's own memory.
bool is_in_block(const ir::Value* array);

/// Whether it updates one float outside the block, and orders no other access.
bool is_relaxed_float_atomic(const ir::Op& op);

}  // namespace tilec::passes
