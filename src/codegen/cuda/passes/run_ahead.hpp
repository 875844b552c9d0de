#pragma once

#include "codegen/cuda/analysis/copies.hpp"
#include "ir/builder.hpp"

// The two ways to run the backward slices of some copies ahead of the kernel. Each repeats the
// kernel's code with those copies as its only effects, and leaves the rest of it as dead code.

namespace tilec::codegen::cuda {

/// A copy, and the pipeline that it fills.
struct Feed {
  Copy copy;
  ir::Value* pipeline;
};

/// Adds a Producer that runs the kernel's body from `first` on.
void build_producer(ir::Builder& build, const ir::Op& first, const std::vector<Feed>& feeds);

/// Makes each trip of the feeds' loops start the copies of a later trip, and wait for its own.
void build_prefetches(const ir::Kernel& kernel, const std::vector<Feed>& feeds);

}  // namespace tilec::codegen::cuda
