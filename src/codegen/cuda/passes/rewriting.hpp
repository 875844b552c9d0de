#pragma once

#include <set>

#include "ir/builder.hpp"
#include "ir/kernel.hpp"

// What several passes do to the IR.

namespace tilec::codegen::cuda {

/// What the passes tell an author about the fast paths that a kernel missed.
using Remarks = std::vector<Diagnostic>;
void remark(Remarks& remarks, const ir::Op& op, std::string message,
            std::vector<std::string> notes = {});

/// Moves an operation into a new branch, which takes over its results and otherwise gives these.
void make_conditional(ir::Op& op, ir::Value* condition, ir::Values otherwise);

/// Has a launch check that these parameters share no memory with those that the kernel writes.
void keep_apart(const ir::Kernel& kernel, ir::Builder& build, const std::set<int>& arrays);

/// Builds at the first place where a value exists.
ir::Builder after_definition(const ir::Value* value);

}  // namespace tilec::codegen::cuda
