#pragma once

#include "ir/kernel.hpp"

// The passes on host functions. passes/pipeline.cpp has their order.

namespace tilec::passes::host {

/// Defers each gradient of `kernel` ahead of its launch's Saves, so that it runs after what they
/// saved is back. Needs: the function as it was traced.
void restore_before_gradient(ir::Kernel& function, const std::string& kernel);

/// Notes which parameters each host function may write, and removes the Saves of memory that a
/// kernel does not write or whose old values no gradient reads, and the gradients that nothing
/// reads.
void find_written(ir::Module& module);

/// Has a result be computed in the caller's memory, where that is compact and overlaps no other
/// argument. Afterwards: no Place is left.
void place_results(ir::Kernel& function);

/// Gives each Allocate its buffers, and each buffer the span of operations that need it, so that a
/// call can pack them into one allocation. What a backward entry reads while it undoes its launches
/// gets none, and is kept.
void pack_temporaries(ir::Module& module);

/// Moves into the `requirements` all that can be told before the first launch: the checks, the
/// shapes of the results and the sizes of the temporaries. What depends on a value that is read
/// back stays in the body.
void split_plan(ir::Kernel& function);

/// The function with IsCpu folded. On the CPU, the capability is the highest that is built.
ir::Kernel on_device(const ir::Kernel& function, bool is_cpu);

/// The parameters and Allocates whose memory an array or a list may be a view of.
ir::Values memories_of(ir::Value* array);

}  // namespace tilec::passes::host
