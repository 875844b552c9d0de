#pragma once

#include "ir/kernel.hpp"

// Which memory operations read and write. dependences.hpp goes on from there to single elements.

namespace tilec::analysis {

/// The parameters and Allocs whose memory an array may be a view of. One at an address has none.
ir::Values memory_roots(ir::Value* array);

/// Whether two arrays may share memory.
bool may_alias(const ir::Kernel& kernel, ir::Value* a, ir::Value* b);

/// The arrays that an operation hands to code whose accesses the compiler cannot see.
ir::Values exposed_arrays(const ir::Op& op);

/// For each parameter, whether the kernel may write through it.
std::vector<bool> written_parameters(const ir::Kernel& kernel);

/// A use of some part of a root: a parameter, or the result of an operation that has memory.
struct Effect {
  enum class Kind : uint8_t { Read, Write, Accumulate };

  Kind kind;
  const ir::Value* root;

  auto operator<=>(const Effect&) const = default;
};

/// The effects of an access, or of exposing an array, which counts as a write. An atomic addition
/// only accumulates if nothing uses its result.
std::vector<Effect> effects_of(const ir::Op& op, bool result_is_used = true);

/// Whether the order of two effects may matter. On CUDA, that counts roots which have been given
/// the same bytes of shared memory.
bool conflict(const ir::Kernel& kernel, Effect a, Effect b);

}  // namespace tilec::analysis
