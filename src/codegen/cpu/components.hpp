#pragma once

#include "ir/kernel.hpp"

namespace tilec::codegen::cpu {

/// Whether an array is sure to be the block's own memory.
bool is_in_block(const ir::Value* array);

/// The accesses, from this one on, to components 0, 1 and so on of one short vector of a parameter,
/// such as a vec3. They stand side by side, and are reads, writes or additions whose old values
/// nothing uses. Empty unless there are two to four.
std::vector<const ir::Op*> components_from(const ir::Op& first);

/// Whether an atomic operation on floats keeps its lock for another that follows soon.
bool passes_lock_on(const ir::Op& atomic);

}  // namespace tilec::codegen::cpu
